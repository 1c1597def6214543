package fold_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/fold"
)

// strictModel checks a request by the strictest rules of any provider. Each signature covers the system prompt, all
// earlier content but thinking, and the thinking block before it, which may be missing only from the start.
type strictModel struct {
	system  string
	signed  map[string]signature
	checked int
}

type signature struct{ text, prefix, previous string }

// accept returns what a signature would cover at the end of the request.
func (m *strictModel) accept(t *testing.T, request []fold.Message) (prefix, previous string) {
	hash := sha256.New()
	fmt.Fprint(hash, m.system)
	require.Equal(t, fold.User, request[0].Role)
	var waiting []string
	for _, message := range request {
		require.NotEmpty(t, message.Blocks)
		require.True(t, message.Role == fold.Tool || len(waiting) == 0, "calls %v have no result", waiting)
		for _, block := range message.Blocks {
			switch block.Kind {
			case fold.Thinking:
				if block.Bound {
					want := m.signed[block.State]
					require.True(t, want.text == block.Text, "thinking was edited")
					require.True(t, want.prefix == string(hash.Sum(nil)), "thinking is bound to another prefix")
					require.True(t, previous == "" || previous == want.previous, "the chain of thinking has a gap")
					previous = block.State
					m.checked++
				}
				continue
			case fold.ToolCall:
				require.True(t, json.Valid([]byte(block.Text)))
				waiting = append(waiting, block.CallID)
			case fold.ToolResult:
				i := slices.Index(waiting, block.CallID)
				require.True(t, i >= 0, "result %q has no call", block.CallID)
				waiting = slices.Delete(waiting, i, i+1)
			default:
				require.NotEmpty(t, strings.TrimSpace(block.Text))
			}
			fmt.Fprint(hash, message.Role, block.Kind, block.CallID, len(block.Text), block.Text)
		}
	}
	require.Empty(t, waiting)
	return string(hash.Sum(nil)), previous
}

// world is a harness with a journal, a model that does things at random, and crashes.
type world struct {
	*testing.T
	*rand.Rand
	model     strictModel
	policy    fold.Policy
	engine    *fold.Engine
	window    int
	journal   []any // Each is a fold.Message, or a layer as JSON.
	originals map[string]fold.Block
	seen      map[string]int
}

func TestAnyConversationUnderAnyPolicyStaysValidAndRecallable(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, 1)), originals: map[string]fold.Block{}, seen: seen}
			w.model.signed = map[string]signature{}
			policies := append(fold.Policies(), conductor(everything), conductor(w.hostile))
			w.policy = policies[int(seed)%len(policies)]
			w.window = []int{40, 2000, 6000, 12000, 30000}[int(seed)/len(policies)%5]
			w.engine = fold.New(w.policy)
			w.user()
			for range 40 {
				w.step(seed >= 30)
			}
			w.restart()
			for _, block := range w.engine.Report().Folded {
				if original, ok := w.originals[block.ID]; ok {
					require.Equal(t, original.Text, recallAll(t, w.engine, block.Code))
				}
			}
			seen["signature"] += w.model.checked
		})
	}
	for _, event := range []string{"policy", "window_full", "too_long", "prefix_changed", "unfold", "compaction", "signature"} {
		require.Positive(t, seen[event], "the runs never reached %s", event)
	}
}

func (w *world) hostile(view fold.View) []fold.Command {
	ids := []string{"", "m1", "nonsense/0"}
	for range 20 {
		block := &view.Blocks[w.IntN(len(view.Blocks))]
		ids = append(ids, block.ID, block.ID)
		*block = fold.ViewBlock{ID: view.Blocks[0].ID, Kind: fold.ToolResult, Tokens: -1}
	}
	if w.IntN(4) == 0 {
		panic("on purpose")
	}
	return []fold.Command{{IDs: ids}, {}, {IDs: ids}}
}

func (w *world) text(most int) string {
	pieces := []string{"plain words go here ", "\n", "src/pkg/file7.go ", "Error: it broke\n", "é世界🙂", "\x00", "\xff\xc3", `"\`, "{#1 FOLDED}"}
	out := "x"
	for size := w.IntN(1 + w.IntN(most)); len(out) < size; {
		out += strings.Repeat(pieces[w.IntN(len(pieces))], 1+w.IntN(1+size/40)) + fmt.Sprint(" name_", w.IntN(50), " ")
	}
	return out
}

func (w *world) say(role fold.Role, blocks ...fold.Block) {
	message := fold.Message{ID: "m" + strconv.Itoa(len(w.journal)), Role: role, Blocks: blocks}
	for i, block := range blocks {
		w.originals[message.ID+"/"+strconv.Itoa(i)] = block
	}
	w.journal = append(w.journal, message)
	require.NoError(w, w.engine.Append(message))
}

func (w *world) user() { w.say(fold.User, fold.Block{Kind: fold.UserText, Text: w.text(200)}) }

func (w *world) apply(layer *fold.Layer) {
	if layer == nil {
		return
	}
	w.journal = append(w.journal, encode(layer))
	require.NoError(w, w.engine.Apply(layer))
	if w.seen[string(layer.Reason)]++; layer.Compaction != nil {
		w.seen["compaction"]++
	}
}

// restart rebuilds the engine from the journal, with the layers in their places or all at the end.
func (w *world) restart() {
	fresh := fold.New(w.policy)
	var layers []*fold.Layer
	flush := func() {
		for _, layer := range layers {
			require.NoError(w, fresh.Apply(layer))
		}
		layers = nil
	}
	inPlace := w.IntN(2) == 0
	for _, entry := range w.journal {
		if message, ok := entry.(fold.Message); ok {
			require.NoError(w, fresh.Append(message))
			continue
		}
		layers = append(layers, &fold.Layer{})
		require.NoError(w, json.Unmarshal([]byte(entry.(string)), layers[len(layers)-1]))
		if inPlace {
			flush()
		}
	}
	flush()
	require.Equal(w, w.engine.Request(), fresh.Request())
	w.engine = fresh
}

func (w *world) step(bound bool) {
	conditions := fold.Conditions{
		Window: w.window, Idle: time.Duration(w.IntN(6)/5) * time.Hour, TooLong: w.IntN(25) == 0, PrefixChanged: w.IntN(25) == 0,
	}
	if conditions.PrefixChanged {
		w.model.system += "!"
	}
	before := w.engine.Report()
	layer := w.engine.Pass(conditions)
	w.apply(layer)
	if layer != nil && layer.Reason == fold.ByPolicy {
		w.checkRespected(before, layer)
	}
	if w.IntN(10) == 0 {
		w.restart()
	}
	request := w.engine.Request()
	prefix, previous := w.model.accept(w.T, request)
	size := w.checkContent(request)
	if id := w.policy.ID(); w.window >= 6000 && (id == "default" || id == "test") {
		require.LessOrEqual(w, size, w.window)
	}

	var reply []fold.Block
	if w.IntN(2) == 0 {
		thinking := fold.Block{Kind: fold.Thinking, Text: w.text(800), State: fmt.Sprint("signature ", len(w.journal)), Bound: bound}
		w.model.signed[thinking.State] = signature{thinking.Text, prefix, previous}
		reply = append(reply, thinking)
	}
	if w.IntN(2) == 0 {
		reply = append(reply, fold.Block{Kind: fold.Text, Text: w.text(1500)})
	}
	calls := w.IntN(4)
	for i := range calls {
		arguments := fmt.Sprintf(`{"n":9007199254740993, "edits":[{"text":%s},null],"path":%s}`, encode(w.text(3000)), encode(w.text(60)))
		reply = append(reply, fold.Block{Kind: fold.ToolCall, CallID: strconv.Itoa(i), Tool: "edit", Text: arguments})
	}
	w.say(fold.Assistant, reply...)
	if folded := w.engine.Report().Folded; len(folded) > 0 && w.IntN(4) == 0 {
		// Thinking and compacted blocks are refused, and then there is no layer.
		_, layer, _ := w.engine.Unfold(fmt.Sprintf(`{"codes":[%q]}`, folded[len(folded)-1-w.IntN(min(len(folded), 9))].Code))
		w.apply(layer)
	}
	for _, i := range w.Perm(calls) {
		if w.IntN(12) == 0 { // A cancel or a crash.
			calls = 0
			break
		}
		size := []int{100, 3000, 3000, 3000, 3000, 40000}[w.IntN(6)]
		w.say(fold.Tool, fold.Block{Kind: fold.ToolResult, CallID: strconv.Itoa(i), Text: w.text(size), Failed: w.IntN(5) == 0})
	}
	if calls == 0 && w.IntN(5) > 0 || w.IntN(10) == 0 {
		w.user()
	}
}

func (w *world) checkRespected(before fold.Report, layer *fold.Layer) {
	var lastReply int
	for i, entry := range w.journal {
		if message, ok := entry.(fold.Message); ok && message.Role == fold.Assistant && len(message.Blocks) > 0 {
			lastReply = i
		}
	}
	for _, digest := range layer.Digests {
		require.False(w, slices.ContainsFunc(before.Folded, func(b fold.FoldedBlock) bool { return b.ID == digest.ID }), "held or frozen")
		var message int
		_, err := fmt.Sscanf(digest.ID, "m%d/", &message)
		require.NoError(w, err)
		require.True(w, message < lastReply || w.originals[digest.ID].Bound, "%s is in or after the last reply", digest.ID)
	}
}

// checkContent holds each block against its original, and returns the size of the request.
func (w *world) checkContent(request []fold.Message) (size int) {
	report := w.engine.Report()
	listed := map[string]bool{}
	for _, block := range report.Folded {
		listed[block.ID] = block.State != fold.Held
	}
	sent := map[fold.Block]bool{}
	for _, message := range request {
		for i, block := range message.Blocks {
			size += block.Tokens()
			if original, ok := w.originals[message.ID+"/"+strconv.Itoa(i)]; ok && message.Role == fold.User {
				require.Equal(w, original, block)
			}
			if block.Kind == fold.ToolCall {
				require.Regexp(w, `^\{"n":9007199254740993, "edits":\[\{"text":"`, block.Text)
				require.Contains(w, block.Text, `"},null],"path":"`)
			}
			if block.Kind == fold.ToolResult {
				block.Tool = ""
			}
			sent[block] = true
		}
	}
	for id, original := range w.originals {
		require.True(w, sent[original] || listed[id], "%s is neither sent nor recallable", id)
	}
	require.InDelta(w, report.LiveTokens, size, 80, "only results for interrupted calls may be uncounted")
	return size
}
