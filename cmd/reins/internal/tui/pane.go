package tui

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// pane shows the selected request or its trace, and knows how much of the request has been on the screen.
type pane struct {
	trace       *supervisev1.TurnTrace
	rows        []string
	stale       bool
	top, height int
	// The first need rows are the request itself, and the first seen rows have been drawn.
	need, seen int
}

func (p *pane) show(trace *supervisev1.TurnTrace) { p.trace, p.top, p.stale = trace, 0, true }

func (p *pane) unread() int { return max(p.need-p.seen, 0) }

func (p *pane) visible() []string { return p.rows[p.top:min(p.top+p.height, len(p.rows))] }

// layOut fits the pane to what the rest of the screen leaves.
func (m *model) layOut() tea.Cmd {
	p, it := &m.pane, m.selected
	if it == nil || m.cramped() || m.helping {
		return nil
	}
	if p.stale {
		p.stale = false
		p.need = len(m.rows(func(out *view.Printer) { out.Request(it.PendingAction) }))
		p.rows = m.rows(func(out *view.Printer) {
			if p.trace != nil {
				out.Trace(p.trace)
			} else {
				out.Pending(it.PendingAction)
			}
		})
	}
	p.height = m.paneHeight()
	p.top = max(min(p.top, len(p.rows)-p.height), 0)
	if p.trace == nil && p.top <= p.seen {
		p.seen = max(p.seen, min(p.top+p.height, len(p.rows)))
	}
	if m.readyAt.IsZero() {
		return m.hold()
	}
	return nil
}

// rows returns what write prints. The renderer would drop whatever passes the edge, so it is wrapped by its measure too.
func (m *model) rows(write func(*view.Printer)) (rows []string) {
	for _, row := range view.Rows(m.width, write) {
		row = strings.ReplaceAll(row, "\t", "    ")
		for len(row) > m.width && max(ansi.StringWidth(row), ansi.StringWidthWc(row)) > m.width {
			fits := ansi.TruncateWc(ansi.Truncate(row, m.width, ""), m.width, "")
			rest := strings.TrimPrefix(ansi.Strip(row), ansi.Strip(fits))
			if ansi.StringWidth(fits) <= len("  ┆") {
				break
			}
			rows, row = append(rows, fits), "  ┆"+rest
		}
		rows = append(rows, row)
	}
	return rows
}

func lines(n int) string {
	if n == 1 {
		return "1 line"
	}
	return fmt.Sprintf("%d lines", n)
}
