package plan

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/reins-dev/reins/internal/limits"
)

// When hooks run.
const (
	BeforeStart = "beforeStart"
	AfterStart  = "afterStart"
	BeforeStop  = "beforeStop"
	AfterStop   = "afterStop"
)

var stages = []string{BeforeStart, AfterStart, BeforeStop, AfterStop}

const (
	usualHookTimeout   = 5 * time.Minute
	longestHookTimeout = time.Hour
	mostHooks          = 32
	mostWatches        = 8
)

// Hooks run around an agent's start and stop, each list in order.
type Hooks struct {
	BeforeStart []Hook `json:"beforeStart,omitempty"`
	AfterStart  []Hook `json:"afterStart,omitempty"`
	BeforeStop  []Hook `json:"beforeStop,omitempty"`
	AfterStop   []Hook `json:"afterStop,omitempty"`
}

// At returns the hooks of one stage.
func (h Hooks) At(stage string) []Hook {
	return map[string][]Hook{BeforeStart: h.BeforeStart, AfterStart: h.AfterStart, BeforeStop: h.BeforeStop, AfterStop: h.AfterStop}[stage]
}

// AtStop reports whether a stop runs any hook.
func (h Hooks) AtStop() bool { return len(h.BeforeStop)+len(h.AfterStop) > 0 }

// Any reports whether there is any hook.
func (h Hooks) Any() bool { return h.AtStop() || len(h.BeforeStart)+len(h.AfterStart) > 0 }

// HookName is how people are told of the hook at an index.
func HookName(stage string, i int) string { return fmt.Sprintf("%s hook %d", stage, i+1) }

// Hook is a command to Run in the sandbox, or the name of a Go function to Use.
type Hook struct {
	Run     []string `json:"run,omitempty"`
	Use     string   `json:"use,omitempty"`
	Timeout string   `json:"timeout,omitempty"`
}

// Limit is how long the hook may take.
func (h Hook) Limit() time.Duration {
	limit, _ := time.ParseDuration(cmp.Or(h.Timeout, usualHookTimeout.String()))
	return limit
}

// Watch feeds the changes to a folder of the workspace into the agent's events.
type Watch struct {
	// ID is the path unless it is given.
	ID        string `json:"id,omitempty"`
	Path      string `json:"path,omitempty"`
	Recursive bool   `json:"recursive,omitzero"`
}

// CheckWatches fills in their defaults. With an error, it returns the index of the watch at fault.
func CheckWatches(watches []Watch) (int, error) {
	for i := range watches {
		watch := &watches[i]
		watch.Path = cmp.Or(watch.Path, ".")
		watch.ID = cmp.Or(watch.ID, watch.Path)
		switch {
		case i == mostWatches:
			return i, fmt.Errorf("at most %d watches are allowed", mostWatches)
		case !filepath.IsLocal(watch.Path):
			return i, errors.New("path: must be a folder inside the workspace, given from there")
		case slices.ContainsFunc(watches[:i], func(other Watch) bool { return other.ID == watch.ID }):
			return i, fmt.Errorf("id: %q is used twice", watch.ID)
		}
		if err := limits.OptionalName("id", watch.ID); err != nil {
			return i, err
		}
	}
	return 0, nil
}

func index(list jsontext.Pointer, i int) jsontext.Pointer { return list.AppendToken(strconv.Itoa(i)) }

func (c *checker) hooks(hooks Hooks) {
	for _, stage := range stages {
		for i, hook := range hooks.At(stage) {
			at := index(jsontext.Pointer("/hooks/"+stage), i)
			c.that(i < mostHooks, at, "at most %d hooks are allowed", mostHooks)
			c.that((len(hook.Run) == 0) != (hook.Use == ""), at, "needs either run, a list of a program and its arguments, or use")
			c.that(hook.Use == "" || IsExtension(hook.Use), at+"/use", `must name a registered function, and so start with "x-"`)
			c.that(hook.Limit() > 0 && hook.Limit() <= longestHookTimeout, at+"/timeout", "must be a duration such as 90s, of at most 1h")
		}
	}
}
