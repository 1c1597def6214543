package tui

import (
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/reins-dev/reins/cmd/reins/internal/decision"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	"github.com/reins-dev/reins/internal/question"
)

// prompt is a line being typed. It stays open if its request is resolved, so that the rest is not taken for commands.
type prompt struct {
	label, text string
	enter       func(line string) tea.Cmd
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	if name == "ctrl+c" {
		return tea.Quit
	}
	if m.prompt != nil {
		return m.typeKey(key)
	}
	confirmed, helped := m.unconfirmed, m.helping
	m.unconfirmed, m.helping = nil, false
	if !m.sending {
		m.notice = nil
	}
	switch {
	case helped:
	case name == "q":
		return tea.Quit
	case m.cramped():
	case name == "?":
		m.helping = true
	case name == "!" && confirmed != nil:
		return confirmed()
	case len(name) == 1 && strings.ContainsAny(name, "ysaenc"):
		return m.decisionKey(name)
	default:
		return m.move(name)
	}
	return nil
}

func (m *model) move(key string) tea.Cmd {
	if m.selected == nil {
		if key == "down" || key == "j" || key == "up" || key == "k" || key == "enter" {
			m.choose(m.queue.newest())
		}
		return nil
	}
	switch key {
	case "down", "j":
		m.choose(m.selected.older())
	case "up", "k":
		m.choose(m.selected.newer())
	case "home", "g":
		m.choose(m.queue.newest())
	case "end", "G":
		m.choose(m.queue.oldest())
	case "tab":
		m.choose(m.nextWaiting())
	case "space", "pgdown":
		m.pane.top += max(m.pane.height-1, 1)
	case "b", "pgup":
		m.pane.top -= max(m.pane.height-1, 1)
	case "enter":
		m.zoomed = !m.zoomed
	case "esc":
		m.zoomed = false
		m.pane.show(nil)
	case "t":
		if m.pane.trace == nil {
			return m.showTrace()
		}
		m.pane.show(nil)
	}
	return nil
}

// nextWaiting is the first pending request below the cursor, else the first of all.
func (m *model) nextWaiting() *item {
	for _, it := range []*item{m.selected.older(), m.queue.newest()} {
		for ; it != nil; it = it.older() {
			if it.GetResolution() == nil {
				return it
			}
		}
	}
	return nil
}

func (m *model) decisionKey(key string) tea.Cmd {
	it := m.selected
	switch {
	case m.sending:
		return nil
	case it == nil:
		m.say(view.Alert, "Nothing was decided: choose a request with ↓ first.")
		return nil
	case it.GetResolution() != nil:
		m.tooLate(it.GetId(), it.GetResolution())
		return nil
	case !m.ready():
		// Holding again means that a key which repeats never gets through.
		m.say(view.Alert, "Nothing was decided: this request has only just appeared.")
		return m.hold()
	}

	id, asks := it.GetId(), question.Is(it.PendingAction)
	switch {
	case key == "e":
		return m.onceRead(m.edit)
	case key == "n", key == "c":
		label := "Reject, with a note"
		if key == "c" {
			label = "Reject and end the turn, with a note"
		}
		note := &prompt{label: label}
		note.enter = func(line string) tea.Cmd { return m.decide(id, decision.Reject(line, key == "c"), note) }
		m.prompt = note
	case asks && key == "a":
		return m.onceRead(func() tea.Cmd {
			m.prompt = m.answer(it, decision.NewForm(it.GetSchemaJson()))
			return nil
		})
	case asks && (key != "y" || !question.Proposed(it.PendingAction)):
		m.say(view.Alert, "This is a question: a answers it.")
	case key == "y", key == "s":
		return m.onceRead(func() tea.Cmd { return m.decide(id, decision.Approve("", key == "s"), nil) })
	}
	return nil
}

// onceRead goes on if all of the request has been on the screen, and otherwise asks.
func (m *model) onceRead(approve func() tea.Cmd) tea.Cmd {
	unread := m.pane.unread()
	if unread == 0 {
		return approve()
	}
	m.unconfirmed = approve
	m.say(view.Alert, "Not shown yet: %s of this request. Space reads on, and ! goes ahead without.", lines(unread))
	return nil
}

func (m *model) answer(it *item, form *decision.Form) *prompt {
	p := &prompt{label: "Answer"}
	name, _, several := form.Next()
	if several {
		p.label = "Answer for " + name
	}
	p.enter = func(line string) tea.Cmd {
		if line == "" {
			m.prompt = p
			return nil
		}
		answer, done := form.Fill(line)
		if !done {
			m.prompt = m.answer(it, form)
			return nil
		}
		again := p
		if several {
			again = m.answer(it, decision.NewForm(it.GetSchemaJson()))
		}
		return m.decide(it.GetId(), decision.Approve(answer, false), again)
	}
	return p
}

func (m *model) typeKey(key tea.KeyPressMsg) tea.Cmd {
	p := m.prompt
	switch key.String() {
	case "enter":
		m.prompt = nil
		return p.enter(strings.TrimSpace(p.text))
	case "esc":
		m.prompt, m.notice = nil, nil
	case "backspace", "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(p.text)
		p.text = p.text[:len(p.text)-size]
	case "ctrl+u":
		p.text = ""
	default:
		p.text += key.Text
	}
	return nil
}
