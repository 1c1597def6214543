package fold

import "fmt"

// leastSaving keeps layers, each of which is a journal entry and an audit event, from being made for trifles.
const leastSaving = 1000

// Default returns the policy that minimises money. A fold makes every later call cheaper, but the provider must cache
// the request anew from the first changed block, so it folds in batches of the size that makes the sum least. When
// the cache is cold the rewrite is due anyway, and it folds at once.
func Default() Policy { return &thrift{} }

type thrift struct{ host Host }

func (*thrift) ID() string         { return "default" }
func (*thrift) Label() string      { return "Fold when it pays" }
func (t *thrift) Attach(host Host) { t.host = host }

func (t *thrift) Conduct(view View) []Command {
	blocks := view.Blocks[view.Settled:]
	for len(blocks) > 0 && blocks[0].Saving() == 0 {
		blocks = blocks[1:]
	}
	var saving, foldable, cached int
	for i := range blocks {
		b := &blocks[i]
		if s := b.Saving(); s > 0 {
			saving += s
			foldable++
		}
		// The provider has cached all that came before the last reply.
		if last := view.Replies - 1; b.Replies < last || b.Replies == last && b.Kind.role() != Assistant {
			cached += b.Size() - b.Saving()
		}
	}
	cache := view.Cache.orUsual()
	rewrite := (cache.Write - cache.Read) * float64(cached)
	var why string
	switch {
	case saving < min(leastSaving, view.Budget/20) || saving == 0:
	case view.overBudget():
		why = "the request is over its budget"
	case view.cold():
		why = "the cache has gone cold"
	case view.ReportedTokens > 0 && !view.CacheSeen && view.Replies > 2:
		why = "the provider reports no cache to lose"
	case pays(view, saving, cache.Read, rewrite):
		why = "that is cheaper than reading them again"
	}
	if t.host != nil {
		text := fmt.Sprintf("%d tokens can be folded, which does not pay yet", saving)
		if why != "" {
			text = fmt.Sprintf("folding %d tokens: %s", saving, why)
		}
		t.host.SetStatus(text, map[string]any{"foldableTokens": saving, "rewriteTokens": cached})
	}
	if why == "" {
		return nil
	}
	ids := make([]string, 0, foldable)
	for i := range blocks {
		if blocks[i].Saving() > 0 {
			ids = append(ids, blocks[i].ID)
		}
	}
	return []Command{{ids}}
}

// pays reports whether saving tokens on each call to come is worth a rewrite now. Both prices are in the cache's unit.
func pays(view View, saving int, read, rewrite float64) bool {
	calls := float64(max(1, view.Replies))
	gain := read * float64(saving)
	// Foldable text arrives at a rate, costs reads while it waits, and is cleared at a fixed price. As with any stock,
	// the total is least when a batch is the root of 2 × price × rate ÷ the cost of holding one unit.
	rate := float64(view.SavedTokens+saving) / calls
	ripe := gain*float64(saving) >= 2*rewrite*rate
	// That supposes that the conversation goes on, so it must earn the rewrite back in half the calls it has had.
	return ripe && gain*calls/2 >= rewrite
}
