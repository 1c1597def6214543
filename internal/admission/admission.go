// Package admission refuses what a process has no room for, at once and before any work is done.
package admission

import (
	"cmp"
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

// Door counts the calls of a process. It comes after the guard, and counts those with no token as one more tenant's.
type Door struct {
	perSecond      int
	opened         time.Time
	calls, bytes   [lanes]*Pool
	streams, waits *Pool
	accounts       sync.Map
}

// account gathers a tenant's shares, so that a call looks them up once.
type account struct {
	rates          [lanes]rate
	calls, bytes   [lanes]*Share
	streams, waits *Share
}

// NewDoor returns a door that lets each tenant make perSecond calls in each lane, or limits.Rate if that is 0.
func NewDoor(perSecond int) *Door {
	d := &Door{
		perSecond: cmp.Or(perSecond, limits.Rate), opened: time.Now(),
		streams: NewPool("open streams", limits.Streams), waits: NewPool("calls that wait", limits.Waits),
	}
	for l := range lanes {
		d.calls[l] = NewPool(l.String()+" in progress", limits.Calls)
		d.bytes[l] = NewPool("bytes of "+l.String()+" in progress", limits.CallBytes)
	}
	return d
}

func (d *Door) account(tenant string) *account {
	known, found := d.accounts.Load(tenant)
	if !found {
		a := &account{streams: d.streams.Of(tenant), waits: d.waits.Of(tenant)}
		for l := range lanes {
			a.calls[l], a.bytes[l] = d.calls[l].Of(tenant), d.bytes[l].Of(tenant)
		}
		known, _ = d.accounts.LoadOrStore(tenant, a)
	}
	return known.(*account)
}

// arrive counts a call against its rate. The account is nil for a call that is not counted.
func (d *Door) arrive(ctx context.Context, method string) (*account, lane, error) {
	caller := auth.From(ctx)
	l := laneOf(method, caller)
	if l == uncounted {
		return nil, l, nil
	}
	a := d.account(caller.GetTenant())
	if !a.rates[l].allow(time.Since(d.opened), time.Second/time.Duration(d.perSecond)) {
		return nil, l, fault.New(fault.Overloaded, "the tenant is at its limit of %d %s a second; try again", d.perSecond, l)
	}
	return a, l, nil
}

// Unary runs a call if there is room for it.
func (d *Door) Unary(ctx context.Context, request any, method string, handler grpc.UnaryHandler) (any, error) {
	a, l, err := d.arrive(ctx, method)
	if err != nil {
		return nil, err
	} else if a == nil {
		return handler(ctx, request)
	}
	size := int64(proto.Size(request.(proto.Message)))
	if err := a.bytes[l].Take(size); err != nil {
		return nil, err
	}
	defer a.bytes[l].Add(-size)

	waits := limits.WaitOf(request) > 0
	if waits {
		if err := a.waits.Take(1); err != nil {
			return nil, err
		}
		defer a.waits.Add(-1)
		if l == reads {
			return handler(ctx, request)
		}
	}
	if err := a.calls[l].Take(1); err != nil {
		return nil, err
	}
	if waits {
		call := &waitingCall{ctx, a.calls[l]}
		defer call.leaveLane()
		return handler(call, request)
	}
	defer a.calls[l].Add(-1)
	return handler(ctx, request)
}

// Stream runs a stream if there is room for it. ctx says who the caller is.
func (d *Door) Stream(ctx context.Context, method string, run func() error) error {
	a, _, err := d.arrive(ctx, method)
	if err != nil {
		return err
	} else if a == nil {
		return run()
	}
	if err := a.streams.Take(1); err != nil {
		return err
	}
	defer a.streams.Add(-1)
	return run()
}
