//go:build linux

package codex_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/modeltest"
	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/codex"
	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
)

func TestMain(m *testing.M) {
	local.Main()
	os.Exit(m.Run())
}

type (
	plays  = map[string][]modeltest.Script
	object = map[string]any
)

// fixture is the real Codex in the real sandbox. Parking and restarts are tested in internal/e2e.
type fixture struct {
	*testing.T
	model     *modeltest.Server
	options   codex.Options
	workspace string
	saved     string
	// refuse makes every call refused, where it would be allowed.
	refuse bool
}

func newFixture(t *testing.T, model string, script plays) *fixture {
	t.Helper()
	testenv.Program(t, "codex", codex.Install)
	f := &fixture{T: t, model: modeltest.New(t, modeltest.Plays(script))}
	data := t.TempDir()
	box, err := local.Open(sandbox.Spec{
		Workspace:  t.TempDir(),
		StateDir:   filepath.Join(data, "sandbox"),
		Hidden:     []string{data},
		AllowHosts: []string{strings.Split(f.model.URL, "/")[2]},
		Model:      &sandbox.Model{Provider: "openai", BaseURL: f.model.URL, Key: f.model.Key},
	})
	if err != nil {
		testenv.Missing(t, "no sandbox: %v", err)
	}
	t.Cleanup(func() { require.NoError(t, box.Close()) })
	f.workspace = box.Layout().Workspace
	f.options = codex.Options{Sandbox: box, StateDir: filepath.Join(data, "codex"), Model: model}
	return f
}

func (f *fixture) try(prompt string) (*recorder, error) {
	h, err := codex.New(f.options)
	require.NoError(f, err)
	defer h.Close()
	ctx, cancel := context.WithTimeout(f.Context(), 2*time.Minute)
	defer cancel()
	turn := &recorder{fixture: f, prompt: prompt}
	return turn, h.Run(ctx, turn)
}

func (f *fixture) run(prompt string) *recorder {
	f.Helper()
	turn, err := f.try(prompt)
	require.NoError(f, err)
	return turn
}

func (f *fixture) write(name, content string) {
	f.Helper()
	require.NoError(f, f.options.Sandbox.WriteFile(f.Context(), name, []byte(content)))
}

func (f *fixture) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(f.workspace, name))
	return string(content)
}

// recorder is a Turn in which nothing parks.
type recorder struct {
	harness.Turn
	fixture *fixture
	prompt  string
	text    string
	calls   []harness.Call
	results []harness.Result
}

func (r *recorder) Info() harness.TurnInfo {
	return harness.TurnInfo{Conversation: "c", TurnID: rand.Text(), Prompt: r.prompt, Saved: r.fixture.saved}
}

func (r *recorder) Reply(_ context.Context, text string, calls ...harness.Call) (steps []harness.Step, _ error) {
	r.text = text
	for _, call := range calls {
		step := harness.Step{ID: strconv.Itoa(len(r.calls)), Tool: call.Tool, Input: call.Input, State: harness.StepPermitted}
		if r.fixture.refuse || call.Invalid != "" {
			step.State, step.Refusal = harness.StepRefused, "not today"+call.Invalid
		}
		steps, r.calls = append(steps, step), append(r.calls, call)
	}
	return steps, nil
}

func (r *recorder) Finish(_ context.Context, _ string, result harness.Result) error {
	r.results = append(r.results, result)
	return nil
}

func (r *recorder) Save(_ context.Context, value string) error {
	r.fixture.saved = value
	return nil
}

func (*recorder) BeforeModel(context.Context, string) error       { return nil }
func (*recorder) AfterModel(context.Context, harness.Usage) error { return nil }

func (*recorder) Steps() []harness.Step                    { return nil }
func (*recorder) Raw(json.RawMessage)                      {}
func (*recorder) Begin(context.Context, string) error      { return nil }
func (*recorder) Notes() ([]harness.Note, <-chan struct{}) { return nil, nil }

func (r *recorder) tools() (names []string) {
	for _, call := range r.calls {
		names = append(names, call.Tool)
	}
	return names
}
