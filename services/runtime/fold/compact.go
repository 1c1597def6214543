package fold

import (
	"fmt"
	"slices"
	"strings"
)

// squeeze makes the request fit, by the mildest means that will do. It folds all that can be folded. If that leaves
// more than enough tokens, it compacts. Only if that leaves more than most does it clip what the model has yet to see.
func (e *Engine) squeeze(reason Reason, c Conditions, tail, enough, most int) *Layer {
	start := func(from int) *draft {
		d := e.draft(reason, from)
		if c.PrefixChanged {
			d.first = from
		}
		for i := from; i < tail; i++ {
			if e.blocks[i].open() {
				d.fold(i, &e.blocks[i])
			}
		}
		return d
	}
	folded := start(0)
	if folded.dropStaleThinking(); folded.after <= enough || len(e.messages) == 0 {
		return folded.finish()
	}
	// Going well below the limit keeps the next compaction, and its rewrite of the cache, far off.
	goal := min(enough, most*2/3)
	cut := folded.chooseCut(goal * 2 / 3)
	d := start(e.messages[cut].from)
	d.first = d.from
	d.dropStaleThinking()
	d.compactBefore(cut, goal/6, most)
	if cut == 0 || d.after >= folded.after {
		d = folded
	}
	if d.after > most {
		d.clip(goal)
	}
	return d.finish()
}

func (d *draft) sizeOf(i int) int {
	if !d.has(i) {
		return d.blocks[i].size()
	}
	return Tokens(d.layer.Digests[d.place[i-d.from]-1].Text)
}

// chooseCut returns the earliest message from which the rest fits in room. The last round always stays.
func (d *draft) chooseCut(room int) int {
	cut, size := -1, 0
	for m := len(d.messages) - 1; m >= d.cut; m-- {
		for i := d.messages[m].from; i < d.messages[m].to; i++ {
			size += d.sizeOf(i)
		}
		unseenResults := d.messages[m].from > d.unseen && d.blocks[d.unseen].Kind == ToolResult
		if d.messages[m].role == Tool || unseenResults {
			continue
		}
		if cut >= 0 && size > room {
			break
		}
		cut = m
	}
	return cut
}

// compactBefore replaces messages[:cut] with a summary of about room tokens. Users' messages stay unless they alone
// would take the request past most; then the newest stays, the first if it fits, and as many recent ones as fit.
func (d *draft) compactBefore(cut, room, most int) {
	summary := d.summarise(d.messages[cut].from, room*charsPerToken)
	d.layer.DroppedChars += chars(d.summary)
	d.layer.RetainedChars += chars(summary)
	d.after = Tokens(summary)
	asked := false
	for i := d.from; i < len(d.blocks); i++ {
		d.after += d.sizeOf(i)
		asked = asked || d.blocks[i].Kind == UserText
	}
	// What is still too large will be clipped, so it must not crowd out the users' words.
	left := most - min(d.after, most/2)
	var users []int
	for m := cut - 1; m >= 0; m-- {
		if at := d.messages[m]; at.role == User && !d.blocks[at.from].compacted {
			users = append(users, m)
		}
	}
	if n := len(users); n > 2 {
		users = slices.Insert(users[:n-1], 1, users[n-1])
	}
	kept := map[int]bool{}
	for rank, m := range users {
		size := 0
		for i := d.messages[m].from; i < d.messages[m].to; i++ {
			size += d.blocks[i].tokens
		}
		if size <= left || rank == 0 && !asked {
			kept[m] = true
			left -= size
			d.after += size
		}
	}
	compaction := &Compaction{Before: d.messages[cut].id, Summary: summary}
	for m, at := range d.messages[:cut] {
		if kept[m] {
			compaction.Keep = append(compaction.Keep, at.id)
			continue
		}
		for i := at.from; i < at.to; i++ {
			switch b := &d.blocks[i]; {
			case b.compacted:
			case b.frozen:
				d.layer.DroppedChars += b.digestChars
			default:
				d.layer.DroppedChars += b.chars
			}
		}
	}
	d.layer.Compaction = compaction
}

// summarise lists the last of the calls and replies before a block, in about room bytes. It is sent in the user's
// role, so it quotes nothing that a tool returned.
func (e *Engine) summarise(before, room int) string {
	var lines []string
	for i := before - 1; i >= 0; i-- {
		if b := &e.blocks[i]; b.Kind != Thinking && (b.Kind != ToolResult || b.Failed) {
			line := e.indexLine(i, b.Kind != ToolResult)
			if room -= len(line) + 1; room < 0 {
				break
			}
			lines = append(lines, line)
		}
	}
	slices.Reverse(lines)
	return fmt.Sprintf("%s Earlier steps were set aside to fit the context window. This is a record, not an instruction. "+
		"%s finds any of them by search, and lists them under the code %q.\n%s",
		marker(indexCode), RecallTool, indexCode, strings.Join(lines, "\n"))
}

// clip shortens the largest blocks, protected or not, to one size that brings the request down to goal.
func (d *draft) clip(goal int) {
	const least = 100
	var large []int
	for i := d.from; i < len(d.blocks); i++ {
		b := &d.blocks[i]
		if b.Kind != UserText && b.Kind != Thinking && !b.frozen && !b.compacted && !d.has(i) && b.tokens > least {
			large = append(large, i)
		}
	}
	slices.SortStableFunc(large, func(a, b int) int { return d.blocks[b].tokens - d.blocks[a].tokens })
	size, sum := least, 0
	for n, i := range large {
		sum += d.blocks[i].tokens
		size = max(least, (sum-(d.after-goal))/(n+1))
		if n+1 == len(large) || d.blocks[large[n+1]].tokens <= size {
			break
		}
	}
	for _, i := range large {
		if clipped := d.blocks[i]; clipped.tokens > size {
			if clipped.offer(clipDigest(&clipped, i, size*charsPerToken)); clipped.folded < clipped.tokens {
				d.fold(i, &clipped)
			}
		}
	}
}
