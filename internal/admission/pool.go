package admission

import (
	"sync"
	"sync/atomic"

	"github.com/reins-dev/reins/internal/fault"
)

// Pool shares one resource among tenants. A tenant that is alone may hold the whole limit, and gets half a unit
// less for each that the others hold. So all together hold under twice the limit, and a flood leaves room for the rest.
type Pool struct {
	what  string
	limit int64
	held  atomic.Int64
	// Only the operator makes tenants, so shares are never removed.
	shares sync.Map
}

// NewPool returns an empty pool. what names its unit in a refusal, in the plural.
func NewPool(what string, limit int64) *Pool { return &Pool{what: what, limit: limit} }

// Share is what one tenant holds of a pool.
type Share struct {
	pool *Pool
	held atomic.Int64
}

// Of returns a tenant's share.
func (p *Pool) Of(tenant string) *Share {
	share, found := p.shares.Load(tenant)
	if !found {
		share, _ = p.shares.LoadOrStore(tenant, &Share{pool: p})
	}
	return share.(*Share)
}

// Take takes n units, or refuses.
func (s *Share) Take(n int64) error {
	for {
		own := s.held.Load()
		if err := s.pool.check(own+n, s.pool.held.Load()+n); err != nil {
			return err
		}
		if s.held.CompareAndSwap(own, own+n) {
			s.pool.held.Add(n)
			return nil
		}
	}
}

// Room says whether n more units would fit.
func (s *Share) Room(n int64) error { return s.pool.check(s.held.Load()+n, s.pool.held.Load()+n) }

// Add counts units that cannot be refused or, if n is negative, gives units back.
func (s *Share) Add(n int64) {
	s.held.Add(n)
	s.pool.held.Add(n)
}

func (p *Pool) check(own, all int64) error {
	switch {
	case own > p.limit:
		return fault.New(fault.Overloaded, "the tenant is at its limit of %d %s; try again", p.limit, p.what)
	case own+all > 2*p.limit:
		return fault.New(fault.Overloaded, "the server is busy, and the tenant has its share of the limit of %d %s; try again", p.limit, p.what)
	}
	return nil
}
