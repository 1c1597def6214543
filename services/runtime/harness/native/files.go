package native

import (
	"bytes"
	"context"
	"fmt"

	"github.com/reins-dev/reins/services/runtime/harness"
)

const (
	// maxOutput bounds what one tool call puts before the model.
	maxOutput = 256 << 10
	// maxFile bounds what the file tools load.
	maxFile = 16 << 20
)

type readFile struct {
	Path      string  `json:"path"`
	StartLine float64 `json:"startLine,omitzero"`
	EndLine   float64 `json:"endLine,omitzero"`
}

func (r readFile) describe(_ context.Context, _ workspace, call *harness.Call) {
	call.Prompt, call.ReadOnly = "Read "+r.Path, true
	if r.EndLine != 0 && r.EndLine < r.StartLine {
		call.Invalid = "input.endLine: must not come before startLine"
	}
}

func (r readFile) run(ctx context.Context, w workspace, _ harness.Step) (any, error) {
	content, err := w.read(ctx, r)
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

func (f writeFile) describe(_ context.Context, _ workspace, call *harness.Call) {
	call.Prompt = "Write " + f.Path
}

func (f writeFile) path() string { return f.Path }

func (f writeFile) apply(file) ([]byte, error) { return []byte(f.Content), nil }

func (f writeFile) run(ctx context.Context, w workspace, step harness.Step) (any, error) {
	return commit(ctx, w, f, step.Basis)
}

type editFile struct {
	Path    string `json:"path"`
	OldText string `json:"oldText"`
	NewText string `json:"newText"`
}

func (e editFile) describe(_ context.Context, w workspace, call *harness.Call) {
	call.Prompt = "Edit " + e.Path
	if rule := w.denial(readFile{Path: e.Path}); rule != "" {
		call.Invalid = "an edit reads its file, which is denied by " + rule
	}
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

func (e editFile) run(ctx context.Context, w workspace, step harness.Step) (any, error) {
	return commit(ctx, w, e, step.Basis)
}
