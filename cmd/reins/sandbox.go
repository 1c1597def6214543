package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/safetext"
)

const exitTimedOut = 124

func sandboxCommand() *cobra.Command {
	return group("sandbox", "Run commands and handle files in a started agent's sandbox",
		sandboxRunCommand(), sandboxListCommand(), sandboxWatchCommand(), sandboxCheckpointCommand(), sandboxRestoreCommand(),
		clientCommand(&cobra.Command{Use: "delete-checkpoint AGENT CHECKPOINT", Short: "Delete a checkpoint"}, deleteSandboxCheckpoint),
		clientCommand(&cobra.Command{Use: "read AGENT PATH", Short: "Print a file of the workspace"}, readSandboxFile),
		clientCommand(&cobra.Command{Use: "write AGENT PATH", Short: "Write standard input to a file of the workspace"}, writeSandboxFile),
		clientCommand(&cobra.Command{Use: "checkpoints AGENT", Short: "List the checkpoints"}, listSandboxCheckpoints))
}

// relay passes an agent's bytes on unchanged, except to a terminal, which they could take over.
func relay(to *os.File, content string) error {
	if term.IsTerminal(int(to.Fd())) && content != "" {
		content = strings.Join(safetext.Lines(strings.TrimSuffix(content, "\n")), "\n") + "\n"
	}
	_, err := to.WriteString(content)
	return err
}

func readStdin() ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(os.Stdin, limits.File+1))
	if len(content) > limits.File {
		return nil, fmt.Errorf("standard input is over the limit of %d bytes", limits.File)
	}
	return content, err
}

func sandboxRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "run AGENT -- COMMAND [ARG...]",
		Short:   "Run a command in the sandbox, without asking anyone",
		Long:    "Run a command in the sandbox, without asking anyone. It is audited.\nThe exit status is the command's own, or 124 if it ran past --timeout.",
		Example: "  reins sandbox run fixer -- git status --short",
	}
	request := &runtimev1.RunCommandRequest{}
	cmd.Flags().StringVar(&request.Dir, "dir", "", "the `folder` to run in (default the workspace)")
	cmd.Flags().StringArrayVar(&request.Env, "env", nil, "add `NAME=value` to the environment")
	withStdin := cmd.Flags().BoolP("stdin", "i", false, "pass on standard input")
	timeout := cmd.Flags().Duration("timeout", 30*time.Second, "kill the command after this long")
	clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		request.Agent, request.Args, request.Wait = args[0], args[1:], durationpb.New(*timeout)
		if *withStdin {
			stdin, err := readStdin()
			if err != nil {
				return err
			}
			request.Stdin = string(stdin)
		}
		reply, err := c.Runtime.RunCommand(ctx, request)
		if err != nil {
			return err
		}
		if c.json {
			err = c.out.JSON(reply)
		} else if err = relay(os.Stdout, reply.GetStdout()); err == nil {
			err = relay(os.Stderr, reply.GetStderr())
		}
		switch {
		case err != nil:
			return err
		case reply.GetTimedOut():
			return &exitError{exitTimedOut, fmt.Errorf("the command was killed after %s; --timeout allows longer", *timeout)}
		case reply.GetExitCode() != 0:
			return &exitError{status: int(reply.GetExitCode())}
		}
		return nil
	})
	cmd.ValidArgsFunction = completing("AGENT")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) < 2 {
			return misused(cmd, "%s is missing", []string{"AGENT", "COMMAND"}[len(args)])
		}
		return nil
	}
	return cmd
}

func readSandboxFile(ctx context.Context, c *call, args []string) error {
	reply, err := c.Runtime.ReadFile(ctx, &runtimev1.ReadFileRequest{Agent: args[0], Path: args[1]})
	if err != nil {
		return err
	} else if c.json {
		return c.out.JSON(reply)
	}
	return relay(os.Stdout, string(reply.GetContent()))
}

func writeSandboxFile(ctx context.Context, c *call, args []string) error {
	content, err := readStdin()
	if err != nil {
		return err
	}
	reply, err := c.Runtime.WriteFile(ctx, &runtimev1.WriteFileRequest{Agent: args[0], Path: args[1], Content: content})
	if err != nil {
		return err
	}
	return c.show(reply, func() { c.out.Line(view.Plain, "Wrote %d bytes to %s.", len(content), args[1]) })
}

func sandboxListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list AGENT [PATH]", Aliases: []string{"ls"}, Short: "List a folder of the workspace"}
	pages := pagingFlags(cmd, 0)
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		page, err := collect(ctx, c.Runtime.ListFiles, &runtimev1.ListFilesRequest{Agent: args[0], Path: strings.Join(args[1:], "")}, *pages)
		if err != nil {
			return err
		}
		return showTable(c, page, "The folder is empty.", "TYPE,SIZE,MODIFIED,NAME", func(file *runtimev1.FileInfo) []string {
			return []string{file.GetType(), strconv.FormatInt(file.GetSize(), 10), view.Time(file.GetModifiedAt()), file.GetName()}
		})
	})
}

func sandboxWatchCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "watch AGENT [PATH]", Short: "Print the changes to a folder of the workspace as they happen"}
	recursive := cmd.Flags().BoolP("recursive", "r", false, "watch the folders under it too")
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		reports, err := c.Runtime.WatchFiles(ctx, &runtimev1.WatchFilesRequest{Agent: args[0], Path: strings.Join(args[1:], ""), Recursive: *recursive})
		for err == nil {
			var next *runtimev1.WatchFilesResponse
			if next, err = reports.Recv(); err == nil {
				err = c.show(next.GetReport(), func() { c.out.Watch(next.GetReport()) })
			}
		}
		if ctx.Err() != nil { // An interruption is how a watch is meant to end.
			err = nil
		}
		return err
	})
}

func sandboxCheckpointCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "checkpoint AGENT", Short: "Save the state of the files, and print the checkpoint's id"}
	comment := cmd.Flags().String("comment", "", "what the checkpoint is for")
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		reply, err := c.Runtime.CheckpointSandbox(ctx, &runtimev1.CheckpointSandboxRequest{Agent: args[0], Comment: *comment})
		if err != nil {
			return err
		}
		return c.show(reply.GetCheckpoint(), func() { c.out.Line(view.Plain, "%s", reply.GetCheckpoint().GetId()) })
	})
}

func listSandboxCheckpoints(ctx context.Context, c *call, args []string) error {
	reply, err := c.Runtime.ListSandboxCheckpoints(ctx, &runtimev1.ListSandboxCheckpointsRequest{Agent: args[0]})
	if err != nil {
		return err
	}
	return c.show(reply, func() {
		var rows [][]string
		for _, saved := range reply.GetItems() {
			rows = append(rows, []string{saved.GetId(), view.Time(saved.GetCreatedAt()), saved.GetComment()})
		}
		c.out.Table("ID,CREATED,COMMENT", rows)
	})
}

func sandboxRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restore AGENT CHECKPOINT", Short: "Put the files back as they were at a checkpoint"}
	force := cmd.Flags().Bool("force", false, "do it even to attached files, deleting all that was added since")
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		reply, err := c.Runtime.RestoreSandbox(ctx, &runtimev1.RestoreSandboxRequest{Agent: args[0], Id: args[1], Force: *force})
		if err != nil {
			return err
		}
		return c.show(reply, func() { c.out.Line(view.Plain, "The files of %s are as they were at %s.", args[0], args[1]) })
	})
}

func deleteSandboxCheckpoint(ctx context.Context, c *call, args []string) error {
	reply, err := c.Runtime.DeleteSandboxCheckpoint(ctx, &runtimev1.DeleteSandboxCheckpointRequest{Agent: args[0], Id: args[1]})
	if err != nil {
		return err
	}
	return c.show(reply, func() { c.out.Line(view.Plain, "Deleted checkpoint %s of %s.", args[1], args[0]) })
}
