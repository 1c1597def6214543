package tui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	tea "charm.land/bubbletea/v2"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/decision"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

const (
	pageSize = 200
	// burst is the most changes that are applied between two drawings.
	burst    = 1000
	patience = 20 * time.Second
)

// background makes a call off the screen's goroutine, and hands its outcome back to that.
func background[T any](call func() (T, error), then func(T, error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		value, err := call()
		return step(func() tea.Cmd { return then(value, err) })
	}
}

func (m *model) fail(err error) tea.Cmd {
	m.failure = err
	return tea.Quit
}

func (m *model) pageRequest(cursor string) *supervisev1.ListPendingRequest {
	return &supervisev1.ListPendingRequest{Agent: m.Agent, Limit: pageSize, Cursor: cursor}
}

// page hands over a page, unless the queue that it was for has been replaced.
func (m *model) page(cursor string, then func(*supervisev1.ListPendingResponse) tea.Cmd) tea.Cmd {
	asked := m.queue
	return background(func() (*supervisev1.ListPendingResponse, error) {
		return client.Retry(m.ctx, m.Client.Inbox.ListPending, m.pageRequest(cursor))
	}, func(page *supervisev1.ListPendingResponse, err error) tea.Cmd {
		switch {
		case m.queue != asked:
			return nil
		case err != nil:
			return m.fail(err)
		}
		return then(page)
	})
}

func (m *model) start(first *supervisev1.ListPendingResponse) {
	m.queue, m.selected, m.pane, m.unconfirmed = newQueue(), nil, pane{}, nil
	m.feedStart = first.GetFeedCursor()
	m.missed = nil
	m.extend(first)
}

func (m *model) extend(page *supervisev1.ListPendingResponse) {
	m.queue.addPage(page.GetItems())
	missed := m.missed
	m.nextPage, m.paging, m.missed = page.GetNext(), false, nil
	m.apply(missed)
}

// readAhead fetches another page when the cursor nears the end of what has been read.
func (m *model) readAhead() tea.Cmd {
	if m.paging || m.nextPage == "" {
		return nil
	}
	if near := m.queue.around(m.selected, pageSize/2); len(near) > 0 && near[len(near)-1] != m.queue.oldest() {
		return nil
	}
	m.paging = true
	return m.page(m.nextPage, func(page *supervisev1.ListPendingResponse) tea.Cmd {
		m.extend(page)
		return nil
	})
}

func (m *model) apply(events []*supervisev1.InboxEvent) {
	for _, event := range events {
		if changed := m.queue.apply(event, m.now()); changed != nil && changed == m.selected {
			m.pane.stale = true
		}
		if m.paging && event.GetPendingCreated() == nil {
			m.missed = append(m.missed, event)
		}
	}
}

// follow applies the feed from where the first page was read. The client resumes it after an outage.
func (m *model) follow() tea.Cmd {
	request := &supervisev1.WatchInboxRequest{Agent: m.Agent, Cursor: m.feedStart}
	events := make(chan *supervisev1.InboxEvent, burst)
	var ended error
	go func() {
		defer close(events)
		ended = m.pump(request, events)
	}()
	var receive tea.Cmd
	receive = background(func() ([]*supervisev1.InboxEvent, error) {
		first, open := <-events
		if !open {
			return nil, ended
		}
		batch := []*supervisev1.InboxEvent{first}
		for range len(events) {
			batch = append(batch, <-events)
		}
		return batch, nil
	}, func(batch []*supervisev1.InboxEvent, err error) tea.Cmd {
		switch {
		case errors.Is(err, client.Invalid):
			return m.page("", func(first *supervisev1.ListPendingResponse) tea.Cmd {
				m.start(first)
				m.say(view.Alert, "The server was restored from a backup, so the inbox was read again.")
				return m.follow()
			})
		case err != nil:
			return m.fail(err)
		}
		m.apply(batch)
		return receive
	})
	return receive
}

func (m *model) pump(request *supervisev1.WatchInboxRequest, events chan<- *supervisev1.InboxEvent) error {
	feed, err := client.Retry(m.ctx, func(ctx context.Context, request *supervisev1.WatchInboxRequest, _ ...grpc.CallOption) (*client.Feed[*supervisev1.InboxEvent], error) {
		return m.Client.WatchInbox(ctx, request)
	}, request)
	if err != nil {
		return err
	}
	for {
		event, err := feed.Next()
		if err != nil {
			return err
		}
		select {
		case events <- event:
		case <-m.ctx.Done():
			return m.ctx.Err()
		}
	}
}

func (m *model) showTrace() tea.Cmd {
	it, id := m.selected, m.selected.GetId()
	return background(func() (*supervisev1.GetTraceResponse, error) {
		return m.Client.Inbox.GetTrace(m.ctx, &supervisev1.GetTraceRequest{Id: id})
	}, func(reply *supervisev1.GetTraceResponse, err error) tea.Cmd {
		if err != nil {
			m.complain(err)
		} else if m.selected == it {
			m.pane.show(reply.GetTrace())
		}
		return nil
	})
}

func (m *model) send(id string, made *supervisev1.Decision) (*supervisev1.PendingAction, error) {
	ctx, cancel := context.WithTimeout(m.ctx, patience)
	defer cancel()
	reply, err := client.Retry(ctx, m.Client.Inbox.Decide, &supervisev1.DecideRequest{Id: id, Decision: made})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the server did not answer, so the decision on %s may or may not be recorded", id)
	}
	return reply.GetPending(), err
}

// decide sends a decision. If it is refused, the prompt that it was typed at comes back.
func (m *model) decide(id string, made *supervisev1.Decision, typed *prompt) tea.Cmd {
	m.sending = true
	m.say(view.Dim, "Sending…")
	return background(func() (*supervisev1.PendingAction, error) { return m.send(id, made) },
		func(pending *supervisev1.PendingAction, err error) tea.Cmd {
			m.decided(id, pending, err)
			if errors.Is(err, client.Invalid) && m.selected != nil && m.selected.GetId() == id {
				m.prompt = typed
			}
			return nil
		})
}

func (m *model) decided(id string, pending *supervisev1.PendingAction, err error) {
	m.sending, m.pane.stale = false, true
	if lost, ok := errors.AsType[*client.Error](err); ok && lost.Resolution != nil {
		m.queue.resolve(id, lost.Resolution, m.now())
		m.tooLate(id, lost.Resolution)
	} else if err != nil {
		m.complain(err)
	} else {
		m.queue.resolve(id, pending.GetResolution(), m.now())
		m.notice = func(p *view.Printer) { p.Decided(pending) }
	}
}

func (m *model) tooLate(id string, won *supervisev1.Resolution) {
	m.say(view.Alert, "Too late: %s was %s at %s.", id, view.Outcome(won), view.Time(won.GetAt()))
}

func (m *model) edit() tea.Cmd {
	pending := proto.CloneOf(m.selected.PendingAction)
	var reply *supervisev1.PendingAction
	return tea.Exec(foreground(func() error {
		return m.Edit(pending, func(input string) (err error) {
			reply, err = m.send(pending.GetId(), decision.Approve(input, false))
			return err
		})
	}), func(err error) tea.Msg {
		return step(func() tea.Cmd {
			m.decided(pending.GetId(), reply, err)
			return nil
		})
	})
}

// foreground is work that uses the terminal itself.
type foreground func() error

func (f foreground) Run() error        { return f() }
func (foreground) SetStdin(io.Reader)  {}
func (foreground) SetStdout(io.Writer) {}
func (foreground) SetStderr(io.Writer) {}
