package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

var _ harness.Team = (*run)(nil)

// finishForGood is write for a command after which this run has nothing more to do.
func (r *run) finishForGood(ctx context.Context, command journal.Command) error {
	err := r.write(ctx, command)
	if err == nil {
		r.stop(errFenced)
	}
	return err
}

// terminal reports whether a step's failure is of a kind that ends the turn.
func (r *run) terminal(step *runtimev1.StepState, result harness.Result) (harness.ErrorKind, bool) {
	kind := cmp.Or(result.Kind, harness.ErrorInternal)
	if step.GetPhase() == runtimev1.Phase_PHASE_REFUSED {
		kind, result.Failed = harness.ErrorValidation, step.Invalid
	}
	return kind, result.Failed && slices.Contains(r.instance.plan.Tools.TerminateOn, string(kind))
}

// seed is a turn that this one begins. It keeps the origin, so that the same people answer for it.
func (r *run) seed(text string) *runtimev1.TurnSubmitted {
	return &runtimev1.TurnSubmitted{TurnId: ids.New("t"), Text: text, By: r.key.Agent, Origin: r.prompt.Origin, Principal: r.prompt.Principal}
}

func (r *run) Delegate(ctx context.Context, step harness.Step, subagent, task string) error {
	if _, known := r.instance.plan.Subagents[subagent]; !known || slices.Contains(r.info.Subagents, subagent) {
		return fmt.Errorf("there is no sub-agent %q that this turn can call", subagent)
	}
	r.spans.endTool(step.ID, false)
	return r.finishForGood(ctx, func(tx *journal.Tx) error {
		return session.Delegate(tx, step.ID, r.execution(step), subagent, r.seed(task))
	})
}

func (r *run) HandOff(ctx context.Context, step harness.Step, agent, message string) error {
	if !slices.Contains(r.instance.plan.Handoff, agent) || len(r.info.Subagents) > 0 {
		return fmt.Errorf("this turn cannot hand off to %q", agent)
	}
	if err := r.startAnywhere(ctx, journal.Key{Tenant: r.key.Tenant, Agent: agent}, r.key.Agent); err != nil {
		return errors.New(explain(err))
	}
	dialogue, err := r.dialogue(ctx)
	if err != nil {
		return err
	}
	prompt := fmt.Sprintf("The agent %s has handed this conversation to you, with this message:\n%s\n\nThe conversation so far:\n%s", r.key.Agent, message, dialogue)
	r.spans.endTool(step.ID, false)
	return r.finishForGood(ctx, func(tx *journal.Tx) error {
		return session.HandOff(tx, step.ID, r.execution(step), agent, r.seed(prompt), r.limits())
	})
}

// maxDialogue bounds what a handoff passes on.
const maxDialogue = 128 << 10

// dialogue returns what was said in the session since its last reset, without the tool calls.
func (r *run) dialogue(ctx context.Context) (string, error) {
	said, prompts := harness.NewOutput(maxDialogue), map[string]string{}
	err := r.Journal.SessionBetween(ctx, r.view.Load().session, 0, 0, func(entry *runtimev1.Entry) {
		for _, event := range entry.Events {
			switch e := event.Kind.(type) {
			case *runtimev1.Event_SessionReset:
				said = harness.NewOutput(maxDialogue)
			case *runtimev1.Event_TurnSubmitted:
				prompts[e.TurnSubmitted.TurnId] = cmp.Or(e.TurnSubmitted.By, "user") + ": " + e.TurnSubmitted.Text
			case *runtimev1.Event_TurnStarted:
				fmt.Fprintln(said, prompts[e.TurnStarted.TurnId])
				delete(prompts, e.TurnStarted.TurnId)
			case *runtimev1.Event_Steered:
				fmt.Fprintf(said, "%s: %s\n", e.Steered.By, e.Steered.Text)
			case *runtimev1.Event_ModelReplied:
				if e.ModelReplied.Text != "" {
					fmt.Fprintf(said, "%s: %s\n", r.key.Agent, e.ModelReplied.Text)
				}
			}
		}
	})
	return strings.ToValidUTF8(said.String(), "\ufffd"), err
}

func (r *run) Remember(ctx context.Context, text string) error {
	return r.write(ctx, func(tx *journal.Tx) error {
		tx.Emit(&runtimev1.Remembered{TurnId: r.turn.Id, Namespace: r.instance.plan.Memory.Namespace, Text: text})
		return nil
	})
}

func (r *run) Recall(ctx context.Context, query string, most int) ([]harness.Memory, error) {
	namespace := r.instance.plan.Memory.Namespace
	var entries []*runtimev1.Entry
	err := r.retry(ctx, func() (err error) {
		entries, err = r.Journal.Recall(ctx, r.key.Tenant, namespace, query, most)
		return err
	})
	if err != nil {
		return nil, err
	}
	var facts []harness.Memory
	for _, entry := range entries {
		facts = append(facts, harness.Memory{Text: journal.First(entry, (*runtimev1.Event).GetRemembered).GetText(), At: entry.At.AsTime()})
	}
	return facts, r.write(ctx, func(tx *journal.Tx) error {
		tx.Emit(&runtimev1.Recalled{TurnId: r.turn.Id, Namespace: namespace, Hits: uint32(len(facts))})
		return nil
	})
}
