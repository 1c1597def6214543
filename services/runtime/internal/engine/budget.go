package engine

import (
	"cmp"
	"context"
	"fmt"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
	"github.com/reins-dev/reins/services/runtime/plan"
)

func (r *run) limits() *runtimev1.Usage {
	return session.Tightest(r.instance.plan.Budget.Limits(), r.turn.Meter.GetCeiling())
}

// metered is write for a command that may run into a limit, which then ends the turn and the run.
func (r *run) metered(ctx context.Context, command func(*journal.Tx) *runtimev1.Breach) error {
	breached := false
	err := r.write(ctx, func(tx *journal.Tx) error {
		breach := command(tx)
		if breached = breach != nil; breached {
			session.End(tx, session.Breached(breach))
		}
		return nil
	})
	if err == nil && breached {
		r.spans.fail()
		r.stop(errFenced)
		return errFenced
	}
	return err
}

func (r *run) BeforeModel(ctx context.Context, name string) error {
	model, limits := r.instance.plan.Harness.Model, r.limits()
	if name = cmp.Or(name, r.instance.plan.ModelName(r.info)); limits.CostUsd != "" && !model.CanPrice(name) {
		defer r.stop(errFenced)
		return cmp.Or(r.end(ctx, session.Failed(fmt.Sprintf(plan.NoPrice, name))), errFenced)
	}
	// A scripted reply costs nothing, so a crash may forget it.
	if model.Provider == plan.Scripted && session.Exhausted(r.view.Load().session.Turn.Meter, limits) == nil {
		r.unwritten.Add(1)
		return nil
	}
	return r.metered(ctx, func(tx *journal.Tx) *runtimev1.Breach {
		breach := session.Exhausted(tx.Session.Turn.Meter, limits)
		if breach == nil {
			session.Spend(tx, &runtimev1.Usage{Requests: 1})
		}
		return breach
	})
}

func (r *run) AfterModel(ctx context.Context, usage harness.Usage) error {
	if usage.InputTokens <= 0 && usage.OutputTokens <= 0 {
		return nil
	}
	spent, model := &runtimev1.Usage{InputTokens: max(usage.InputTokens, 0), OutputTokens: max(usage.OutputTokens, 0)}, r.instance.plan.Harness.Model
	// The proxy reports the model that was asked for, but a provider may answer under another name.
	name := usage.Model
	if name == "" || r.inProcess() {
		name = r.instance.plan.ModelName(r.info)
	}
	if price, known := model.PriceOf(name); known {
		spent.CostUsd = price.Cost(usage).String()
	}
	return r.metered(r.outlasting(ctx), func(tx *journal.Tx) *runtimev1.Breach {
		session.Spend(tx, spent)
		return session.Overspent(tx.Session.Turn.Meter.Used, r.limits())
	})
}

// CheckModel refuses a session's model if the agent's cost limit could not be enforced on it.
func (e *Engine) CheckModel(ctx context.Context, key journal.Key, name string) error {
	if name == "" {
		return nil
	}
	agent, err := e.Journal.Agent(ctx, key)
	if agent == nil {
		return err
	}
	p, err := e.Plan(ctx, agent.Plan)
	if err == nil && p.Budget.CostUSD != "" && !p.Harness.Model.CanPrice(name) {
		return fault.Field("model", plan.NoPrice, name)
	}
	return err
}
