package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/ids"
)

const (
	patience  = 5 * time.Minute
	parked    = runtimev1.TurnStatus_TURN_STATUS_PARKED
	completed = runtimev1.TurnStatus_TURN_STATUS_COMPLETED
	reading   = "{tool: read_file, input: {path: report.txt}}"
	asking    = "{tool: shell, input: {command: 'true'}}"
)

// turn submits a turn, and waits until it has a status.
func (s *stage) turn(agent, session, text string, want runtimev1.TurnStatus) (*runtimev1.Turn, error) {
	reply, err := s.Runtime.SubmitTurn(s.ctx, &runtimev1.SubmitTurnRequest{Agent: agent, Session: session, Text: text, Wait: durationpb.New(patience)})
	if err == nil && reply.Turn.Status != want {
		err = fmt.Errorf("the turn is not %s: %v", want, reply.Turn)
	}
	return reply.GetTurn(), err
}

// completes runs a turn in a new session, and wants a mark in the result of each of so many steps.
func (s *stage) completes(agent, mark string, count int) job {
	return func() error {
		session := ids.New("s")
		turn, err := s.turn(agent, session, cycle.Prompt, completed)
		if err != nil {
			return err
		}
		reply, err := s.Runtime.GetTurnTrace(s.ctx, &runtimev1.GetTurnTraceRequest{Agent: agent, Session: session, TurnId: turn.TurnId})
		good := slices.DeleteFunc(reply.GetTrace().GetSteps(), func(step *supervisev1.TraceStep) bool {
			return step.Status != supervisev1.StepStatus_STEP_STATUS_DONE || !strings.Contains(step.ResultJson, mark)
		})
		return expect(err, len(good), count)
	}
}

// reportRoot is the line of a plan that gives it a workspace with report.txt.
func (s *stage) reportRoot() string {
	root := s.folder()
	s.file(root, "report.txt", cycle.ToolResult)
	return fmt.Sprintf("workspace: {root: %q}", root)
}

// agentEvents reads an agent's events from the beginning, until so many have matched.
func (s *stage) agentEvents(agent string, count int, match func(*runtimev1.AgentEvent) bool) job {
	return func() error {
		ctx, stop := context.WithTimeout(s.ctx, patience)
		defer stop()
		feed, err := s.WatchAgent(ctx, &runtimev1.WatchAgentRequest{Agent: agent, Cursor: "0"})
		if err != nil {
			return err
		}
		found, err := tally(feed.Events(), count, match)
		return expect(err, found, count)
	}
}

func steps(s *stage) {
	root := s.reportRoot()
	s.do(s.apply("long", scripted(root, append(slices.Repeat([]string{reading}, s.size-1), asking)...)))
	var turn *runtimev1.Turn
	s.timeOnce("Run the turn", func() (err error) {
		turn, err = s.turn("long", "s", cycle.Prompt, parked)
		return err
	})
	if s.err != nil {
		return
	}
	id, reads := turn.PendingIds[0], s.size-1
	s.time("Its trace", overGRPC, func() error {
		reply, err := s.Inbox.GetTrace(s.ctx, &supervisev1.GetTraceRequest{Id: id})
		return expect(err, len(reply.GetTrace().GetSteps()), s.size)
	})
	s.time("Its trace", overREST, s.get("/pending/"+id+"/trace", `"read_file"`, reads))
	s.time("Its trace", overCLI, s.cli("read_file (done)", reads, "inbox", "show", id, "--trace"))
	s.time("Its trace", overMCP, s.tool("show_trace", map[string]any{"id": id}, `"read_file"`, reads))
	s.time("Its events", overGRPC, s.agentEvents("long", reads, func(e *runtimev1.AgentEvent) bool { return e.GetTurnResult() != nil }))
	s.time("Its events", overREST, s.getFeed("/agents/long/events?cursor=0", `"turn.result"`, reads))
	s.time("Its context", overREST, s.get("/agents/long/sessions/s/context", `"policy"`, 1))

	s.do(s.apply("talker", fmt.Sprintf("%s\nbudget: {requests: 100000, toolCalls: 100000}\nharness: {kind: native, model: {provider: openai-chat, name: m, baseUrl: %q}}",
		root, s.readingModel())))
	s.timeOnce("Run it with a model over HTTP, folding", s.completes("talker", cycle.ToolResult[:20], s.size))
	s.timePage("Its trace", "#/inbox/"+id, ".steps li", "shell")
}

// readingModel asks for a file once for each step. It does not parse the requests, so that the time is Reins's.
func (s *stage) readingModel() string {
	var requests atomic.Int64
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		delta := `{"content":"done"}`
		if n := requests.Add(1); n <= int64(s.size) {
			delta = fmt.Sprintf(`{"tool_calls":[{"id":"call%d","function":{"name":"read_file","arguments":"{\"path\":\"report.txt\"}"}}]}`, n)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s,\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n", delta)
	}))
	s.Cleanup(model.Close)
	return model.URL
}

func calls(s *stage) {
	s.do(s.apply("broad", scripted(s.reportRoot(), "{calls: ["+strings.Repeat(reading+",", s.size)+"]}")))
	s.time("Run the turn", overGRPC, s.completes("broad", cycle.ToolResult[:20], s.size))
}

func held(s *stage) {
	// hold parks a turn and holds others behind it.
	hold := func(session string) (id string, fill job) {
		s.do(s.apply("busy", scripted("", "{tool: ask_user, input: {question: 'Go on?'}}")))
		s.do(func() error {
			turn, err := s.turn("busy", session, cycle.Prompt, parked)
			id = strings.Join(turn.GetPendingIds(), "")
			return err
		})
		return id, concurrently(s.size, func(int) error {
			reply, err := s.Runtime.SubmitTurn(s.ctx, &runtimev1.SubmitTurnRequest{Agent: "busy", Session: session, Text: cycle.Prompt})
			return expect(err, reply.GetTurn().GetStatus(), runtimev1.TurnStatus_TURN_STATUS_QUEUED)
		})
	}
	id, fill := hold("s")
	s.timeOnce("Submit them", fill)
	const turns = "/agents/busy/sessions/s/turns"
	s.time("A page of turns", overGRPC, func() error {
		page, err := s.Runtime.ListTurns(s.ctx, &runtimev1.ListTurnsRequest{Agent: "busy", Session: "s", Limit: 10})
		return expect(err, len(page.GetItems()), 10)
	})
	s.time("A page of turns", overREST, s.get(turns+"?limit=10", `"queued"`, 10))
	s.time("A page of turns", overCLI, s.cli("queued", 10, "turn", "list", "busy", "s"))
	all := func(session string) job {
		return func() error {
			return exactly(s.size+1, client.All(s.ctx, s.Runtime.ListTurns, &runtimev1.ListTurnsRequest{Agent: "busy", Session: session, Limit: 500}))
		}
	}
	s.time("All the turns", overGRPC, all("s"))
	s.time("All the turns", overREST, s.getAll(turns, s.size+1))
	s.time("The request that holds them", overREST, s.get("/pending/"+id, fmt.Sprintf(`"queued":%d`, s.size), 1))
	s.timeOnce("Reset the session", func() error {
		reply, err := s.Runtime.ResetSession(s.ctx, &runtimev1.ResetSessionRequest{Agent: "busy", Session: "s"})
		return expect(err, reply.GetSession().GetGeneration(), 1)
	})
	s.time("All the turns, once reset", overGRPC, all("s"))

	id, fill = hold("drained")
	s.do(fill)
	s.do(s.apply("busy", scripted("")))
	s.timeOnce("Answer, and run them all", func() error {
		newest, err := s.Runtime.ListTurns(s.ctx, &runtimev1.ListTurnsRequest{Agent: "busy", Session: "drained", Limit: 1})
		if err == nil {
			err = s.approve(s.Client, id, `"yes"`)
		}
		if err != nil {
			return err
		}
		last, err := s.WaitTurn(s.ctx, "busy", "drained", newest.Items[0].TurnId)
		return expect(err, last.GetText(), "done")
	})
	s.timePage("A page of turns", "#/agents/busy/s", ".choice", "cancelled")
}

func memory(s *stage) {
	const plan = "memory: {namespace: team}\ntools: {allow: [remember]}"
	facts := make([]string, s.size)
	for i := range facts {
		facts[i] = fmt.Sprintf("{tool: remember, input: {text: 'The service number%d is owned by team%d and deploys on day%d'}}", i, i%50, i%7)
	}
	s.do(s.apply("learner", scripted(plan, facts...)))
	s.timeOnce("Remember them", s.completes("learner", "", s.size))
	s.do(s.apply("expert", scripted(plan, "{tool: recall, input: {query: 'who is the service number7 owned by'}}")))
	s.time("A turn that recalls one", overGRPC, s.completes("expert", "number7 is", 1))
}
