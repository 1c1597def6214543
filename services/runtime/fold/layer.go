package fold

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// Reason says why a layer was made.
type Reason string

// The reasons.
const (
	ByPolicy      Reason = "policy"
	WindowFull    Reason = "window_full"
	TooLong       Reason = "too_long"
	PrefixChanged Reason = "prefix_changed"
	Unfolded      Reason = "unfold"
)

// Layer is one change to what the model is sent. It holds every byte that it puts in the request, so applying it
// runs no policy and makes no digest. Journal it before you apply it.
type Layer struct {
	// Number counts a conversation's layers from 1.
	Number     int         `json:"number"`
	Reason     Reason      `json:"reason"`
	Digests    []Digest    `json:"digests,omitempty"`
	Unfold     []string    `json:"unfold,omitempty"`
	Compaction *Compaction `json:"compaction,omitempty"`
	// DroppedChars left the request, and RetainedChars stand in for them.
	DroppedChars  int `json:"droppedChars"`
	RetainedChars int `json:"retainedChars"`
}

// Digest is what stands in for a block. Thinking with an empty digest is left out.
type Digest struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// Compaction replaces the start of a conversation with its users' messages and a summary.
type Compaction struct {
	// Before is the id of the first message that stays, which is never a Tool message.
	Before string `json:"before"`
	// Keep holds the ids of the earlier User messages that stay too.
	Keep    []string `json:"keep,omitempty"`
	Summary string   `json:"summary"`
}

// Apply makes a layer part of the request, or refuses it and changes nothing. Layers go in order, each at any time
// after the messages that it names. In its place among them, it also lets Pass use the provider's count exactly.
func (e *Engine) Apply(layer *Layer) error {
	if err := e.admit(layer); err != nil {
		return fmt.Errorf("layer %d: %w", layer.Number, err)
	}
	e.layers++
	for _, digest := range layer.Digests {
		e.change(digest.ID, func(b *entry) {
			b.frozen = true
			b.offer(digest.Text)
		})
	}
	for _, id := range layer.Unfold {
		e.change(id, func(b *entry) { b.frozen, b.held = false, true })
	}
	if layer.Compaction != nil {
		e.compact(layer.Compaction)
	}
	return nil
}

func (b *entry) offer(digest string) {
	b.digest, b.digestChars, b.folded = digest, chars(digest), 0
	if digest != "" {
		b.folded = Tokens(digest)
	}
}

func (e *Engine) change(id string, edit func(*entry)) {
	i := e.blockAt[id]
	b := &e.blocks[i]
	e.live -= b.size()
	edit(b)
	e.live += b.size()
	e.request[len(e.request)-len(e.messages)+b.message] = e.render(b.message)
	e.settled = min(e.settled, i)
}

func (e *Engine) admit(layer *Layer) error {
	if layer.Number != e.layers+1 {
		return fmt.Errorf("number: the next layer is %d", e.layers+1)
	}
	for _, digest := range layer.Digests {
		i, ok := e.blockAt[digest.ID]
		if !ok {
			return fmt.Errorf("digests: there is no block %q", digest.ID)
		}
		b := &e.blocks[i]
		if b.Kind == UserText || b.frozen || b.compacted {
			return fmt.Errorf("digests: block %q cannot be folded", digest.ID)
		}
		if b.Kind == ToolCall && !json.Valid([]byte(digest.Text)) || digest.Text == "" && (b.Kind != Thinking || b.alone) {
			return fmt.Errorf("digests: the text cannot stand in for block %q", digest.ID)
		}
	}
	for _, id := range layer.Unfold {
		if i, ok := e.blockAt[id]; !ok || !e.blocks[i].restorable() {
			return fmt.Errorf("unfold: block %q cannot be unfolded", id)
		}
	}
	if layer.Compaction == nil {
		return nil
	}
	cut, ok := e.messageAt[layer.Compaction.Before]
	if !ok || cut < e.cut || e.messages[cut].role == Tool {
		return fmt.Errorf("compaction.before: the request cannot start at %q", layer.Compaction.Before)
	}
	for _, id := range layer.Compaction.Keep {
		if m, ok := e.messageAt[id]; !ok || m >= cut || e.messages[m].role != User {
			return fmt.Errorf("compaction.keep: %q is not an earlier user message", id)
		}
	}
	if layer.Compaction.Summary == "" {
		return errors.New("compaction.summary is empty")
	}
	return nil
}

func (b *entry) restorable() bool { return b.frozen && !b.compacted && b.Kind != Thinking }

func (e *Engine) compact(c *Compaction) {
	cut := e.messageAt[c.Before]
	rest := e.request[len(e.request)-len(e.messages)+cut:]
	for i := range e.messages[cut].from {
		e.blocks[i].compacted = true
	}
	var head []Message
	for _, id := range c.Keep {
		m := e.messageAt[id]
		for i := e.messages[m].from; i < e.messages[m].to; i++ {
			e.blocks[i].compacted = false
		}
		head = append(head, e.render(m))
	}
	summary := Message{ID: "compaction/" + strconv.Itoa(e.layers), Role: User, Blocks: []Block{{Kind: UserText, Text: c.Summary}}}
	e.request, e.cut, e.summary = slices.Concat(head, []Message{summary}, rest), cut, c.Summary
	e.live = Tokens(c.Summary)
	for i := range e.blocks {
		e.live += e.blocks[i].size()
	}
	// Digests to come must not count on names that only the removed ones showed.
	e.settled, e.digested, e.digester = 0, 0, digester{}
}

// draft is a layer in the making.
type draft struct {
	*Engine
	layer Layer
	from  int   // No block before this one can be in the layer.
	place []int // For each block from there on, 1 more than its place in layer.Digests.
	first int   // The first block that changes.
	after int   // Estimated tokens once the layer is applied.
}

func (e *Engine) draft(reason Reason, from int) *draft {
	return &draft{
		Engine: e, layer: Layer{Number: e.layers + 1, Reason: reason},
		from: from, place: make([]int, len(e.blocks)-from), first: len(e.blocks), after: e.live,
	}
}

func (d *draft) has(i int) bool { return i >= d.from && d.place[i-d.from] > 0 }

// fold puts a block in the layer. Its content is passed apart, so that a clipped copy can stand in.
func (d *draft) fold(i int, b *entry) {
	d.layer.Digests = append(d.layer.Digests, Digest{b.id, b.digest})
	d.place[i-d.from] = len(d.layer.Digests)
	d.first = min(d.first, i)
	d.after -= b.tokens - b.folded
	d.layer.DroppedChars += b.chars
	d.layer.RetainedChars += b.digestChars
}

// dropStaleThinking drops the bound thinking after the first change. That is always a run to the end: a gap in the
// chain of thinking blocks would be refused as well.
func (d *draft) dropStaleThinking() {
	from, _ := slices.BinarySearch(d.bound, d.first)
	for _, i := range d.bound[from:] {
		if b := &d.blocks[i]; !b.frozen && !b.compacted && !d.has(i) {
			dropped := *b
			dropped.offer(thinkingDigest(b, i))
			d.fold(i, &dropped)
		}
	}
}

// finish returns the layer, or nil if it changes nothing.
func (d *draft) finish() *Layer {
	d.dropStaleThinking()
	if len(d.layer.Digests)+len(d.layer.Unfold) == 0 && d.layer.Compaction == nil {
		return nil
	}
	layer := d.layer
	return &layer
}
