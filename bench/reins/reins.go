// Package reins drives a Reins server through the approval cycle, over gRPC or REST.
package reins

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/client"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

const (
	agent = "bench"
	wait  = 30 * time.Second
)

// Server is a running Reins with the benchmark's agent. As a cycle.System it uses gRPC.
type Server struct {
	*client.Client
	Web cycle.JSONClient
	// Deployment is nil unless Deploy started the server.
	Deployment *deployment.Deployment

	completed atomic.Int64
}

// Deploy starts the built program in a yard, and prepares it.
func Deploy(ctx context.Context, yard *servers.Yard, options deployment.Options) (*Server, error) {
	deployed, err := deployment.New(yard, options)
	if err != nil {
		return nil, err
	}
	workspace, err := yard.Mkdir("workspace")
	if err := cmp.Or(err, deployed.Start()); err != nil {
		return nil, err
	}
	server, err := Prepare(ctx, deployed.GRPC, deployed.HTTP, deployed.AdminToken, workspace)
	if err == nil {
		server.Deployment = deployed
	}
	return server, err
}

// Prepare applies the benchmark's plan, with a new workspace.
func Prepare(ctx context.Context, grpcAddr, httpAddr, token, workspace string) (*Server, error) {
	if err := os.WriteFile(filepath.Join(workspace, "report.txt"), []byte(cycle.ToolResult), 0o600); err != nil {
		return nil, err
	}
	conn, err := client.Dial(grpcAddr, token)
	if err != nil {
		return nil, err
	}
	_, err = conn.Runtime.ApplyAgent(ctx, &runtimev1.ApplyAgentRequest{Agent: agent, Plan: fmt.Sprintf(`
workspace: {root: %q, shared: true}
tools: {approval: always}
harness:
  kind: native
  model: {provider: scripted, script: [{tool: read_file, input: {path: report.txt}}, {text: %q}]}
`, workspace, cycle.LastWords)})
	return &Server{Client: conn, Web: cycle.NewJSONClient("http://"+httpAddr+"/v1", token)}, err
}

// Park implements cycle.System.
func (s *Server) Park(ctx context.Context, session string) (func(context.Context) error, error) {
	submitted, err := s.Runtime.SubmitTurn(ctx, &runtimev1.SubmitTurnRequest{Agent: agent, Session: session, Text: cycle.Prompt, Wait: durationpb.New(wait)})
	if err != nil {
		return nil, err
	}
	turn := submitted.Turn
	if turn.Status != runtimev1.TurnStatus_TURN_STATUS_PARKED {
		return nil, fmt.Errorf("the turn did not park: %v", turn)
	}
	return func(ctx context.Context) error {
		approval := &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{}}}
		if _, err := s.Inbox.Decide(ctx, &supervisev1.DecideRequest{Id: turn.PendingIds[0], Decision: approval}); err != nil {
			return err
		}
		ended, err := s.Runtime.GetTurn(ctx, &runtimev1.GetTurnRequest{Agent: agent, Session: session, TurnId: turn.TurnId, Wait: durationpb.New(wait)})
		if err != nil {
			return err
		}
		return s.count(ended.Turn.Status == runtimev1.TurnStatus_TURN_STATUS_COMPLETED && ended.Turn.Text == cycle.LastWords, ended.Turn)
	}, nil
}

func (s *Server) count(completed bool, turn any) error {
	if !completed {
		return fmt.Errorf("the turn did not complete: %v", turn)
	}
	s.completed.Add(1)
	return nil
}

// Settle implements cycle.System. A listing waits for all that was acknowledged before it.
func (s *Server) Settle(ctx context.Context) error {
	if _, err := s.Inbox.ListPending(ctx, &supervisev1.ListPendingRequest{Limit: 1}); err != nil {
		return err
	}
	_, err := s.Audit.ListEntries(ctx, &auditv1.ListEntriesRequest{Limit: 1, NewestFirst: true})
	return err
}

// Verify checks in the audit log that the tool ran once for each cycle, and returned the whole file.
func (s *Server) Verify(ctx context.Context) error {
	want, err := json.Marshal(map[string]string{"content": cycle.ToolResult})
	if err != nil {
		return err
	}
	var ran int64
	for entry, err := range client.All(ctx, s.Audit.ListEntries, &auditv1.ListEntriesRequest{Kind: "execution.finished", Limit: 500}) {
		if err != nil {
			return err
		}
		if execution := entry.GetExecutionFinished(); execution.Outcome != auditv1.Outcome_OUTCOME_DONE || execution.Result.GetSha256() != fmt.Sprintf("%x", sha256.Sum256(want)) {
			return fmt.Errorf("a tool gave the wrong result: %v", entry)
		}
		ran++
	}
	if completed := s.completed.Load(); ran != completed {
		return fmt.Errorf("%d cycles completed, and the audit log has %d executions", completed, ran)
	}
	return nil
}
