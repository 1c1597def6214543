package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/decision"
	"github.com/reins-dev/reins/cmd/reins/internal/target"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
)

// The script cannot know what was decided, so its words never claim that a command ran.
const demoPlan = `
name: tidy
harness:
  kind: native
  model:
    provider: scripted
    script:
      - text: I'll read the to-do list first. Reading needs no approval.
        tool: read_file
        input: {path: TODO.txt}
      - text: Deleting does need one, so my turn parks until a person decides.
        tool: shell
        input: {command: rm -v build.log debug.log}
      - text: The backup is big too. You may want to reject this one, or edit it.
        tool: shell
        input: {command: rm -v backup.sql}
      - text: That is all that I meant to do.
`

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See an agent park, approve it, and read the log; needs no key",
		Long: `Run the whole suite in a temporary folder, which is removed afterwards.
The model is a fixed script. Its commands are real, and wait for your approval.`,
		Args: asUsed,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "approve everything without asking")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx, stop := untilHangup(cmd.Context())
		defer stop()
		// A closed pipe then gives an error in place of ending the process, and the folder is still removed.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

		folder, err := os.MkdirTemp("", "reins-demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		if folder, err = filepath.Abs(folder); err != nil {
			return err
		}
		data := datadir.Dir(filepath.Join(folder, "data"))
		running, err := server.Start(ctx, server.Config{
			Data: string(data), HTTP: anyLoopbackPort, GRPC: anyLoopbackPort,
			Log: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError})),
		})
		if err != nil {
			return err
		}
		defer running.Close()
		if !*yes {
			if err := offerLink(ctx, running, cmd.OutOrStdout()); err != nil {
				return err
			}
		}

		own := target.Target{Addr: running.GRPCAddr(), Token: running.AdminToken(), Source: data.Path(datadir.AdminTokenFile)}
		return connected(cmd, own, nil, func(_ context.Context, c *call, _ []string) error {
			answer := c.askIfAttended(fmt.Sprintf("REINS_ADDR=%s REINS_TOKEN=$(cat %s) ", own.Addr, view.Shell(own.Source)))
			if *yes {
				answer = func(ctx context.Context, pending *supervisev1.PendingAction) error {
					_, err := c.Inbox.Decide(ctx, &supervisev1.DecideRequest{Id: pending.GetId(), Decision: decision.Approve("", false)})
					return err
				}
			}
			return c.demo(ctx, filepath.Join(folder, "project"), answer)
		})
	}
	return cmd
}

func (c *call) demo(ctx context.Context, project string, answer answerer) error {
	script, err := plan.Parse([]byte(demoPlan))
	if err != nil {
		return err
	}
	script.WorkIn(project)
	if err := makeDemoProject(project); err != nil {
		return err
	}
	c.out.Say(view.Bold, "Reins demo")
	c.out.Say(view.Plain, "A server and an agent are running in a temporary folder. The model is a")
	c.out.Say(view.Plain, "scripted stand-in, so it needs no key. Its commands are real.")
	if cause := local.CanConfine(); cause != nil {
		script.Sandbox.Isolation = "none"
		c.out.Say(view.Alert, "They run with `isolation: none`, as this system cannot confine them: %v", cause)
	} else {
		c.out.Say(view.Plain, "They run in a sandbox, and only if you approve.")
	}
	if _, err := c.apply(ctx, script); err != nil {
		return err
	}

	const prompt = "Free some disk space in this project."
	c.out.Blank()
	c.out.Say(view.Bold, "You")
	c.out.Quote(view.Plain, prompt)
	before := filesIn(project)
	result := c.attend(ctx, &runtimev1.SubmitTurnRequest{Agent: script.Name, Session: "demo", Text: prompt}, answer)
	if result.err != nil || result.end.GetStatus() == runtimev1.TurnStatus_TURN_STATUS_FAILED {
		return result.exit()
	}
	c.out.Line(view.Plain, "Files before:  %s", before)
	c.out.Line(view.Plain, "Files after:   %s", filesIn(project))

	c.out.Blank()
	c.out.Say(view.Bold, "The audit log has who asked for, allowed and ran what")
	var rows [][]string
	for entry, err := range client.All(ctx, c.Audit.ListEntries, &auditv1.ListEntriesRequest{Session: "demo"}) {
		if err != nil {
			return err
		}
		detail := view.Detail(entry)
		if ruling := entry.GetCallAllowed(); ruling != nil {
			detail = ruling.GetTool()
		}
		rows = append(rows, []string{entry.GetAt().AsTime().Local().Format(time.TimeOnly), cmp.Or(entry.GetActor(), entry.GetAgent()), view.Kind(entry), detail})
	}
	c.out.Table("TIME,WHO,WHAT,DETAIL", rows)
	c.out.Blank()
	c.out.Say(view.Plain, "A request can wait for days, and outlasts a crash of the server.")
	c.out.Say(view.Plain, "Next, Codex in a folder of your own:  reins run \"Fix the failing test\"")
	return nil
}

func makeDemoProject(project string) error {
	err := os.Mkdir(project, 0o700)
	for name, content := range map[string]string{
		"TODO.txt":   "The old logs can go.\n",
		"build.log":  "build passed\n",
		"debug.log":  "nothing to report\n",
		"backup.sql": "-- The only copy.\n",
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(project, name), []byte(content), 0o600))
	}
	return err
}

func filesIn(folder string) string {
	entries, _ := os.ReadDir(folder)
	return cmp.Or(strings.Join(each(entries, os.DirEntry.Name), "  "), "(none)")
}
