package tui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// desk drives a model on a clock of its own, and runs none of its commands.
type desk struct {
	*model
	clock time.Time
}

func request(id, input string) *supervisev1.PendingAction {
	return &supervisev1.PendingAction{Id: id, Agent: "bot", ParkedAt: timestamppb.Now(), Action: &supervisev1.Action{Tool: "tool", InputJson: input}}
}

func created(id string) *supervisev1.InboxEvent {
	return &supervisev1.InboxEvent{Change: &supervisev1.InboxEvent_PendingCreated{PendingCreated: &supervisev1.PendingCreated{Pending: request(id, "{}")}}}
}

func resolved(id string) *supervisev1.InboxEvent {
	return &supervisev1.InboxEvent{Change: &supervisev1.InboxEvent_PendingResolved{PendingResolved: &supervisev1.PendingResolved{PendingId: id, Resolution: &supervisev1.Resolution{By: "bob"}}}}
}

func newDesk(width, height int, next string, first ...*supervisev1.PendingAction) *desk {
	d := &desk{model: &model{}, clock: time.Now()}
	d.now = func() time.Time { return d.clock }
	d.start(&supervisev1.ListPendingResponse{Items: first, Next: next})
	d.choose(d.queue.newest())
	d.Update(tea.WindowSizeMsg{Width: width, Height: height})
	return d
}

func (d *desk) wait(length time.Duration) {
	d.clock = d.clock.Add(length)
	d.Update(step(d.tick))
}

func (d *desk) hear(events ...*supervisev1.InboxEvent) {
	d.Update(step(func() tea.Cmd {
		d.apply(events)
		return nil
	}))
}

// key presses a key, and returns the id that a decision was sent for.
func (d *desk) key(key rune) (decided string) {
	d.Update(tea.KeyPressMsg{Code: key, Text: string(key)})
	if d.sending {
		decided = d.selected.GetId()
	}
	d.sending = false
	return decided
}

func TestADecisionGoesOnlyToWhatWasChosenAndSeen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := newDesk(80, 24, "")
		chosen, since, count := "", d.clock, 0
		t.Repeat(map[string]func(*rapid.T){
			"arrive":  func(*rapid.T) { count++; d.hear(created(fmt.Sprint(count))) },
			"resolve": func(t *rapid.T) { d.hear(resolved(fmt.Sprint(rapid.IntRange(0, count).Draw(t, "id")))) },
			"wait": func(t *rapid.T) {
				d.wait(rapid.SampledFrom([]time.Duration{settle / 4, settle, linger}).Draw(t, "for"))
			},
			"move": func(t *rapid.T) {
				d.key(rapid.SampledFrom([]rune("jkgG")).Draw(t, "key"))
				if d.selected != nil && d.selected.GetId() != chosen {
					chosen, since = d.selected.GetId(), d.clock
				}
			},
			"approve": func(t *rapid.T) {
				if id := d.key('y'); id != "" {
					require.Equal(t, chosen, id)
					require.Nil(t, d.selected.GetResolution())
					require.GreaterOrEqual(t, d.clock.Sub(since), settle)
				}
			},
		})
	})
}

func TestOnlyAQuestionThatShowsAnAnswerCanBeAgreedWith(t *testing.T) {
	for supersedes, want := range map[string]string{"": "", "earlier": "q"} {
		d := newDesk(80, 24, "", &supervisev1.PendingAction{Id: "q", Prompt: "Which?", ParkedAt: timestamppb.Now(), Supersedes: supersedes})
		d.wait(settle)
		assert.Empty(t, d.key('s'))
		assert.Equal(t, want, d.key('y'))
	}
}

func TestAHeldKeyNeverGetsThrough(t *testing.T) {
	d := newDesk(80, 24, "", request("a", "{}"))
	for range 100 {
		d.wait(30 * time.Millisecond)
		require.Empty(t, d.key('y'))
	}
	d.wait(settle)
	assert.Equal(t, "a", d.key('y'))
}

func TestAllOfARequestIsShownBeforeItIsApproved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width, height := rapid.IntRange(leastWidth, 120).Draw(t, "width"), rapid.IntRange(leastHeight, 40).Draw(t, "height")
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"@", "語", " ", `\t`, `\n`, "⚠\uFE0F", strings.Repeat("@", 70)}), 0, 60).Draw(t, "text"), "")
		d := newDesk(width, height, "", request("a", `{"日本語日本":"`+text+`","last":"THE END"}`))
		d.zoomed = true
		d.wait(settle)
		sawEnd := false
		for presses := 0; ; presses++ {
			require.Less(t, presses, 500)
			screen := strings.Split(d.View().Content, "\n")
			require.Len(t, screen, height)
			for _, row := range screen {
				require.LessOrEqual(t, ansi.StringWidth(row), width, row)
			}
			sawEnd = sawEnd || strings.Contains(d.View().Content, "THE END")
			if d.key('y') != "" {
				break
			}
			d.key(' ')
		}
		require.True(t, sawEnd)
		require.Equal(t, strings.Count(text, "@"), strings.Count(strings.Join(d.pane.rows, ""), "@"))
	})
}

func TestUnreadLinesTakeASecondKey(t *testing.T) {
	d := newDesk(80, 24, "", request("a", `{"text":"`+strings.Repeat(`line\n`, 100)+`"}`))
	d.wait(settle)
	assert.Empty(t, d.key('!'))
	assert.Empty(t, d.key('y'))
	assert.Empty(t, d.key('y'))
	assert.Contains(t, d.View().Content, "Not shown yet")
	assert.Equal(t, "a", d.key('!'))
}

func TestAPageDoesNotBringBackWhatEndedOnItsWay(t *testing.T) {
	d := newDesk(80, 24, "more", request("a", "{}"))
	require.True(t, d.paging)
	d.hear(resolved("b"))
	d.extend(&supervisev1.ListPendingResponse{Items: []*supervisev1.PendingAction{request("b", "{}"), request("c", "{}")}})
	assert.Equal(t, 2, d.queue.waiting())
	assert.Equal(t, "bob", d.queue.byID["b"].GetResolution().GetBy())
}

func crowded(pending int) *desk {
	d := newDesk(120, 40, "", request("first", "{}"))
	for i := range pending - 1 {
		d.apply([]*supervisev1.InboxEvent{created(fmt.Sprint(i))})
	}
	return d
}

func (d *desk) moveAndDraw() {
	d.key('k')
	d.View()
}

func TestAKeyCostsNoMoreInAFullInbox(t *testing.T) {
	few, many := crowded(100), crowded(100_000)
	assert.Contains(t, many.View().Content, "100000 pending")
	assert.Less(t, testing.AllocsPerRun(10, many.moveAndDraw), 2*testing.AllocsPerRun(10, few.moveAndDraw))
}

func BenchmarkKeyWith100000Pending(b *testing.B) {
	d := crowded(100_000)
	for b.Loop() {
		d.moveAndDraw()
	}
}
