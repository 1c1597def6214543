package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/services/runtime/plan"
)

// caller is one token's ways into Reins.
type caller struct {
	*client.Client
	// Token is the secret. TokenID is known if NewToken made it.
	Token, TokenID string

	of                 *reins
	grpcAddr, httpAddr string
}

func (r *reins) connect(secret, grpcAddr, httpAddr string) *caller {
	r.t.Helper()
	eager := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: 20 * time.Millisecond}, MinConnectTimeout: patience}
	conn, err := client.Dial(grpcAddr, secret, grpc.WithConnectParams(eager))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	c := &caller{Client: conn, Token: secret, of: r, grpcAddr: grpcAddr, httpAddr: httpAddr}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.callers = append(r.callers, c)
	return c
}

func (c *caller) awaitConnection() {
	_, _ = c.Runtime.GetIdentity(c.Context(), &runtimev1.GetIdentityRequest{}, grpc.WaitForReady(true)) // A refusal will do.
}

// Context ends with the test, or when a call has taken too long.
func (c *caller) Context() context.Context {
	ctx, cancel := context.WithTimeout(c.of.t.Context(), patience)
	c.of.t.Cleanup(cancel)
	return ctx
}

// Via returns the same caller at one process.
func (c *caller) Via(node *deployment.Node) *caller {
	return c.of.connect(c.Token, node.GRPC, node.HTTP)
}

// NewToken returns the caller of a new token.
func (c *caller) NewToken(name string, scopes ...string) *caller {
	c.of.t.Helper()
	return c.NewTokenFor(&runtimev1.CreateTokenRequest{Name: name, Scopes: scopes})
}

// NewTokenFor is NewToken with groups, agents, a tenant or a lifetime.
func (c *caller) NewTokenFor(request *runtimev1.CreateTokenRequest) *caller {
	c.of.t.Helper()
	reply, err := c.Runtime.CreateToken(c.Context(), request)
	require.NoError(c.of.t, err)
	made := c.of.As(reply.GetSecret())
	made.TokenID = reply.GetToken().GetId()
	return made
}

// Apply saves a plan under the name that it gives.
func (c *caller) Apply(text string) {
	c.of.t.Helper()
	parsed, err := plan.Parse([]byte(text))
	require.NoError(c.of.t, err)
	_, err = c.Runtime.ApplyAgent(c.Context(), &runtimev1.ApplyAgentRequest{Agent: parsed.Name, Plan: text})
	require.NoError(c.of.t, err)
}

// Scripted saves an agent that asks to run each command in turn and then says "done". It returns the workspace.
func (c *caller) Scripted(agent string, commands ...string) string {
	c.of.t.Helper()
	root, err := c.of.Yard.Mkdir("workspace")
	require.NoError(c.of.t, err)
	var script strings.Builder
	for _, command := range commands {
		fmt.Fprintf(&script, `{"tool": "shell", "input": {"command": %s}}, `, quote(command))
	}
	c.Apply(fmt.Sprintf(`{"name": %s, "workspace": {"kind": "directory", "root": %s}, "tools": {"approval": "always"},
"harness": {"kind": "native", "model": {"provider": "scripted", "script": [%s{"text": "done"}]}}}`, quote(agent), quote(root), &script))
	return root
}

// quote returns a JSON string.
func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// Ask puts a question in the inbox, from the agent "asker", and returns its id.
func (c *caller) Ask(prompt string) string {
	c.of.t.Helper()
	return c.Post("/v1/asks", `{"agent": "asker", "prompt": `+quote(prompt)+`}`).OK().String("id")
}

// Approve approves a pending action as it stands.
func (c *caller) Approve(id string) {
	c.of.t.Helper()
	c.Post("/v1/pending/"+id+"/decision", `{"kind": "approve"}`).OK()
}

// turn is a submitted turn.
type turn struct {
	Agent, Session, ID string
	by                 *caller
}

// Submit starts a turn.
func (c *caller) Submit(agent, session, text string) turn {
	c.of.t.Helper()
	reply, err := c.Runtime.SubmitTurn(c.Context(), &runtimev1.SubmitTurnRequest{Agent: agent, Session: session, Text: text})
	require.NoError(c.of.t, err)
	return turn{agent, session, reply.GetTurn().GetTurnId(), c}
}

// Parked waits for the turn to park, and returns its first pending action's id.
func (t turn) Parked() string {
	t.by.of.t.Helper()
	state := t.wait()
	require.NotEmpty(t.by.of.t, state.GetPendingIds(), "the turn did not park: %v", state)
	return state.GetPendingIds()[0]
}

// Ended waits for the turn to end, and fails if it parks.
func (t turn) Ended() *runtimev1.Turn {
	t.by.of.t.Helper()
	state := t.wait()
	require.NotContains(t.by.of.t, []runtimev1.TurnStatus{
		runtimev1.TurnStatus_TURN_STATUS_QUEUED, runtimev1.TurnStatus_TURN_STATUS_RUNNING, runtimev1.TurnStatus_TURN_STATUS_PARKED,
	}, state.GetStatus(), "the turn did not end: %v", state)
	return state
}

func (t turn) wait() *runtimev1.Turn {
	t.by.of.t.Helper()
	reply, err := t.by.Runtime.GetTurn(t.by.Context(), &runtimev1.GetTurnRequest{
		Agent: t.Agent, Session: t.Session, TurnId: t.ID, Wait: durationpb.New(patience - time.Second),
	})
	require.NoError(t.by.of.t, err)
	return reply.GetTurn()
}

// Command returns the program with REINS_ADDR and REINS_TOKEN set. It is killed when the test ends.
func (c *caller) Command(args ...string) *exec.Cmd {
	command := exec.CommandContext(c.Context(), program(c.of.t), args...)
	command.Dir = c.of.Home
	command.Env = slices.Concat(c.of.Env, []string{"REINS_ADDR=" + c.grpcAddr, "REINS_TOKEN=" + c.Token})
	command.WaitDelay = time.Second
	return command
}

// ran is how a command ended.
type ran struct {
	Stdout, Stderr string
	Code           int
	t              *testing.T
}

// CLI runs the program to its end.
func (c *caller) CLI(args ...string) ran {
	c.of.t.Helper()
	return run(c.of.t, c.Command(args...))
}

// run runs any command to its end.
func run(t *testing.T, command *exec.Cmd) ran {
	t.Helper()
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	require.NotNil(t, command.ProcessState, "%v: %v", command.Args, err)
	return ran{stdout.String(), stderr.String(), command.ProcessState.ExitCode(), t}
}

// OK ends the test unless the command succeeded, and returns its output without the white space around it.
func (r ran) OK() string {
	r.t.Helper()
	require.Zero(r.t, r.Code, "%s%s", r.Stdout, r.Stderr)
	return strings.TrimSpace(r.Stdout)
}
