package main

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/internal/exactjson"
)

func rootCommand() *cobra.Command {
	root := group("reins", "Run background AI agents, and stay in charge of them")
	root.Long = `Reins runs background AI agents and keeps people in charge of them. When an
agent wants to do something risky, its turn parks until a person approves, edits
or rejects the request, and the audit log records who allowed what.

Commands find their server through REINS_ADDR and REINS_TOKEN, else the profile
that "reins login" saved, else the local data folder (REINS_DATA).`
	root.Example = `  reins demo
  reins run "Fix the failing test"
  reins inbox`
	root.Version = version()
	root.SilenceUsage, root.SilenceErrors = true, true
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	section("Work", demoCommand(), runCommand(), gateCommand(), inboxCommand(), mcpCommand())
	section("Agents", agentCommand(), sandboxCommand(), sessionCommand(), turnCommand(), policyCommand(), foldCommand())
	section("Server", serveCommand(), loginCommand(), logoutCommand(), whoamiCommand(), tokenCommand(), auditCommand(), replicaCommand())
	section("Data", backupCommand(), restoreCommand(), copyCommand())
	root.AddCommand(versionCommand())
	// cobra makes these checks itself, but gives no way out with their errors.
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return misused(cmd, "%v", err)
		}
		return nil
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return misused(cmd, "%v", err) })
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print this program's version", Args: asUsed}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		text := fmt.Sprintf("reins %s (%s, %s)", version(), runtime.Version(), platform)
		if *asJSON {
			text = string(exactjson.Encode(map[string]string{"version": version(), "go": runtime.Version(), "platform": platform}))
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
		return err
	}
	return cmd
}

// group is a command that only holds others. Unlike cobra's own, it fails on a verb that it does not have.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        name,
		Short:                      short,
		SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return &exitError{exitMisused, fmt.Errorf("unknown command %q; did you mean `%s %s`?", args[0], cmd.CommandPath(), near[0])}
			}
			return misused(cmd, "unknown command %q", args[0])
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// asUsed accepts the arguments that a command's usage line names. Those in brackets may be left out.
func asUsed(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	if file := cmd.Flags().Lookup("file"); file != nil && !file.Changed && len(names) == 0 && len(args) > 0 {
		return misused(cmd, "unexpected argument %q (a file goes after -f)", args[0])
	}
	if len(args) > len(names) {
		return misused(cmd, "unexpected argument %q (text with spaces needs quotes)", args[len(names)])
	}
	for i, name := range names {
		if i >= len(args) && name[0] != '[' || i < len(args) && args[i] == "" {
			return misused(cmd, "%s is missing", name)
		}
	}
	return nil
}
