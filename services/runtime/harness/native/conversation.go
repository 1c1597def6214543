package native

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/harness"
)

const basePrompt = `You are an agent that works in the background, in a sandbox. Relative paths start from its workspace.
People decide which of your tool calls may run, and a call may wait long for them. If one is rejected or refused, do not
try for the same effect another way: follow the person's note, or say what you need. Your calls run in the order that you
make them. A reply with no call ends your turn, so to get an answer use ask_user, if you have it.`

// conversation is one Run's dealings with a real model.
type conversation struct {
	*loop
	*transcript
	turn    harness.Turn
	history harness.History
	key     string
	// head is the request without its messages. prefix names it, and overhead is its size in tokens.
	head     Request
	prefix   string
	overhead int
}

// converse returns a conversation, which must be closed, and the tools with its own added.
func (l *loop) converse(turn harness.Turn, tools toolbox) (*conversation, toolbox, error) {
	history, ok := turn.(harness.History)
	if !ok {
		return nil, nil, errors.New("the native harness needs a turn with a history")
	}
	policy, err := fold.Named(l.FoldPolicy)
	if err != nil {
		return nil, nil, err
	}
	c := &conversation{loop: l, turn: turn, history: history, key: turn.Info().Conversation + "/" + policy.ID()}
	if c.transcript = l.Transcripts.take(c.key); c.transcript == nil {
		c.transcript = newTranscript(policy)
	}
	tools = tools.withFolding(c.foldTools())
	c.head = Request{Model: l.ModelName, System: strings.TrimSpace(basePrompt + "\n\n" + l.Instructions), encoded: &c.encoded}
	for _, tool := range tools {
		c.head.Tools = append(c.head.Tools, ToolSpec{alias(tool.Name), tool.Description, tool.Schema})
	}
	head := exactjson.Encode([]any{l.Provider, l.Plan.Harness.Model.BaseURL, c.head.Model, c.head.System, c.head.Tools})
	hash := sha256.Sum256(head)
	c.prefix, c.overhead = fmt.Sprintf("%x", hash[:8]), fold.Tokens(string(head))
	c.head.CacheKey = c.prefix + "-" + turn.Info().Conversation
	if c.encodedFor != c.prefix {
		c.encoded, c.encodedFor = nil, c.prefix
	}
	return c, tools, nil
}

func (c *conversation) close() {
	if c.key != "" {
		c.Transcripts.put(c.key, c.transcript)
	}
}

func (c *conversation) catchUp(ctx context.Context) error {
	return c.history.Replay(ctx, c.position, func(entry *runtimev1.Entry) error {
		err := c.read(entry)
		if err != nil {
			c.key = "" // Half an entry has been read, so the transcript is not kept.
		}
		return err
	})
}

// next gets the model's next message, and readies the journal to record it.
func (c *conversation) next(ctx context.Context) (Reply, error) {
	if err := c.catchUp(ctx); err != nil {
		return Reply{}, err
	}
	conditions := fold.Conditions{
		Window: c.Window, Overhead: c.overhead, Cache: c.cache(), Reported: c.last.Input, CacheSeen: c.cacheSeen,
		PrefixChanged: c.last.Prefix != "" && c.last.Prefix != c.prefix,
	}
	if !c.repliedAt.IsZero() {
		conditions.Idle = time.Since(c.repliedAt)
	}
	if err := c.record(ctx, c.Pass(conditions)); err != nil {
		return Reply{}, err
	}
	reply, err := c.persist(ctx, conditions)
	if err != nil {
		return reply, err
	}
	// Thinking that leads to nothing is not kept: providers refuse it when it comes back.
	for n := len(reply.Blocks); n > 0 && saysNothing(reply.Blocks[n-1]); n-- {
		reply.Blocks = reply.Blocks[:n-1]
	}
	if len(reply.Blocks) == 0 && reply.Abnormal != "" {
		return reply, fmt.Errorf("the model stopped without a reply: %s", reply.Abnormal)
	}
	c.history.Memo(memoOf(reply, c.prefix))
	return reply, nil
}

// cache has the prices of the turn's model, if they say what its cache saves, and otherwise its provider's usual ones.
func (l *loop) cache() fold.Cache {
	cache := l.Cache
	price, _ := l.Plan.Harness.Model.PriceOf(l.ModelName)
	if input := price.Input.Decimal(); price.CacheRead.Decimal().LessThan(input) {
		cache.Read, cache.Write = price.CacheRead.Decimal().Div(input).InexactFloat64(), price.CacheWrite.Decimal().Div(input).InexactFloat64()
	}
	return cache
}

func saysNothing(block fold.Block) bool {
	return block.Kind == fold.Thinking || block.Kind == fold.Text && strings.TrimSpace(block.Text) == ""
}

// persist calls the model again after a reply that broke off, and once after each refusal that a fold can mend.
func (c *conversation) persist(ctx context.Context, conditions fold.Conditions) (Reply, error) {
	const mostBreaks = 3
	shortened, dropped, breaks := false, false, 0
	for {
		request := c.head
		request.Messages = c.Request()
		reply, err := c.callModel(ctx, c.turn, 0, request)
		switch {
		case errors.Is(err, ErrInterrupted) && breaks < mostBreaks:
			if pause.For(ctx, 250*time.Millisecond<<(2*breaks)) != nil {
				return reply, err
			}
			breaks++
			continue
		case errors.Is(err, ErrTooLong) && !shortened:
			shortened, conditions.TooLong = true, true
		case errors.Is(err, ErrStaleThinking) && !dropped:
			dropped, conditions.TooLong, conditions.PrefixChanged = true, false, true
		default:
			return reply, err
		}
		layer := c.Pass(conditions)
		if layer == nil {
			return reply, err
		}
		if err := c.record(ctx, layer); err != nil {
			return reply, err
		}
	}
}

// record journals a layer, if there is one. It takes effect when it is read back, as it does after a restart.
func (c *conversation) record(ctx context.Context, layer *fold.Layer) error {
	if layer == nil {
		return nil
	}
	folded := &runtimev1.ContextFolded{LayerJson: string(exactjson.Encode(layer))}
	if layer.Reason != fold.Unfolded {
		folded.Compaction = &runtimev1.Compaction{
			Cause: string(layer.Reason), DroppedChars: int64(layer.DroppedChars), RetainedChars: int64(layer.RetainedChars),
		}
	}
	if err := c.history.Fold(ctx, folded); err != nil {
		return err
	}
	return c.catchUp(ctx)
}

func (c *conversation) foldTools() (tools []harness.Tool) {
	for _, spec := range fold.Tools() {
		tools = append(tools, harness.Tool{
			Name: spec.Name, Description: spec.Description, Schema: json.RawMessage(spec.Schema), Run: c.giveBack,
			Describe: func(_ context.Context, _ harness.Turn, call *harness.Call) {
				call.Prompt, call.ReadOnly = "Read folded parts of the conversation", true
			},
		})
	}
	return tools
}

// giveBack runs recall and unfold.
func (c *conversation) giveBack(ctx context.Context, _ harness.Turn, step harness.Step) (harness.Result, error) {
	if err := c.catchUp(ctx); err != nil {
		return harness.Result{}, err
	}
	if step.Tool == fold.RecallTool {
		result := resultOf(c.Recall(string(step.Input)))
		result.Confidential = true // It may quote what the audit log leaves out, such as a prompt or a memory.
		return result, nil
	}
	text, layer, err := c.Unfold(string(step.Input))
	return resultOf(text, err), c.record(ctx, layer)
}
