package modeltest

import (
	"crypto/rand"
	"slices"
)

// reply is a script's items, with those that direct the server taken out.
type reply struct {
	items   []Item
	failure *failure
	// truncated and filtered are abnormal finishes, and broken is a stream that ends early.
	truncated, filtered, broken bool
}

type failure struct {
	status              int
	message, retryAfter string
}

func replyOf(items []Item) (r reply) {
	for _, item := range items {
		if item.direct != nil {
			item.direct(&r)
		} else {
			r.items = append(r.items, item)
		}
	}
	return r
}

// finish chooses among an API's words for why a reply ended.
func (r reply) finish(done, called, truncated, filtered string) string {
	switch {
	case r.truncated:
		return truncated
	case r.filtered:
		return filtered
	case slices.ContainsFunc(r.items, Item.IsCall):
		return called
	}
	return done
}

// Think is reasoning, which the server signs and checks when it comes back.
func Think(text string) Item {
	return Item{Type: "reasoning", ID: "rs_" + rand.Text(), Content: mustJSON(text)}
}

// Fail makes the server answer with an error. retryAfter, unless it is empty, is sent as Retry-After.
func Fail(status int, message, retryAfter string) Item {
	return Item{direct: func(r *reply) { r.failure = &failure{status, message, retryAfter} }}
}

// Truncated makes the reply end at the limit on output tokens.
func Truncated() Item { return Item{direct: func(r *reply) { r.truncated = true }} }

// Filtered makes the reply end in the provider's refusal.
func Filtered() Item { return Item{direct: func(r *reply) { r.filtered = true }} }

// Broken makes the stream end after the reply's content and before its last event.
func Broken() Item { return Item{direct: func(r *reply) { r.broken = true }} }
