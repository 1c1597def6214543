package fold

import (
	"fmt"
	"slices"
	"strconv"
)

// Engine holds one conversation and what is folded in it. It is not safe for concurrent use.
type Engine struct {
	policy Policy
	status Status

	messages  []span
	blocks    []entry
	blockAt   map[string]int
	messageAt map[string]int
	bound     []int   // The places of all bound thinking.
	waiting   []Block // Calls of the last reply that have no result yet.
	replies   int
	reply     int // The first block of the last reply.
	unseen    int // The first block after the last reply.

	// request is what a compaction left of messages[:cut], and then one message for each of messages[cut:].
	request []Message
	cut     int
	summary string
	layers  int

	whole, live int // Estimated tokens with nothing folded, and as things stand.
	sent        int // What live was in the request that got the last reply.

	// The rest is a cache for Pass. The engine never reads shown, so a policy that writes to it fools only itself.
	shown    []ViewBlock
	settled  int // No block before this one can still be folded.
	digested int
	digester digester
}

// span is a message, as a range of Engine.blocks.
type span struct {
	id       string
	role     Role
	from, to int
}

type entry struct {
	Block
	id      string
	message int
	replies int // How many replies came before its message.
	chars   int
	tokens  int
	alone   bool // Thinking in a message that holds nothing else.

	frozen, held, compacted bool
	digest                  string // What stands in for the block: journaled if frozen, else on offer.
	digestChars             int
	folded                  int // Tokens of the digest, or of the block if folding would not shrink it.
}

// size is what the block costs in the request now.
func (b *entry) size() int {
	switch {
	case b.compacted:
		return 0
	case b.frozen:
		return b.folded
	}
	return b.tokens
}

func (b *entry) open() bool { return !b.frozen && !b.held && !b.compacted && b.folded < b.tokens }

// New returns the engine of an empty conversation. A nil policy means Default.
func New(policy Policy) *Engine {
	if policy == nil {
		policy = Default()
	}
	e := &Engine{policy: policy, blockAt: map[string]int{}, messageAt: map[string]int{}}
	if attacher, ok := policy.(Attacher); ok {
		e.guarded(func() { attacher.Attach(&e.status) })
	}
	return e
}

// Append adds the next message, or refuses it and changes nothing. Blank text is left out. Calls that still have no
// result when a User or Assistant message comes get one that says so, and a later result for them is refused.
func (e *Engine) Append(message Message) error {
	waiting, err := message.check(e.waiting)
	if err != nil {
		return fmt.Errorf("message %q: %w", message.ID, err)
	}
	if !slices.ContainsFunc(message.Blocks, func(b Block) bool { return !b.blank() }) {
		return nil
	}
	if _, used := e.messageAt[message.ID]; used {
		return fmt.Errorf("message %q: id is already in use", message.ID)
	}
	if message.Role != Tool && len(e.waiting) > 0 {
		e.add(e.unanswered())
	}
	e.add(message)
	e.waiting = waiting
	return nil
}

func (e *Engine) add(message Message) {
	from, before := len(e.blocks), e.live
	alone := !slices.ContainsFunc(message.Blocks, func(b Block) bool { return b.Kind != Thinking && !b.blank() })
	e.messageAt[message.ID] = len(e.messages)
	for i, block := range message.Blocks {
		if block.blank() {
			continue
		}
		if block.Kind == ToolResult {
			block.Tool = e.waiting[slices.IndexFunc(e.waiting, func(call Block) bool { return call.CallID == block.CallID })].Tool
		}
		if block.Kind == Thinking && block.Bound {
			e.bound = append(e.bound, len(e.blocks))
		}
		id, tokens := message.ID+"/"+strconv.Itoa(i), block.Tokens()
		e.blockAt[id] = len(e.blocks)
		e.blocks = append(e.blocks, entry{
			Block: block, id: id, message: len(e.messages), replies: e.replies,
			chars: chars(block.Text), tokens: tokens, folded: tokens, alone: alone,
		})
		e.whole += tokens
		e.live += tokens
	}
	e.messages = append(e.messages, span{message.ID, message.Role, from, len(e.blocks)})
	e.request = append(e.request, e.render(len(e.messages)-1))
	if message.Role == Assistant {
		e.replies++
		e.reply, e.unseen, e.sent = from, len(e.blocks), before
	}
}

func (e *Engine) unanswered() Message {
	message := Message{ID: e.blocks[e.reply].id + "/unanswered", Role: Tool}
	for _, call := range e.waiting {
		message.Blocks = append(message.Blocks, Block{
			Kind: ToolResult, CallID: call.CallID, Tool: call.Tool, Failed: true,
			Text: "This call was interrupted, and has no result. It may or may not have run.",
		})
	}
	return message
}

func (e *Engine) render(index int) Message {
	at := e.messages[index]
	message := Message{ID: at.id, Role: at.role, Blocks: make([]Block, 0, at.to-at.from)}
	for i := at.from; i < at.to; i++ {
		b := &e.blocks[i]
		block := b.Block
		switch {
		case !b.frozen:
		case b.Kind != Thinking:
			block.Text = b.digest
		case b.digest == "":
			continue
		default:
			block = Block{Kind: Text, Text: b.digest}
		}
		message.Blocks = append(message.Blocks, block)
	}
	return message
}

// Request returns the messages to send. Every call is followed by its result, and no message is empty; neighbours
// may have the same role. The slice is the engine's own: do not change it, or keep it past an Append or Apply.
func (e *Engine) Request() []Message {
	request := slices.Clip(e.request)
	if len(e.waiting) > 0 {
		return append(request, e.unanswered())
	}
	return request
}
