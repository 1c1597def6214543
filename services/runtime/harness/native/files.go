package native

import (
	"bytes"
	"context"
	"fmt"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const (
	// maxOutput bounds what one tool call puts before the model.
	maxOutput = 256 << 10
	// maxFile bounds what the file tools load.
	maxFile = 16 << 20
)

type readFile struct {
	Path      string  `json:"path"`
	StartLine float64 `json:"startLine"`
	EndLine   float64 `json:"endLine"`
}

func (r readFile) describe(_ context.Context, _ sandbox.Sandbox, call *harness.Call) {
	call.Prompt, call.ReadOnly = "Read "+r.Path, true
	if r.EndLine != 0 && r.EndLine < r.StartLine {
		call.Invalid = "input.endLine: must not come before startLine"
	}
}

func (r readFile) run(ctx context.Context, box sandbox.Sandbox, _ harness.Step) (any, error) {
	content, err := box.ReadFile(ctx, r.Path, maxFile)
	if err != nil {
		return nil, err
	}
	kept, lines := harness.NewOutput(maxOutput), 0.0
	for line := range bytes.Lines(content) {
		if lines++; lines >= r.StartLine && (r.EndLine == 0 || lines <= r.EndLine) {
			_, _ = kept.Write(line)
		}
	}
	if r.StartLine > max(lines, 1) {
		return nil, fmt.Errorf("startLine: %s has only %.0f lines", r.Path, lines)
	}
	result := struct {
		Content    string `json:"content"`
		TotalLines int    `json:"totalLines,omitzero"`
	}{Content: kept.String()}
	if r.StartLine+r.EndLine > 0 || len(content) > maxOutput {
		result.TotalLines = int(lines)
	}
	return result, nil
}

type writeFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (w writeFile) describe(_ context.Context, _ sandbox.Sandbox, call *harness.Call) {
	call.Prompt = "Write " + w.Path
}

func (w writeFile) path() string { return w.Path }

func (w writeFile) apply(file) ([]byte, error) { return []byte(w.Content), nil }

func (w writeFile) run(ctx context.Context, box sandbox.Sandbox, step harness.Step) (any, error) {
	return commit(ctx, box, w, step.Basis)
}

type editFile struct {
	Path    string `json:"path"`
	OldText string `json:"oldText"`
	NewText string `json:"newText"`
}

func (e editFile) describe(_ context.Context, _ sandbox.Sandbox, call *harness.Call) {
	call.Prompt = "Edit " + e.Path
}

func (e editFile) path() string { return e.Path }

func (e editFile) apply(old file) ([]byte, error) {
	if old.err != nil {
		return nil, old.err
	}
	if count := bytes.Count(old.content, []byte(e.OldText)); count != 1 {
		return nil, fmt.Errorf("oldText must occur exactly once in %s, and occurs %d times", e.Path, count)
	}
	return bytes.Replace(old.content, []byte(e.OldText), []byte(e.NewText), 1), nil
}

func (e editFile) run(ctx context.Context, box sandbox.Sandbox, step harness.Step) (any, error) {
	return commit(ctx, box, e, step.Basis)
}
