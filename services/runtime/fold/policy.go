package fold

import (
	"fmt"
	"time"
)

// Policy decides what to fold. The engine owns everything else, and checks each id again, so a faulty policy can
// waste a fold but cannot damage a request.
type Policy interface {
	ID() string
	Label() string
	// Conduct returns the complete set of blocks to fold. It runs once for each model call, and must not change or
	// keep the view. Frozen blocks stay folded whatever it returns.
	Conduct(View) []Command
}

// Attacher is a Policy that wants to show a status.
type Attacher interface {
	Attach(Host)
}

// Host is what the engine offers a policy.
type Host interface {
	// SetStatus shows a person what the policy is doing. An empty text clears it.
	SetStatus(text string, metrics map[string]any)
}

// Status is what a policy last said.
type Status struct {
	Text    string         `json:"text,omitempty"`
	Metrics map[string]any `json:"metrics,omitempty"`
}

// SetStatus implements Host.
func (s *Status) SetStatus(text string, metrics map[string]any) { *s = Status{text, metrics} }

// Command asks for blocks to be replaced by their digests.
type Command struct {
	IDs []string `json:"ids"`
}

// View is the conversation as a policy sees it. All sizes are in tokens.
type View struct {
	// Blocks holds every block, in order. None of the first Settled can be folded, so a policy may skip them.
	Blocks  []ViewBlock `json:"blocks"`
	Settled int         `json:"settled,omitempty"`
	// Budget is the size to stay under. ContextWindow is 0 if it is unknown.
	Budget        int `json:"budget"`
	ContextWindow int `json:"contextWindow,omitempty"`
	// LiveTokens is the estimated size of the request if nothing more is folded.
	LiveTokens int `json:"liveTokens"`
	// ReportedTokens is that size going by the provider's last count, and ReportedBudget the share of the real window
	// to hold it against. Each is 0 if it is unknown.
	ReportedTokens int `json:"reportedTokens,omitempty"`
	ReportedBudget int `json:"reportedBudget,omitempty"`

	// Replies counts the model's replies so far, and SavedTokens is what earlier layers took out.
	Replies     int `json:"replies,omitempty"`
	SavedTokens int `json:"savedTokens,omitempty"`
	// Cache, Idle and CacheSeen are those of Conditions.
	Cache     Cache         `json:"cache,omitzero"`
	Idle      time.Duration `json:"idle,omitempty"`
	CacheSeen bool          `json:"cacheSeen,omitempty"`
}

// ViewBlock is one block as a policy sees it.
type ViewBlock struct {
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Tokens is its full size, and FoldedTokens that of its digest. They are equal where no digest is on offer.
	Tokens       int `json:"tokens"`
	FoldedTokens int `json:"foldedTokens"`
	// Replies counts the model's replies before its message.
	Replies int `json:"replies,omitempty"`
	// Held blocks were unfolded by the agent, or are results that the model has yet to see.
	Held bool `json:"held"`
	// Frozen blocks are already folded or compacted.
	Frozen bool `json:"frozen,omitempty"`
	// Protected blocks are the newest.
	Protected bool `json:"protected"`
}

// Saving is what folding the block would save, and 0 if the engine would not fold it.
func (b *ViewBlock) Saving() int {
	if b.Held || b.Frozen || b.Protected {
		return 0
	}
	return max(0, b.Tokens-b.FoldedTokens)
}

// Size is what the block costs in the request now.
func (b *ViewBlock) Size() int {
	if b.Frozen {
		return b.FoldedTokens
	}
	return b.Tokens
}

// Cache describes a provider's prompt cache. Only the ratio of the prices matters, so any one unit will do.
type Cache struct {
	// Read is the price of a cached token, and Write of one that is not cached yet.
	Read  float64 `json:"read"`
	Write float64 `json:"write"`
	// TTL is how long an unused prefix stays cached.
	TTL time.Duration `json:"ttl"`
}

// UsualCache is what is assumed where a Cache is not given, with prices as multiples of plain input.
func UsualCache() Cache { return Cache{Read: 0.1, Write: 1.25, TTL: 5 * time.Minute} }

func (c Cache) orUsual() Cache {
	usual := UsualCache()
	if c.Write <= 0 {
		c.Read, c.Write = usual.Read, usual.Write
	}
	if c.TTL <= 0 {
		c.TTL = usual.TTL
	}
	return c
}

func (v View) cold() bool { return v.Idle > v.Cache.orUsual().TTL }

func (v View) overBudget() bool { return max(v.LiveTokens, v.ReportedTokens) > v.Budget }

// Policies returns the policies that ship, the default first.
func Policies() []Policy { return []Policy{Default(), Ladder(), Mask(), None()} }

// Named returns the policy that ships under an id. An empty id means the default.
func Named(id string) (Policy, error) {
	for _, policy := range Policies() {
		if id == "" || id == policy.ID() {
			return policy, nil
		}
	}
	return nil, fmt.Errorf("there is no fold policy %q: choose default, ladder, mask or none", id)
}
