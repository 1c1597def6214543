package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/client"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

func (s *stage) ask(as *client.Client, input string) (string, error) {
	reply, err := as.Runtime.CreateAsk(s.ctx, &runtimev1.CreateAskRequest{
		Agent: "asker", Prompt: "May I?", Action: &runtimev1.AskAction{Tool: "import", InputJson: input},
	})
	return reply.GetPending().GetId(), expect(err, reply.GetPending().GetAction().GetInputJson(), input)
}

func (s *stage) asked(input string) (id string) {
	s.do(func() (err error) {
		id, err = s.ask(s.Client, input)
		return err
	})
	return id
}

func (s *stage) approve(as *client.Client, id, edit string) error {
	approval := &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{InputJson: edit}}}
	reply, err := as.Inbox.Decide(s.ctx, &supervisev1.DecideRequest{Id: id, Decision: approval})
	return expect(err, reply.GetPending().GetStatus(), supervisev1.PendingStatus_PENDING_STATUS_ANSWERED)
}

func (s *stage) receipt(id string) {
	s.time("A receipt", overGRPC, func() error {
		reply, err := s.Audit.GetReceipt(s.ctx, &auditv1.GetReceiptRequest{PendingId: id})
		return expect(err, len(reply.GetReceipt().GetEntries()) > 1, true)
	})
	s.time("A receipt", overREST, s.get("/audit/receipts/"+id, "request.decided", 1))
	s.time("A receipt", overCLI, s.cli("request.decided", 1, "audit", "receipt", id))
}

// input is half text and half small values, which cost the most to parse and to show.
func input(s *stage) {
	const line, row = `a line of a file\n`, `{"id":12345,"ok":true},`
	lines := s.size / 2 / len(line)
	text := `{"content":"` + strings.Repeat(line, lines) + `","rows":[` + strings.Repeat(row, s.size/2/len(row)) + `"last"]}`
	const mark = "a line of a file"
	s.time("Ask", overGRPC, func() error {
		_, err := s.ask(s.Client, text)
		return err
	})
	s.time("Ask", overREST, s.rest(http.MethodPost, "/asks", `{"agent":"asker","prompt":"May I?","action":{"tool":"import","input":`+text+`}}`, mark, lines))
	var id string
	for range 10 {
		id = s.asked(text)
	}
	s.time("Show it", overGRPC, func() error {
		reply, err := s.Inbox.GetPending(s.ctx, &supervisev1.GetPendingRequest{Id: id})
		return expect(err, reply.GetPending().GetAction().GetInputJson(), text)
	})
	s.time("Show it", overREST, s.get("/pending/"+id, text, 1))
	s.time("Show it", overCLI, s.cli(mark, lines, "inbox", "show", id))
	s.time("Show it", overMCP, s.tool("show_pending", map[string]any{"id": id}, mark, lines))
	s.time("List ten such", overCLI, s.cli("import", 10, "inbox", "pending", "--limit", "10"))

	const decide = "Approve with an edit"
	edit := strings.Replace(text, "last", "edited", 1)
	edited := s.file(s.folder(), "edit.json", edit)
	s.timeFresh(decide, overGRPC, func() job {
		id := s.asked(text)
		return func() error { return s.approve(s.Client, id, edit) }
	})
	s.timeFresh(decide, overREST, func() job {
		return s.rest(http.MethodPost, "/pending/"+s.asked(text)+"/decision", `{"kind":"approve","input":`+edit+`}`, edit, 1)
	})
	s.timeFresh(decide, overCLI, func() job { return s.cli(`"edited"`, 1, "inbox", "approve", s.asked(text), "--input", "@"+edited) })
	s.timeFresh(decide, overMCP, func() job {
		return s.tool("approve", map[string]any{"id": s.asked(text), "input": json.RawMessage(edit)}, `"edited"`, 1)
	})
	var ran string
	s.timeFresh("Claim and report", overGRPC, func() job {
		ran = s.asked(text)
		s.do(func() error { return s.approve(s.Client, ran, "") })
		return func() error {
			claim, claimErr := s.Runtime.ClaimAsk(s.ctx, &runtimev1.ClaimAskRequest{Id: ran})
			_, err := s.Runtime.ReportAsk(s.ctx, &runtimev1.ReportAskRequest{Id: ran, ResultJson: text})
			return expect(cmp.Or(claimErr, err), claim.GetInputJson(), text)
		}
	})
	s.receipt(ran)
	s.timePage("Show it", "#/inbox/"+id, ".detail pre", mark)
}

func inbox(s *stage) {
	decided := s.asked("{}")
	s.do(func() error { return s.approve(s.Client, decided, "") })
	s.do(func() error { return cycle.ParkMany(s.ctx, s.Server, s.size) })
	const page = "A page of the inbox"
	s.time(page, overGRPC, func() error {
		reply, err := s.Inbox.ListPending(s.ctx, &supervisev1.ListPendingRequest{})
		return expect(err, len(reply.GetItems()), min(s.size, 50))
	})
	s.time(page, overREST, s.get("/pending", `"parkedAt"`, min(s.size, 50)))
	s.time(page, overCLI, s.cli("read_file", min(s.size, 50), "inbox", "pending"))
	s.time(page, overMCP, s.tool("list_pending", map[string]any{"limit": 50}, `"parkedAt"`, min(s.size, 50)))
	s.time("All the sessions", overGRPC, func() error {
		return exactly(s.size, client.All(s.ctx, s.Runtime.ListSessions, &runtimev1.ListSessionsRequest{Agent: "bench", Limit: 500}))
	})
	s.time("All the sessions", overREST, s.getAll("/agents/bench/sessions", s.size))
	s.time("The feed, from its start", overGRPC, func() error {
		ctx, stop := context.WithTimeout(s.ctx, patience)
		defer stop()
		feed, err := s.WatchInbox(ctx, &supervisev1.WatchInboxRequest{Cursor: "0"})
		if err != nil {
			return err
		}
		found, err := tally(feed.Events(), s.size+1, func(e *supervisev1.InboxEvent) bool { return e.GetPendingCreated() != nil })
		return expect(err, found, s.size+1)
	})
	s.time("The feed, from its start", overREST, s.getFeed("/events?cursor=0", `"pending.created"`, s.size+1))
	s.asked("{}")
	const quiet = "Another agent's events, from their start"
	s.time(quiet, overGRPC, s.agentEvents("asker", 2, func(e *runtimev1.AgentEvent) bool { return e.GetRequestCreated() != nil }))
	s.time(quiet, overREST, s.getFeed("/agents/asker/events?cursor=0", `"request.created"`, 2))
	auditLog(s, decided)
	if !s.shared {
		s.timeFresh("Back up", overCLI, func() job {
			return s.cli("", 0, "backup", filepath.Join(s.folder(), "reins.tar.gz"), "--data", s.Deployment.Nodes[0].Data)
		})
	}
	s.timePage(page, "#/inbox", ".rows li", "read_file")
	s.timePage("A page of the audit log", "#/audit", "main", "request.created")
	s.timeOnce("Stop their agent", func() error {
		if _, err := s.Runtime.StopAgent(s.ctx, &runtimev1.StopAgentRequest{Agent: "bench"}); err != nil {
			return err
		}
		return exactly(0, client.All(s.ctx, s.Inbox.ListPending, &supervisev1.ListPendingRequest{Agent: "bench"}))
	})
}

func auditLog(s *stage, decided string) {
	const page = "A page of the audit log"
	s.time(page, overGRPC, func() error {
		reply, err := s.Audit.ListEntries(s.ctx, &auditv1.ListEntriesRequest{Kind: "request.created", Limit: 10, NewestFirst: true})
		return expect(err, len(reply.GetItems()), 10)
	})
	s.time(page, overREST, s.get("/audit/entries?kind=request.created&limit=10&newestFirst=true", "request.created", 10))
	s.time(page, overCLI, s.cli("request.created", 10, "audit", "log", "--kind", "request.created", "--limit", "10"))
	s.receipt(decided)
	s.time("Export the log", overCLI, s.cli("request.created", s.size, "audit", "export"))
	key, checkpoint := s.saved("audit", "key"), s.saved("audit", "checkpoint")
	s.time("Verify the export", overCLI, s.cli("entries", 1, "audit", "verify", s.saved("audit", "export"), "--key", key, "--checkpoint", checkpoint))
}

func tenants(s *stage) {
	callers := make([]*client.Client, s.size)
	for i := range callers {
		s.do(func() error {
			made, err := s.Runtime.CreateToken(s.ctx, &runtimev1.CreateTokenRequest{Name: "admin", Scopes: []string{"admin"}, Tenant: fmt.Sprint("tenant", i)})
			if err == nil {
				callers[i], err = client.Dial(s.Deployment.GRPC, made.Secret)
			}
			if err == nil {
				s.Cleanup(func() { _ = callers[i].Close() })
			}
			return err
		})
	}
	const asks = 2000
	s.timeOnce("2,000 asks and decisions among them", concurrently(asks, func(i int) error {
		id, err := s.ask(callers[i%s.size], "{}")
		return cmp.Or(err, s.approve(callers[i%s.size], id, ""))
	}))
	s.time("A page of one's inbox", overGRPC, func() error {
		page, err := callers[0].Inbox.ListPending(s.ctx, &supervisev1.ListPendingRequest{Status: "answered", Limit: 20})
		return expect(err, len(page.GetItems()), 20)
	})
	s.time("One's signed checkpoint", overGRPC, func() error {
		reply, err := callers[0].Audit.GetCheckpoint(s.ctx, &auditv1.GetCheckpointRequest{})
		return holds(err, reply.GetCheckpoint(), "/tenant0\n", 1)
	})
}
