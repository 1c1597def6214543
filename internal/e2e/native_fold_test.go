package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/modeltest"
)

// writeLongFile writes about 1,500 tokens that no digest keeps.
func writeLongFile(t *testing.T, workspace string) {
	text := strings.Repeat("some plain words that fill a line of the file\n", 130)
	require.NoError(t, os.WriteFile(filepath.Join(workspace, "long"), []byte(text+"the needle is here\n"+text[:200]), 0o600))
}

// The stand-in refuses a broken pair, and thinking whose prefix has changed.
func TestFoldingUnfoldingAndRestartsNeverCauseARefusal_Field19_20(t *testing.T) {
	t.Parallel()
	marker := regexp.MustCompile(`\{#(\w+) FOLDED\}`)
	var step atomic.Int64
	var stall atomic.Bool
	stalled := make(chan string, 1)
	model := modeltest.New(t, func(r modeltest.Request) []modeltest.Item {
		if stall.CompareAndSwap(true, false) {
			stalled <- r.Body
			<-r.Context.Done()
			return nil
		}
		n, call := step.Add(1), modeltest.Call("read_file", map[string]string{"path": "long"})
		found := marker.FindStringSubmatch(strings.Join(r.Results(), ""))
		switch {
		case n <= 20:
		case found == nil:
			return []modeltest.Item{modeltest.Say("Nothing is folded.")}
		case n == 21:
			call = modeltest.Call("recall", map[string]string{"code": found[1], "search": "NEEDLE"})
		case n == 22:
			call = modeltest.Call("write_file", map[string]string{"path": "copy", "content": found[0]})
		case n == 23:
			call = modeltest.Call("unfold", map[string][]string{"codes": {found[1]}})
		case n == 24, n == 26:
			call = modeltest.Call("shell", map[string]string{"command": "true"})
		default:
			return []modeltest.Item{modeltest.Think("all done"), modeltest.Say("Done.")}
		}
		return []modeltest.Item{modeltest.Think(fmt.Sprint("thought ", n)), call}
	}, modeltest.Window(30_000))
	r := start(t, "MODEL_KEY="+model.Key)
	writeLongFile(t, r.nativeAgent("reader", "anthropic", model.Root, "contextWindow: 30000, thinking: low", ""))
	turn := r.Submit("reader", "s", "read it often")
	id := turn.Parked()
	results := model.Last().Results()
	require.Contains(t, results[0], "the needle is here", "it was unfolded")
	require.NotContains(t, results[1], "the needle is here")
	require.Contains(t, results[20], "131: the needle is here")
	require.Contains(t, results[21], "hold a fold marker")

	stall.Store(true)
	r.Approve(id)
	before := <-stalled
	r.Kill()
	r.Restart()
	require.Equal(t, "Done.", turn.Ended().Text)
	require.Equal(t, before, model.Last().Body, "a restart sends the same bytes")

	turn = r.Submit("reader", "s", "once more")
	turn.Parked()
	r.Post(turn.path()+"/cancel", "").OK()
	r.nativeAgent("reader", "anthropic", model.Root, "contextWindow: 30000, thinking: low", "memory: {namespace: changes-the-tools}")
	require.Equal(t, "Done.", r.Submit("reader", "s", "and now").Ended().Text)
	require.Contains(t, model.Last().Heard(), "That turn was stopped before it finished")
	require.Empty(t, model.Refusals())

	require.NotContains(t, string(r.Get("/v1/audit/entries?limit=500&kind=execution.finished").OK().Body), "131: the needle", "what is recalled is logged by its hash")
	entry := r.audited("kind=context.compacted")[0]
	dropped, _ := strconv.Atoi(entry.JSON("droppedChars"))
	retained, _ := strconv.Atoi(entry.JSON("retainedChars"))
	require.Greater(t, dropped, 5*retained)
	require.Positive(t, retained)
	report := r.Get("/v1/agents/reader/sessions/s/context").OK()
	require.Equal(t, "default", report.String("policy"))
	require.NotEqual(t, "0", report.JSON("savedTokens"))
	require.Regexp(t, `(?s)unfolded .* tool_result read_file.* folded `, r.CLI("session", "context", "reader", "s").OK())
}

// The provider's window is far smaller than the plan says.
func TestARequestThatIsTooLongIsFoldedAndSentAgain_Field19(t *testing.T) {
	t.Parallel()
	var step atomic.Int64
	model := modeltest.New(t, func(modeltest.Request) []modeltest.Item {
		if step.Add(1)%8 == 0 {
			return []modeltest.Item{modeltest.Say("Done.")}
		}
		read := func() modeltest.Item { return modeltest.Call("read_file", map[string]string{"path": "long"}) }
		return []modeltest.Item{modeltest.Think("more"), read(), read()}
	}, modeltest.Window(9000))
	r := start(t, "MODEL_KEY="+model.Key)
	for _, provider := range nativeProviders() {
		writeLongFile(t, r.nativeAgent(provider, provider, model.URL, "", "fold: {policy: none}"))
		ended := r.Submit(provider, "s", "read it often").Ended()
		require.Equal(t, "Done.", ended.Text, ended.Error)
		require.Equal(t, "too_long", r.audited("kind=context.compacted&agent=" + provider)[0].String("cause"))
		require.Contains(t, r.Submit(provider, "huge", strings.Repeat("word ", 10_000)).Ended().Error, "does not fit the model's context window")
	}
	for _, refusal := range model.Refusals() {
		require.Regexp(t, "too long|context window", refusal)
	}
}
