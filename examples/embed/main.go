// Embed runs Reins inside a program that adds a sandbox provider, a kind of workspace, a harness and a hook.
//
//	go run ./examples/embed
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins"
	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/services/runtime/extension"
	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/workspace"
)

const plan = `
name: greeter
sandbox: {provider: x-capped, options: {cpuSeconds: 5}}
workspace: {kind: x-seeded, options: {name.txt: world}}
harness: {kind: x-literal}
hooks:
  afterStop: [{use: x-report}]
`

func main() {
	reins.Main()
	data, err := os.MkdirTemp("", "reins-embed")
	if err == nil {
		err = run(context.Background(), data, os.Stdout)
		os.RemoveAll(data)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, data string, out io.Writer) error {
	report := func(ctx context.Context, box sandbox.Sandbox, in extension.HookContext) (extension.HookReply, error) {
		greeting, err := box.ReadFile(ctx, "greeting.txt", 1024)
		fmt.Fprintf(out, "%s left: %s", in.Agent, greeting)
		return extension.HookReply{}, err
	}
	server, err := reins.Start(ctx, reins.Config{Data: data, Log: slog.New(slog.DiscardHandler), Extensions: reins.Extensions{
		Sandboxes:  map[string]sandbox.Provider{"x-capped": capped{}},
		Workspaces: map[string]workspace.Kind{"x-seeded": seeded{}},
		Harnesses:  map[string]extension.Harness{"x-literal": newLiteral},
		Hooks:      map[string]extension.Hook{"x-report": report},
	}})
	if err != nil {
		return err
	}
	defer server.Close()
	admin, err := server.Admin()
	if err != nil {
		return err
	}
	defer admin.Close()
	return greet(ctx, admin, out)
}

// greet runs one turn, approves its command, and stops the agent.
func greet(ctx context.Context, admin *client.Client, out io.Writer) error {
	if _, err := admin.Runtime.ApplyAgent(ctx, &runtimev1.ApplyAgentRequest{Agent: "greeter", Plan: plan}); err != nil {
		return err
	}
	wait := durationpb.New(time.Minute)
	submitted, err := admin.Runtime.SubmitTurn(ctx, &runtimev1.SubmitTurnRequest{
		Agent: "greeter", Session: "main", Wait: wait, Text: `echo "hello $(cat name.txt), with $(ulimit -t)s of CPU" >greeting.txt`,
	})
	if err != nil {
		return err
	}
	for _, id := range submitted.GetTurn().GetPendingIds() {
		fmt.Fprintln(out, "approving the command")
		approval := &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{}}}
		if _, err := admin.Inbox.Decide(ctx, &supervisev1.DecideRequest{Id: id, Decision: approval}); err != nil {
			return err
		}
	}
	ended, err := admin.Runtime.GetTurn(ctx, &runtimev1.GetTurnRequest{Agent: "greeter", Session: "main", TurnId: submitted.GetTurn().GetTurnId(), Wait: wait})
	if err != nil {
		return err
	} else if why := ended.GetTurn().GetError(); why != "" {
		return fmt.Errorf("the turn failed: %s", why)
	}
	_, err = admin.Runtime.StopAgent(ctx, &runtimev1.StopAgentRequest{Agent: "greeter"})
	return err
}
