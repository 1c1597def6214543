package admission

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

const (
	submit = runtimev1.RuntimeService_SubmitTurn_FullMethodName
	list   = supervisev1.SuperviseService_ListPending_FullMethodName
	decide = supervisev1.SuperviseService_Decide_FullMethodName

	identity = runtimev1.RuntimeService_GetIdentity_FullMethodName
)

func as(tenant, scope string) context.Context {
	return auth.With(context.Background(), auth.Principal{Token: &runtimev1.Token{Tenant: tenant, Scopes: []string{scope}}})
}

func nothing(context.Context, any) (any, error) { return nil, nil }

func try(ctx context.Context, d *Door, method string) error {
	_, err := d.Unary(ctx, &runtimev1.SubmitTurnRequest{}, method, nothing)
	return err
}

func fill(share *Share) (taken int) {
	for share.Take(1) == nil {
		taken++
	}
	return taken
}

func TestAFloodLeavesRoomAndAllFloodsTogetherAreBounded(t *testing.T) {
	pool := NewPool("things", 100)
	assert.Equal(t, 100, fill(pool.Of("first")))
	assert.EqualError(t, pool.Of("first").Take(1), "the tenant is at its limit of 100 things; try again")
	assert.Equal(t, 50, fill(pool.Of("second")))
	pool.Of("first").Add(-10)
	assert.Zero(t, fill(pool.Of("first")), "what the larger holder gives back goes to the smaller")
	assert.Equal(t, 5, fill(pool.Of("second")))
	for i := range 1000 {
		fill(pool.Of(strconv.Itoa(i)))
	}
	assert.Less(t, pool.held.Load(), int64(200))
}

func TestAFullLaneRefusesOnlyItsOwnCallsAndOnlyWhileItIsFull(t *testing.T) {
	methods := []string{submit, list, decide}
	for _, flooded := range methods {
		synctest.Test(t, func(t *testing.T) {
			d, ctx, release := NewDoor(0), as("acme", auth.Admin), make(chan struct{})
			for range limits.Calls {
				go func() {
					_, err := d.Unary(ctx, &runtimev1.SubmitTurnRequest{}, flooded, func(context.Context, any) (any, error) { return <-release, nil })
					assert.NoError(t, err)
				}()
			}
			synctest.Wait()
			for _, method := range methods {
				assert.Equal(t, method == flooded, fault.Is(try(ctx, d, method), fault.Overloaded), "%s beside %s", method, flooded)
			}
			assert.NoError(t, try(as("other", auth.Admin), d, flooded))
			assert.NoError(t, try(ctx, d, identity), "the gateway asks this before it reads a large edit")
			assert.Equal(t, flooded == submit, try(as("acme", auth.Ask), d, decide) != nil, "a token that cannot decide gets no priority")
			close(release)
			synctest.Wait()
			assert.NoError(t, try(ctx, d, flooded))
		})
	}
}

func TestABodyCountsEvenIfItsCallDoesNot(t *testing.T) {
	uploads, caller := NewUploads(), auth.From(as("acme", auth.Admin))
	assert.Same(t, uploads.Of(list, caller), uploads.Of(identity, caller))
}

func TestAWriteThatOnlyWaitsLeavesItsLaneOnce(t *testing.T) {
	d := NewDoor(0)
	a := d.account("acme")
	held := func() []int64 { return []int64{a.calls[work].held.Load(), a.waits.held.Load()} }
	_, err := d.Unary(as("acme", auth.Run), &runtimev1.SubmitTurnRequest{Wait: durationpb.New(time.Second)}, submit, func(ctx context.Context, _ any) (any, error) {
		assert.Equal(t, []int64{1, 1}, held())
		OnlyWaiting(ctx)
		assert.Equal(t, []int64{0, 1}, held())
		return nil, nil
	})
	require.NoError(t, err)
	assert.Equal(t, []int64{0, 0}, held())
	assert.Zero(t, a.bytes[work].held.Load())
}

func TestTheRateAllowsASecondsBurstAndThenItsPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, ctx := NewDoor(100), as("acme", auth.Admin)
		burst := func() (allowed int) {
			for try(ctx, d, submit) == nil {
				allowed++
			}
			return allowed
		}
		assert.Equal(t, 100, burst())
		assert.NoError(t, try(ctx, d, decide))
		time.Sleep(250 * time.Millisecond)
		assert.Equal(t, 25, burst())
		time.Sleep(time.Hour)
		assert.Equal(t, 100, burst())
	})
}

func TestATenantsSurplusWaitsAtTheTurnstileAndOthersDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turnstile Turnstile
		inside, release := make(chan struct{}, 2*abreast), make(chan error)
		for range 2 * abreast {
			go func() {
				assert.NoError(t, turnstile.Pass(t.Context(), "acme", func() error { inside <- struct{}{}; return <-release }))
			}()
		}
		synctest.Wait()
		assert.Len(t, inside, abreast)
		assert.NoError(t, turnstile.Pass(t.Context(), "other", func() error { return nil }))
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, turnstile.Pass(brief, "acme", func() error { return nil }), context.DeadlineExceeded)
		close(release)
		synctest.Wait()
		assert.Len(t, inside, 2*abreast)
	})
}

func BenchmarkAdmittingATurn(b *testing.B) {
	d, ctx := NewDoor(1e9), as("acme", auth.Run)
	request := &runtimev1.SubmitTurnRequest{Agent: "a", Session: "s", Text: "go", Wait: durationpb.New(time.Second)}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := d.Unary(ctx, request, submit, nothing); err != nil {
			b.Fatal(err)
		}
	}
}
