package admission

import (
	"context"
	"sync"
)

// abreast is enough for a tenant to fill a commit, and few enough that the writer's queue stays short.
const abreast = 128

// Turnstile keeps each tenant's surplus of new work waiting outside a queue that everyone shares, so that decisions
// and other tenants go ahead of it. The door bounds how many wait. The zero value is ready.
type Turnstile struct{ tenants sync.Map }

// Pass runs work once the tenant has a place.
func (t *Turnstile) Pass(ctx context.Context, tenant string, work func() error) error {
	known, found := t.tenants.Load(tenant)
	if !found {
		known, _ = t.tenants.LoadOrStore(tenant, make(chan struct{}, abreast))
	}
	places := known.(chan struct{})
	select {
	case places <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-places }()
	return work()
}
