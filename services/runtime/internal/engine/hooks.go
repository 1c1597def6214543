package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/extension"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/site"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const (
	// passedOnFile, in a start's folder, holds the hooks' state and watches. It is out of the agent's reach.
	passedOnFile = "hooks.json"
	maxHookState = 64 << 10
)

// hooks runs the hooks of one start or stop.
type hooks struct {
	*Engine
	key  journal.Key
	site site.Site
	by   string
}

// run runs a stage's hooks. A before-hook that fails ends the stage, while every after-hook gets the result.
func (h *hooks) run(ctx context.Context, stage string, box sandbox.Sandbox, result error) (failures error) {
	after := stage == plan.AfterStart || stage == plan.AfterStop
	for i, hook := range h.site.Plan.Hooks.At(stage) {
		if box == nil && hook.Use == "" {
			continue // A command has nowhere to run.
		}
		name, in := plan.HookName(stage, i), h.describe(stage, i, box)
		if after {
			if in.Result = (&extension.HookResult{OK: result == nil}); result != nil {
				in.Result.Error = explain(result)
			}
		}
		asked := struct {
			Hook string   `json:"hook"`
			Run  []string `json:"run,omitempty"`
			Use  string   `json:"use,omitempty"`
		}{name, hook.Run, hook.Use}
		err := h.Audited(ctx, h.key, Act{Operation: "hook", By: h.by, Input: asked}, func() (string, error) { return "", h.runOne(ctx, hook, box, in) })
		if err == nil {
			continue
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		failure := fault.New(fault.Invalid, "%s (%s) failed: %s", name, cmp.Or(hook.Use, strings.Join(hook.Run[:min(1, len(hook.Run))], "")), explain(err))
		if fault.Is(err, fault.Unavailable) {
			failure.Code = fault.Unavailable
		}
		h.tell(h.key, sandbox.Notice{Kind: "hook_failed", Subject: name, Message: failure.Message})
		if failures = errors.Join(failures, failure); !after {
			return failure
		}
	}
	return failures
}

func (h *hooks) describe(stage string, i int, box sandbox.Sandbox) extension.HookContext {
	p := h.site.Plan
	spec, _ := h.site.Spec() // Only the name is wanted, which a missing secret does not change.
	in := extension.HookContext{
		Hook: stage, Position: i + 1, Tenant: h.key.Tenant, Agent: h.key.Agent, By: h.by, Harness: p.Harness.Kind,
		Sandbox:   extension.HookPlace{Kind: p.Sandbox.Provider, Lifecycle: string(p.Sandbox.Lifecycle), Name: spec.Name},
		Workspace: extension.HookPlace{Kind: p.Workspace.Kind, Lifecycle: string(p.Workspace.Lifecycle)},
	}
	if box != nil {
		in.Workspace.Root = box.Layout().Workspace
	}
	return in
}

func (h *hooks) runOne(ctx context.Context, hook plan.Hook, box sandbox.Sandbox, in extension.HookContext) (err error) {
	kept, err := passedOn(h.site)
	if err != nil {
		return err
	}
	in.State = kept.State
	call := h.Extensions.Hooks[hook.Use]
	if hook.Use == "" {
		call = commandHook(hook.Run)
	} else if call == nil {
		return errors.New("it is not registered")
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panicked: %v", cause)
		}
	}()
	limited, cancel := context.WithTimeout(ctx, hook.Limit())
	defer cancel()
	reply, err := call(limited, box, in)
	switch {
	case err != nil && ctx.Err() == nil && limited.Err() != nil:
		return fmt.Errorf("it ran past its time limit of %s", hook.Limit())
	case err != nil || reply.State == nil && reply.Watches == nil:
		return err
	}
	if kept, err = merge(kept, reply); err != nil {
		return err
	}
	return datadir.Dir(h.site.Folder()).Write(passedOnFile, string(exactjson.Encode(kept)))
}

// commandHook takes the last line of the output as the reply, if it begins as one. Other output is the program's own.
func commandHook(args []string) extension.Hook {
	return func(ctx context.Context, box sandbox.Sandbox, in extension.HookContext) (reply extension.HookReply, _ error) {
		output := &lastLine{}
		command := sandbox.Command{Args: args, Stdin: bytes.NewReader(append(exactjson.Encode(in), '\n')), Stdout: output}
		if err := sandbox.Succeed(ctx, box, command); err != nil {
			return reply, err
		}
		last := string(output.line)
		if !beginsAsReply(last) {
			return reply, nil
		}
		if len(last) > 2*maxHookState {
			return reply, fmt.Errorf("its reply is over the limit of %d bytes", maxHookState)
		}
		if err := json.Unmarshal([]byte(last), &reply, json.RejectUnknownMembers(true)); err != nil {
			return reply, fmt.Errorf("its reply is not valid: %w", err)
		}
		return reply, nil
	}
}

// lastLine keeps the last line that is not empty, or enough of it to show that it is too long.
type lastLine struct {
	line  []byte
	ended bool
}

func (l *lastLine) Write(p []byte) (int, error) {
	for _, b := range p {
		if b != '\n' && l.ended {
			l.line = l.line[:0]
		}
		if l.ended = b == '\n'; !l.ended && len(l.line) <= 2*maxHookState {
			l.line = append(l.line, b)
		}
	}
	return len(p), nil
}

func beginsAsReply(line string) bool {
	inside, isObject := strings.CutPrefix(strings.TrimSpace(line), "{")
	inside = strings.TrimSpace(inside)
	return isObject && (strings.HasPrefix(inside, `"state"`) || strings.HasPrefix(inside, `"watches"`))
}

func merge(kept, reply extension.HookReply) (extension.HookReply, error) {
	if reply.State != nil {
		state, err := exactjson.Compact("state", string(reply.State), maxHookState)
		if err != nil {
			return kept, err
		} else if !strings.HasPrefix(state, "{") {
			return kept, errors.New("state: must be a JSON object")
		}
		kept.State = jsontext.Value(state)
	}
	_, err := plan.CheckWatches(reply.Watches)
	if err == nil {
		kept.Watches = withWatches(kept.Watches, reply.Watches)
		_, err = plan.CheckWatches(kept.Watches)
	}
	if err != nil {
		return kept, fmt.Errorf("watches: %w", err)
	}
	return kept, nil
}

// withWatches lets later watches replace earlier ones with their ids.
func withWatches(earlier, later []plan.Watch) []plan.Watch {
	return append(slices.DeleteFunc(slices.Clone(earlier), func(old plan.Watch) bool {
		return slices.ContainsFunc(later, func(watch plan.Watch) bool { return watch.ID == old.ID })
	}), later...)
}

func passedOn(s site.Site) (kept extension.HookReply, _ error) {
	text, err := datadir.Dir(s.Folder()).Read(passedOnFile)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = `{"state":{}}`, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), &kept)
	}
	return kept, err
}
