package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/question"
	"github.com/reins-dev/reins/internal/safetext"
)

const (
	leastWidth, leastHeight = 40, 12
	// frame is the rows of the title, the two rules and the keys.
	frame               = 4
	reversed view.Style = "7"
)

const help = `  ↓ ↑  j k     choose a request
  tab          the next one that waits
  g G          the newest, the oldest
  space b      scroll down and up
  enter        hide or show the list
  t            show or hide the trace

  y            approve
  s            approve for the session
  e            edit, and approve that
  a            answer a question
  n            reject, with a note
  c            reject and end the turn
  q            quit`

func (m *model) cramped() bool { return m.width < leastWidth || m.height < leastHeight }

func (m *model) listHeight() int {
	if m.zoomed && m.selected != nil {
		return 0
	}
	return min(max((m.height-frame)/4, 2), 15)
}

func (m *model) paneHeight() int { return m.height - frame - m.listHeight() - len(m.noticeRows()) }

func (m *model) noticeRows() []string {
	if m.notice == nil {
		return nil
	}
	rows, most := m.rows(m.notice), m.height/4
	if len(rows) > most {
		rows = append(rows[:most-1], view.Paint(view.Dim, "  … and "+lines(len(rows)-most+1)))
	}
	return rows
}

func (m *model) View() tea.View {
	screen := tea.View{AltScreen: true}
	var rows []string
	switch {
	case m.width == 0:
	case m.cramped():
		rows = []string{"Too small.", fmt.Sprintf("Needs %d×%d.", leastWidth, leastHeight)}
	case m.helping:
		rows = append(fill(append([]string{m.title(), ""}, strings.Split(help, "\n")...), m.height-1), view.Paint(view.Dim, " Any key goes back."))
	default:
		rows = slices.Concat([]string{m.title()}, fill(m.list(), m.listHeight()), m.detail(), m.noticeRows(), []string{m.keys()})
	}
	screen.Content = strings.Join(rows, "\n")
	return screen
}

func fill(rows []string, height int) []string {
	filled := make([]string, height)
	copy(filled, rows)
	return filled
}

// fit makes text exactly so wide, and marks a cut.
func fit(text string, width int) string {
	text = ansi.Truncate(text, width, "…")
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

func (m *model) title() string {
	count := fmt.Sprint(m.queue.waiting())
	if m.nextPage != "" {
		count += "+"
	}
	left := view.Paint(view.Bold, " Reins inbox") + "  " + count + " pending"
	if m.Agent != "" {
		left += " for " + safetext.Line(m.Agent)
	}
	state := view.Paint(view.Good, "● live ")
	if m.offline.Load() {
		state = view.Paint(view.Alert, "○ reconnecting ")
	}
	return fit(left, m.width-ansi.StringWidth(state)) + state
}

func (m *model) list() (rows []string) {
	items := m.queue.around(m.selected, m.listHeight())
	agentWidth := 0
	for _, it := range items {
		agentWidth = min(max(agentWidth, ansi.StringWidth(safetext.Line(it.GetAgent()))), m.width/5)
	}
	for _, it := range items {
		mark, style, state := " ", view.Plain, m.rules(it)
		if resolution := it.GetResolution(); resolution != nil {
			style, state = view.Dim, "✗ "+safetext.Line(view.Outcome(resolution))
			if resolution.GetDecision() == supervisev1.DecisionKind_DECISION_KIND_APPROVE {
				state = "✓" + strings.TrimPrefix(state, "✗")
			}
		}
		if it == m.selected {
			mark, style = "›", reversed
		}
		state = ansi.Truncate(state, max(m.width/3, 20), "…")
		row := fmt.Sprintf("%s %3s  %s  %s", mark, view.Age(it.GetParkedAt()), fit(safetext.Line(it.GetAgent()), agentWidth), it.line())
		rows = append(rows, view.Paint(style, fit(row, m.width-ansi.StringWidth(state)-2)+" "+state+" "))
	}
	return rows
}

// rules says how many votes a request has, and how long it has left.
func (m *model) rules(it *item) string {
	var parts []string
	if it.GetQuorum() > 1 {
		parts = append(parts, fmt.Sprintf("%d/%d votes", len(it.GetVotes()), it.GetQuorum()))
	}
	if it.GetExpiresAt() != nil {
		parts = append(parts, view.Span(it.GetExpiresAt().AsTime().Sub(m.now()).Round(time.Second))+" left")
	}
	return strings.Join(parts, ", ")
}

func (m *model) rule(style view.Style, label string) string {
	if label != "" {
		label = " " + ansi.Truncate(label, m.width-4, "…") + " "
	}
	return view.Paint(view.Dim, "──") + view.Paint(style, label) + view.Paint(view.Dim, strings.Repeat("─", m.width-2-ansi.StringWidth(label)))
}

// detail is the pane between its two rules, which say what is out of sight.
func (m *model) detail() []string {
	if m.selected == nil {
		words := "  Nothing is pending. Requests appear here as they arrive."
		if m.queue.waiting() > 0 {
			words = "  Choose a request with ↓."
		}
		return slices.Concat([]string{m.rule(view.Dim, "")}, fill([]string{"", view.Paint(view.Dim, fit(words, m.width))}, m.paneHeight()), []string{m.rule(view.Dim, "")})
	}
	p := &m.pane
	style, above, below := view.Dim, "Request", ""
	if p.trace != nil {
		above = "Trace"
	}
	if p.top > 0 {
		above += ", ↑ " + lines(p.top)
	}
	if resolution := m.selected.GetResolution(); resolution != nil {
		style, above = view.Alert, above+": "+safetext.Line(view.Outcome(resolution))
	}
	belowStyle := view.Dim
	if left := len(p.rows) - p.top - p.height; left > 0 {
		below = "↓ " + lines(left) + " more (space)"
		if p.trace == nil && p.unread() > 0 {
			belowStyle = view.Alert
		}
	}
	return slices.Concat([]string{m.rule(style, above)}, fill(p.visible(), p.height), []string{m.rule(belowStyle, below)})
}

// keys is the last row: the line being typed, or the keys that would do something now.
func (m *model) keys() string {
	if m.prompt != nil {
		label := ansi.Truncate(safetext.Line(m.prompt.label), m.width/2, "…") + ": "
		text, room := safetext.Line(m.prompt.text), m.width-ansi.StringWidth(label)-3
		if over := ansi.StringWidth(text) - room; over > 0 {
			text = ansi.TruncateLeft(text, over, "…")
		}
		row := " " + view.Paint(view.Bold, label) + text + view.Paint(reversed, " ")
		if m.prompt.text == "" {
			row += view.Paint(view.Dim, " enter sends, esc goes back")
		}
		return fit(row, m.width)
	}
	var keys []string
	switch it := m.selected; {
	case it == nil:
		keys = []string{"↓ choose"}
	case it.GetResolution() != nil:
		keys = []string{"tab next", "↓↑ choose", "t trace"}
	case !m.ready() || m.sending:
		keys = []string{"↓↑ choose", "t trace"}
	case question.Proposed(it.PendingAction):
		keys = []string{"y agree", "a answer otherwise", "n decline", "c cancel", "t trace"}
	case question.Is(it.PendingAction):
		keys = []string{"a answer", "n decline", "e editor", "c cancel", "t trace"}
	case it.GetEditable():
		keys = []string{"y approve", "n reject", "e edit", "s for session", "c cancel", "t trace"}
	default:
		keys = []string{"y approve", "n reject", "s for session", "c cancel", "t trace"}
	}
	const always = "? keys  q quit "
	row := ""
	for _, key := range keys {
		name, does, _ := strings.Cut(key, " ")
		if longer := row + " " + view.Paint(view.Bold, name) + " " + does + " "; ansi.StringWidth(longer) <= m.width-len(always) {
			row = longer
		}
	}
	return fit(row, m.width-len(always)) + view.Paint(view.Dim, always)
}
