// Package tui is the live inbox of a terminal.
//
// A decision goes to the request that the person chose and has had time to see. Only a key moves the cursor: it stays
// on a request that is resolved, and does not move to one that arrives.
package tui

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// settle is how long a request is on the screen before a key can decide it.
const settle = 400 * time.Millisecond

// Config is what the inbox needs.
type Config struct {
	Client *client.Client
	// Agent, if set, is the only one whose requests are shown.
	Agent string
	// Edit has the terminal until it returns, and submits what the person wrote.
	Edit       func(pending *supervisev1.PendingAction, submit func(input string) error) error
	PrintError func(*view.Printer, error)
}

// Run shows the inbox until the person leaves it.
func Run(ctx context.Context, config Config) error {
	calls, stop := context.WithCancel(ctx)
	defer stop()
	m := &model{Config: config, now: time.Now}
	m.ctx = client.OnOutage(calls, func(cause error) { m.offline.Store(cause != nil) })
	// A wrong address or token is an ordinary error, before the screen is taken.
	first, err := config.Client.Inbox.ListPending(ctx, m.pageRequest(""))
	if err != nil {
		return err
	}
	m.start(first)
	m.choose(m.queue.newest())
	_, err = tea.NewProgram(m, tea.WithContext(ctx), tea.WithoutSignalHandler()).Run()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(m.failure, err)
}

type model struct {
	Config
	ctx           context.Context
	now           func() time.Time
	width, height int

	queue *queue
	// feedStart is where the first page's feed begins, and nextPage what continues the listing.
	feedStart, nextPage string
	// While a page is on its way, missed holds the changes that it may not have.
	paging  bool
	missed  []*supervisev1.InboxEvent
	offline atomic.Bool
	failure error

	selected *item
	// readyAt is when a key may first decide the selected request. It is zero until that has been drawn.
	readyAt time.Time
	pane    pane
	zoomed  bool
	helping bool
	prompt  *prompt
	// unconfirmed is an approval of a request that has lines yet to be shown.
	unconfirmed func() tea.Cmd
	sending     bool
	notice      func(*view.Printer)
}

// A step is a message that says itself what it changes.
type step func() tea.Cmd

func after(wait time.Duration, then step) tea.Cmd {
	return tea.Tick(wait, func(time.Time) tea.Msg { return then })
}

func (m *model) Init() tea.Cmd { return tea.Batch(m.follow(), m.tick()) }

func (m *model) tick() tea.Cmd {
	m.queue.sweep(m.selected, m.now())
	// This keeps the request's age true, which is not worth laying out a long one for.
	if len(m.pane.rows) < 500 {
		m.pane.stale = true
	}
	return after(time.Second, m.tick)
}

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	switch message := message.(type) {
	case step:
		next = message()
	case tea.WindowSizeMsg:
		if message.Width != m.width {
			m.pane = pane{stale: true, trace: m.pane.trace}
		}
		m.width, m.height = message.Width, message.Height
	case tea.PasteMsg:
		if m.prompt != nil {
			m.prompt.text += message.Content
		}
	case tea.KeyPressMsg:
		next = m.press(message)
	}
	return m, tea.Batch(next, m.layOut(), m.readAhead())
}

// choose moves the cursor, unless there is nothing to move it to.
func (m *model) choose(it *item) {
	if it != nil && it != m.selected {
		m.selected, m.readyAt, m.pane = it, time.Time{}, pane{stale: true}
	}
}

// hold starts the time that must pass before a decision, and redraws when it has.
func (m *model) hold() tea.Cmd {
	m.readyAt = m.now().Add(settle)
	return after(settle, func() tea.Cmd { return nil })
}

func (m *model) ready() bool { return !m.readyAt.IsZero() && !m.now().Before(m.readyAt) }

func (m *model) say(style view.Style, format string, args ...any) {
	m.notice = func(p *view.Printer) { p.Line(style, format, args...) }
}

func (m *model) complain(err error) { m.notice = func(p *view.Printer) { m.PrintError(p, err) } }
