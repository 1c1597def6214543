package main

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/reins-dev/reins/services/runtime/extension"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// literal is a harness with no model: it proposes each prompt as a shell command.
type literal struct{ box sandbox.Sandbox }

type shellInput struct {
	Command string `json:"command"`
}

func newLiteral(setup extension.HarnessSetup) (harness.Harness, error) {
	return literal{setup.Sandbox}, nil
}

// Run is called again after a decision or a restart, so it reads where the turn stands rather than remembering.
func (l literal) Run(ctx context.Context, turn harness.Turn) error {
	if turn.Info().Replies == 0 {
		input, _ := json.Marshal(shellInput{turn.Info().Prompt})
		if _, err := turn.Reply(ctx, "", harness.Call{Tool: "shell", Input: input, Prompt: "Run a shell command"}); err != nil {
			return err
		}
	}
	for _, step := range turn.Steps() {
		if step.State == harness.StepPending {
			return harness.ErrParked
		}
		var result harness.Result
		if step.State == harness.StepPermitted {
			if err := turn.Begin(ctx, step.ID); err != nil {
				return err
			}
			result = l.run(ctx, step)
		}
		if err := turn.Finish(ctx, step.ID, result); err != nil {
			return err
		}
	}
	if notes, _ := turn.Notes(); len(notes) > 0 {
		return turn.Delivered(ctx, len(notes))
	}
	return nil
}

func (l literal) run(ctx context.Context, step harness.Step) harness.Result {
	var input shellInput
	err := json.Unmarshal(step.Input, &input)
	if err == nil {
		err = sandbox.Succeed(ctx, l.box, sandbox.Command{Args: []string{"sh", "-c", input.Command}})
	}
	if err != nil {
		output, _ := json.Marshal(map[string]string{"error": err.Error()})
		return harness.Result{Output: output, Failed: true}
	}
	return harness.Result{Output: jsontext.Value(`{}`)}
}

func (literal) Close() error { return nil }
