package fold

import "fmt"

// leastSaving keeps layers, each of which is a journal entry and an audit event, from being made for trifles.
const leastSaving = 1000

// Default returns the policy that minimises money. A fold makes every later call cheaper, but the provider must cache
// the request anew from the first changed block. Nobody knows how many calls are to come, so it rents until the rent
// equals the price: it folds once the cache reads paid for foldable text add up to the cost of that rewrite. When the
// cache is cold the rewrite is due anyway, and it folds at once.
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
		if b.Replies < view.Replies-1 {
			cached += b.Size() - b.Saving()
		}
	}
	cache := view.Cache.orUsual()
	rent, rewrite := cache.Read*float64(reread(blocks, view.Replies)), (cache.Write-cache.Read)*float64(cached)
	var why string
	switch {
	case saving < min(leastSaving, view.Budget/20) || saving == 0:
	case view.overBudget():
		why = "the request is over its budget"
	case view.cold():
		why = "the cache has gone cold"
	case view.ReportedTokens > 0 && !view.CacheSeen && view.Replies > 2:
		why = "the provider reports no cache to lose"
	case rent >= rewrite:
		why = "keeping them has cost as much as a rewrite"
	}
	if t.host != nil {
		text := fmt.Sprintf("%d tokens can be folded, which does not pay yet", saving)
		if why != "" {
			text = fmt.Sprintf("folding %d tokens: %s", saving, why)
		}
		t.host.SetStatus(text, map[string]any{"foldableTokens": saving, "rent": rent, "rewrite": rewrite})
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

// reread sums the foldable tokens over the calls, this one too, since each left the protected tail. It works that
// out from the sizes, so the policy needs no memory and decides the same after a restart.
func reread(blocks []ViewBlock, replies int) int {
	tail := 0
	for i := len(blocks) - 1; i >= 0 && blocks[i].Protected; i-- {
		tail += blocks[i].Size()
	}
	total, last, between := 0, 0, 0 // between is the size of blocks[i+1 : last+1].
	for i := range blocks {
		if last >= i && i > 0 {
			between -= blocks[i].Size()
		}
		for last = max(last, i); between < tail && last+1 < len(blocks); last++ {
			between += blocks[last+1].Size()
		}
		total += blocks[i].Saving() * max(1, replies-blocks[last].Replies)
	}
	return total
}
