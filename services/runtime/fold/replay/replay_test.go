package replay_test

import (
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/fold/replay"
)

func read(t *testing.T, text string) []replay.Conversation {
	conversations, err := replay.Read(text)
	require.NoError(t, err)
	return conversations
}

func recorded(t *testing.T, name string) []replay.Conversation {
	text, err := os.ReadFile(testenv.Shared(t, "data/"+name))
	require.NoError(t, err)
	return read(t, string(text))
}

func run(t *testing.T, policy fold.Policy, conversations ...replay.Conversation) replay.Result {
	result, err := replay.Run(conversations, policy, replay.Options{})
	require.NoError(t, err)
	return result
}

// against returns the default's cost as a share of another policy's, once its misses are found to be few.
func against(t *testing.T, other fold.Policy, conversations ...replay.Conversation) float64 {
	ours, theirs := run(t, fold.Default(), conversations...), run(t, other, conversations...)
	t.Logf("%d calls: %.3f of %s, misses %d of %d", ours.Calls, ours.Cost/theirs.Cost, other.ID(), ours.Missed, ours.Reused)
	assert.Positive(t, ours.Reused)
	assert.Less(t, ours.Misses, 0.02)
	return ours.Cost / theirs.Cost
}

func TestEveryFormatIsPricedAlike(t *testing.T) {
	messages := []string{
		`{"role":"user","content":"12345678"}`,
		`{"role":"assistant","content":null,"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{\"n\":1}"}}]}`,
		`{"role":"tool","tool_call_id":"a","content":[{"type":"text","text":"1234"}]}`,
		`{"role":"assistant","content":"done"}`,
	}
	pi := `{"type":"session"}
		{"type":"message","message":{"role":"user","content":"12345678"}}
		{"type":"model_change"}
		{"type":"message","timestamp":"2026-01-01T00:00:00Z","message":{"role":"assistant","content":[{"type":"toolCall","id":"a","name":"f","arguments":{"n":1}}]}}
		{"type":"message","message":{"role":"toolResult","toolCallId":"a","content":[{"type":"text","text":"1234"}]}}
		{"type":"message","timestamp":"2026-01-01T00:05:00Z","message":{"role":"assistant","content":[]}}`
	list := "[" + strings.Join(messages, ",\n") + "]"
	for _, text := range []string{pi, strings.Join(messages, "\n"), list, `{"messages":` + list + `}`} {
		result := run(t, fold.None(), read(t, text)...)
		assert.Equal(t, []int{6, 6 + 6 + 5}, result.Sizes)
		assert.InDelta(t, 6*1.25+6*0.1+11*1.25, result.Cost, 1e-9)
	}
	assert.InDelta(t, 23*1.25, run(t, fold.None(), read(t, strings.Replace(pi, "05:00Z", "05:01Z", 1))...).Cost, 1e-9, "a cold cache")
	assert.Len(t, read(t, list+"\n"+list), 2)
}

func TestBadInputIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		``:                              "found no assistant message",
		`{"role":"user"}` + "\n{":       "line 2: unexpected EOF",
		"\r\n\r\n" + `{"content":"hi"}`: `line 3: role: "" is unknown`,
		"[]\n[\n{},\n// a note\n]":      "line 4: invalid character '/'",
		`{"role":"wizard"}`:             `line 1: role: "wizard" is unknown`,
		`{"role":"user","content":12}`:  "line 1: ",
	} {
		_, err := replay.Read(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheLongCodingSession(t *testing.T) {
	t.Parallel()
	whole := recorded(t, "pi-long-coding.jsonl")[0]
	assert.LessOrEqual(t, against(t, fold.Ladder(), whole), 0.5)

	half := len(whole.Steps) / 2
	half += slices.IndexFunc(whole.Steps[half:], func(step replay.Step) bool { return step.Role == fold.User })
	assert.Less(t, against(t, fold.Ladder(), replay.Conversation{Steps: whole.Steps[:half]}), 0.8)
	assert.Less(t, against(t, fold.Ladder(), replay.Conversation{Steps: whole.Steps[half:]}), 0.8)
}

func TestTheShortRuns(t *testing.T) {
	assert.LessOrEqual(t, against(t, fold.None(), recorded(t, "airline-runs.jsonl")...), 1.02)
}

// invent makes a conversation whose every call reuses a name from any earlier result, however old.
func invent(seed uint64, calls, lines int, name string) (conversation replay.Conversation) {
	random := rand.New(rand.NewPCG(seed, 2))
	at := time.Unix(0, 0)
	add := func(role fold.Role, block fold.Block) {
		message := fold.Message{ID: strconv.Itoa(len(conversation.Steps)), Role: role, Blocks: []fold.Block{block}}
		conversation.Steps = append(conversation.Steps, replay.Step{Message: message, At: at})
	}
	add(fold.User, fold.Block{Kind: fold.UserText, Text: "Begin."})
	known := []string{"start"}
	for range calls {
		if at = at.Add(10 * time.Second); random.IntN(40) == 0 {
			at = at.Add(time.Hour)
		}
		body := strings.Repeat("some more words ", random.IntN(3)/2*random.IntN(200))
		add(fold.Assistant, fold.Block{Kind: fold.ToolCall, CallID: "c", Text: fmt.Sprintf(`{"on":%q,"body":%q}`, known[random.IntN(len(known))], body)})
		var result strings.Builder
		for range 1 + random.IntN(lines) {
			if result.WriteString("a line of output that says nothing much at all\n"); random.IntN(10) == 0 {
				known = append(known, fmt.Sprintf(name, random.IntN(1<<24)))
				result.WriteString("see " + known[len(known)-1] + " there\n")
			}
		}
		add(fold.Tool, fold.Block{Kind: fold.ToolResult, CallID: "c", Text: result.String()})
	}
	return conversation
}

func TestInventedConversations(t *testing.T) {
	t.Parallel()
	for i, name := range []string{"lib/mod%d/main.py", "ORD%06X", "load_row_%d"} {
		assert.Less(t, against(t, fold.Ladder(), invent(uint64(i), 300, 100, name)), 0.8)
	}
	for _, calls := range []int{10, 30, 45, 60} {
		var runs []replay.Conversation
		for seed := range uint64(8) {
			runs = append(runs, invent(seed, calls, 100, "item_%d"))
		}
		assert.LessOrEqual(t, against(t, fold.None(), runs...), 1.02)
	}
}

func TestMissesCountsWhatDigestsLeaveOut(t *testing.T) {
	conversation := invent(1, 100, 100, "item_%d")
	assert.Zero(t, run(t, fold.None(), conversation).Missed)
	assert.Greater(t, run(t, fold.Mask(), conversation).Misses, 0.4)
}

func TestTheChartHasALineForEachPolicy(t *testing.T) {
	var chart struct {
		Lines []struct {
			Points string `xml:"points,attr"`
		} `xml:"polyline"`
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(replay.Chart([]replay.Result{
		{Policy: "<a>", Calls: 2, Peak: 8, Cost: 1500, Sizes: []int{4, 8}}, {Policy: "b", Calls: 1, Sizes: []int{0}},
	})), &chart))
	require.Len(t, chart.Lines, 2)
	assert.Equal(t, "460.0,246.0 856.0,84.0 ", chart.Lines[1].Points)
	assert.Contains(t, chart.Texts, "<a>: cost 1.5k")
}
