// Package harnesstest is the conformance suite for harnesses. It runs a harness in a real Reins and a real sandbox,
// against a model on loopback that speaks the APIs of OpenAI, Anthropic and Gemini and refuses what they refuse.
//
//	func TestMain(m *testing.M) { harnesstest.Main(m, extension.Set{…}) }
//
//	func TestConformance(t *testing.T) { harnesstest.Run(t, harnesstest.Subject{…}) }
package harnesstest

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/modeltest"
)

// KeyVariable holds the model's key in the server's environment.
const KeyVariable = "HARNESSTEST_KEY"

// patience is generous because some programs take long to start on a busy machine.
const patience = 3 * time.Minute

// Subject is a harness, and the way in which its model calls tools.
type Subject struct {
	// Harness returns the plan's harness. The model is at root: OpenAI's clients need root + "/v1".
	Harness func(root string) map[string]any
	// Shell is the model's call that runs a command. The harness must propose it as "shell" with {command}.
	Shell func(command string) Call
	// Ask is the model's call that asks a person for a string. The harness must propose it as "ask_user".
	Ask func(question string) Call
	// OtherModel is the name of a model that is not the plan's.
	OtherModel string
}

// Call is a tool call as a model makes it.
type Call struct {
	Name      string
	Arguments map[string]any
}

// Run runs each case as a subtest.
func Run(t *testing.T, subject Subject) {
	t.Helper()
	b := newBench(t, subject)
	for _, test := range []struct {
		name string
		run  func(*trial)
	}{
		{"approve", approve}, {"reject", reject}, {"question", question}, {"steer", steer}, {"cancel", cancel}, {"settings", settings},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(b.trial(t, nil)) })
	}
	t.Run("budget", func(t *testing.T) { budget(t, b) })
	t.Run("crash while parked", func(t *testing.T) { crash(t, b) })
}

// bench is one server and one model, which the cases share.
type bench struct {
	Subject
	reins
	owner *testing.T
	model *modeltest.Server
	// trials are by their prompts.
	trials sync.Map
}

func newBench(t *testing.T, subject Subject) *bench {
	t.Helper()
	b := &bench{Subject: subject, owner: t}
	b.model = modeltest.New(t, b.reply)
	b.folder, b.key = t.TempDir(), b.model.Key
	b.start(t)
	t.Cleanup(func() {
		b.kill()
		require.Empty(t, b.model.Refusals(), "the model's provider would have refused these requests")
	})
	return b
}

func (b *bench) reply(request modeltest.Request) []modeltest.Item {
	for prompt, value := range b.trials.Range {
		// A request without tools is for something else, such as a title.
		if !strings.Contains(request.Heard(), prompt.(string)) || len(request.Offered()) == 0 {
			continue
		}
		var reply []modeltest.Item
		for _, call := range value.(*trial).next(request) {
			reply = append(reply, modeltest.Call(call.Name, call.Arguments))
		}
		if reply == nil {
			reply = append(reply, modeltest.Say("done"))
		}
		return reply
	}
	return []modeltest.Item{modeltest.Say("the conversation has lost its prompt")}
}

// trial is one agent, with a workspace and a session.
type trial struct {
	*testing.T
	*bench
	agent, workspace, turn string

	mu    sync.Mutex
	wish  func(heard string) []Call
	heard []modeltest.Request
}

// trial saves an agent. more is added to its plan.
func (b *bench) trial(t *testing.T, more map[string]any) *trial {
	t.Helper()
	workspace, err := os.MkdirTemp(b.folder, "case")
	require.NoError(t, err)
	c := &trial{T: t, bench: b, agent: filepath.Base(workspace), workspace: workspace}
	plan := map[string]any{"workspace": map[string]any{"root": workspace}, "harness": b.Harness(b.model.Root)}
	maps.Copy(plan, more)
	text, err := json.Marshal(plan)
	require.NoError(t, err)
	_, err = b.Runtime.ApplyAgent(c.deadline(), &runtimev1.ApplyAgentRequest{Agent: c.agent, Plan: string(text)})
	require.NoError(t, err)
	return c
}

func (c *trial) deadline() context.Context {
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	c.Cleanup(cancel)
	return ctx
}

func (c *trial) next(request modeltest.Request) []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard = append(c.heard, request)
	return c.wish(request.Heard())
}

func (c *trial) requests() []modeltest.Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.heard
}

// insist starts a turn whose model makes a call again and again, until it has heard some words. It then says "done".
// So it needs no knowledge of how a harness words a restart.
func (c *trial) insist(call Call, until string) {
	c.Helper()
	c.submit(func(heard string) []Call {
		if strings.Contains(heard, until) {
			return nil
		}
		return []Call{call}
	})
}

// submit starts a turn. wish returns the model's next calls.
func (c *trial) submit(wish func(heard string) []Call) {
	c.Helper()
	c.mu.Lock()
	c.wish = wish
	c.mu.Unlock()
	prompt := "Work on " + c.agent + " now."
	c.trials.Store(prompt, c)
	reply, err := c.Runtime.SubmitTurn(c.deadline(), &runtimev1.SubmitTurnRequest{Agent: c.agent, Session: "s", Text: prompt})
	require.NoError(c, err)
	c.turn = reply.GetTurn().GetTurnId()
}

// rest waits until the turn parks or ends.
func (c *trial) rest() *runtimev1.Turn {
	c.Helper()
	for ctx := c.deadline(); ; {
		reply, err := c.Runtime.GetTurn(ctx, &runtimev1.GetTurnRequest{Agent: c.agent, Session: "s", TurnId: c.turn, Wait: durationpb.New(time.Minute)})
		require.NoError(c, err)
		if turn := reply.GetTurn(); turn.GetStatus() != runtimev1.TurnStatus_TURN_STATUS_RUNNING && turn.GetStatus() != runtimev1.TurnStatus_TURN_STATUS_QUEUED {
			return turn
		}
	}
}

func (c *trial) parked(tool string) *supervisev1.PendingAction {
	c.Helper()
	turn := c.rest()
	require.Len(c, turn.GetPendingIds(), 1, "%v", turn)
	reply, err := c.Inbox.GetPending(c.deadline(), &supervisev1.GetPendingRequest{Id: turn.GetPendingIds()[0]})
	require.NoError(c, err)
	require.Equal(c, tool, reply.GetPending().GetAction().GetTool(), "%v", reply)
	return reply.GetPending()
}

func (c *trial) completes() {
	c.Helper()
	turn := c.rest()
	require.Equal(c, runtimev1.TurnStatus_TURN_STATUS_COMPLETED, turn.GetStatus(), "%v", turn)
	require.Equal(c, "done", turn.GetText())
}

func (c *trial) decide(action *supervisev1.PendingAction, decision *supervisev1.Decision) {
	c.Helper()
	_, err := c.Inbox.Decide(c.deadline(), &supervisev1.DecideRequest{Id: action.GetId(), Decision: decision})
	require.NoError(c, err)
}

func (c *trial) approve(action *supervisev1.PendingAction, answer string) {
	c.Helper()
	c.decide(action, &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{InputJson: answer}}})
}

func (c *trial) reject(action *supervisev1.PendingAction, note string) {
	c.Helper()
	c.decide(action, &supervisev1.Decision{Kind: &supervisev1.Decision_Reject{Reject: &supervisev1.Reject{Note: note}}})
}

func (c *trial) configure(settings *runtimev1.SessionSettings) {
	c.Helper()
	_, err := c.Runtime.ConfigureSession(c.deadline(), &runtimev1.ConfigureSessionRequest{Agent: c.agent, Session: "s", Settings: settings})
	require.NoError(c, err)
}

func (c *trial) file(name string) string {
	content, _ := os.ReadFile(filepath.Join(c.workspace, name))
	return string(content)
}
