package fold

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	usualWindow = 200_000
	mostBudget  = 200_000
	mostTail    = 20_000

	// Shares of the window, in percent. Past fullShare the engine makes the request fit in budgetShare.
	budgetShare = 75
	fullShare   = 85
)

// Conditions is what the harness knows before a model call. Every field may be left out.
type Conditions struct {
	// Window is the model's context window in tokens, and 200,000 if it is unknown.
	Window int
	// Overhead is the estimated size of the system prompt and the tools: see Tokens.
	Overhead int
	// Cache defaults to UsualCache.
	Cache Cache
	// Idle is the time since the last model call.
	Idle time.Duration
	// Reported is the provider's count of all input tokens, cached or not, in the request that got the last reply.
	Reported int
	// CacheSeen says that the provider has reported a cache read in this conversation.
	CacheSeen bool
	// TooLong says that the provider has just refused the request for its length. The pass then aims to halve it,
	// whatever the policy. If it returns nil, a retry is of no use.
	TooLong bool
	// PrefixChanged says that the system prompt, the tools or the model differ from the last call's, or that the
	// provider has refused a signature. All bound thinking is dropped.
	PrefixChanged bool
}

// Pass returns the layer to journal and apply before the next model call, or nil. It does not change the request.
func (e *Engine) Pass(c Conditions) *Layer {
	window := cmp.Or(max(c.Window, 0), usualWindow)
	budget := min(mostBudget, window*budgetShare/100)
	base, isBaseline := e.policy.(baseline)
	tail := e.tail(min(mostTail, budget/2))
	if base.noTail {
		tail = e.tail(0)
	}
	e.digestUpTo(tail, !isBaseline)
	reported, scale := e.anchor(c)
	view := View{
		Blocks: e.show(tail), Budget: budget, ContextWindow: max(c.Window, 0), LiveTokens: e.live + c.Overhead,
		ReportedTokens: reported, ReportedBudget: max(c.Window, 0) * budgetShare / 100,
		Replies: e.replies, SavedTokens: e.whole - e.live, Cache: c.Cache, Idle: c.Idle, CacheSeen: c.CacheSeen,
	}
	for e.settled < tail && !e.blocks[e.settled].open() {
		e.settled++
	}
	view.Settled = e.settled
	size := max(view.LiveTokens, reported)
	room := max(0, e.live-int(float64(size-window*budgetShare/100)/scale))

	switch {
	case c.TooLong:
		return e.squeeze(TooLong, c, tail, min(room, e.live)/2, min(room, e.live*3/4))
	case size > window*fullShare/100 && !isBaseline:
		return e.squeeze(WindowFull, c, tail, room, room)
	}
	var commands []Command
	e.guarded(func() { commands = e.policy.Conduct(view) })
	if c.PrefixChanged {
		d := e.draft(PrefixChanged, 0)
		d.first = 0
		d.take(commands, tail)
		return d.finish()
	}
	if len(commands) == 0 || e.midThought() && !view.overBudget() {
		return nil
	}
	d := e.draft(ByPolicy, e.settled)
	d.take(commands, tail)
	return d.finish()
}

func (d *draft) take(commands []Command, tail int) {
	next := d.from
	for _, command := range commands {
		d.layer.Digests = slices.Grow(d.layer.Digests, min(len(command.IDs), len(d.place)))
		for _, id := range command.IDs {
			// Policies mostly name blocks in order, and a short look ahead is much cheaper than the map.
			i, ok := next, false
			for ; i < min(next+4, tail); i++ {
				if ok = d.blocks[i].id == id; ok {
					break
				}
			}
			if !ok {
				i, ok = d.blockAt[id]
			}
			if ok && i >= d.from && i < tail && d.blocks[i].open() && !d.has(i) {
				d.fold(i, &d.blocks[i])
				next = i + 1
			}
		}
	}
}

func (e *Engine) guarded(call func()) {
	defer func() {
		if cause := recover(); cause != nil {
			e.status = Status{Text: fmt.Sprintf("the policy panicked: %v", cause)}
		}
	}()
	call()
}

// midThought reports that the model is about to get results for calls that it made with bound thinking. A fold now
// would take that thinking away in the middle of the round.
func (e *Engine) midThought() bool {
	if e.replies == 0 || len(e.waiting) == 0 && (e.unseen == len(e.blocks) || e.blocks[e.unseen].Kind != ToolResult) {
		return false
	}
	return slices.ContainsFunc(e.blocks[e.reply:e.unseen], func(b entry) bool { return b.Kind == Thinking && b.Bound && !b.frozen })
}

// tail returns the first protected block. The last reply and all after it are protected at any size; from there the
// tail grows to its target, unless the next block would take it a quarter past.
func (e *Engine) tail(target int) int {
	i, size := len(e.blocks), 0
	for ; i > 0 && !e.blocks[i-1].compacted; i-- {
		next := e.blocks[i-1].size()
		if i <= e.reply && (size >= target || size+next > target*5/4) {
			break
		}
		size += next
	}
	return i
}

// anchor carries the provider's last count forward to the request as it stands. scale is its tokens to one of ours.
func (e *Engine) anchor(c Conditions) (reported int, scale float64) {
	if c.Reported <= 0 || e.replies == 0 {
		return 0, 1
	}
	scale = min(max(float64(c.Reported)/float64(max(1, e.sent+c.Overhead)), 1), charsPerToken)
	return max(1, c.Reported+int(scale*float64(e.live-e.sent))), scale
}

func (e *Engine) show(tail int) []ViewBlock {
	from := min(e.settled, len(e.shown), tail)
	e.shown = slices.Grow(e.shown, len(e.blocks)-len(e.shown))[:len(e.blocks)]
	for i := from; i < len(e.blocks); i++ {
		b, v := &e.blocks[i], &e.shown[i]
		v.ID, v.Kind, v.Tokens, v.FoldedTokens, v.Replies = b.id, b.Kind, b.tokens, b.folded, b.replies
		v.Held, v.Frozen, v.Protected = b.held || i >= e.unseen && b.Kind == ToolResult, b.hidden(), i >= tail
		if b.compacted {
			v.FoldedTokens = 0
		}
	}
	e.settled = min(e.settled, tail)
	return slices.Clip(e.shown)
}
