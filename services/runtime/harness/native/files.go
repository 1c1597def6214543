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
	Path string `json:"path"`
}

func (r readFile) describe(_ context.Context, _ sandbox.Sandbox, call *harness.Call) {
	call.Prompt, call.ReadOnly = "Read "+r.Path, true
}

func (r readFile) run(ctx context.Context, box sandbox.Sandbox, _ harness.Step) (any, error) {
	content, err := box.ReadFile(ctx, r.Path, maxFile)
	kept := harness.NewOutput(maxOutput)
	_, _ = kept.Write(content)
	return struct {
		Content string `json:"content"`
	}{kept.String()}, err
}

type writeFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (w writeFile) describe(_ context.Context, _ sandbox.Sandbox, call *harness.Call) {
	call.Prompt = "Write " + w.Path
}

func (w writeFile) run(ctx context.Context, box sandbox.Sandbox, _ harness.Step) (any, error) {
	return write(ctx, box, w.Path, []byte(w.Content))
}

type editFile struct {
	Path    string `json:"path"`
	OldText string `json:"oldText"`
	NewText string `json:"newText"`
}

func (e editFile) describe(_ context.Context, _ sandbox.Sandbox, call *harness.Call) {
	call.Prompt = "Edit " + e.Path
}

func (e editFile) run(ctx context.Context, box sandbox.Sandbox, _ harness.Step) (any, error) {
	content, err := box.ReadFile(ctx, e.Path, maxFile)
	if err != nil {
		return nil, err
	}
	if count := bytes.Count(content, []byte(e.OldText)); count != 1 {
		return nil, fmt.Errorf("oldText must occur exactly once in %s, and occurs %d times", e.Path, count)
	}
	return write(ctx, box, e.Path, bytes.Replace(content, []byte(e.OldText), []byte(e.NewText), 1))
}

func write(ctx context.Context, box sandbox.Sandbox, path string, content []byte) (any, error) {
	return map[string]int{"bytesWritten": len(content)}, box.WriteFile(ctx, path, content)
}
