package native

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// workspace is the sandbox as one session's tools meet it.
type workspace struct {
	box  sandbox.Sandbox
	plan *plan.Plan
	// folder is where relative paths and commands start.
	folder string
}

// errDenied marks a file that the plan's policy keeps from being read.
var errDenied = fmt.Errorf("%w", fs.ErrPermission)

func (w workspace) locate(path string) string {
	if w.folder == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(w.box.Layout().Workspace, w.folder, path)
}

func (w workspace) start(ctx context.Context, command sandbox.Command) (sandbox.Process, error) {
	command.Dir = w.locate(command.Dir)
	return w.box.Start(ctx, command)
}

// read is how every tool gets a file's content, so a rule that denies read_file binds them all.
func (w workspace) read(ctx context.Context, asked readFile) ([]byte, error) {
	rule := w.denial(asked)
	if rule == "" {
		return w.box.ReadFile(ctx, w.locate(asked.Path), maxFile)
	}
	// A file that is not there has nothing to withhold, and the diff that creates it can be shown.
	if _, err := w.box.ReadFile(ctx, w.locate(asked.Path), 0); errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return nil, fmt.Errorf("read %s: %w by %s", asked.Path, errDenied, rule)
}

// denial returns the rule, if any, that denies a read. It tries the path as written and as the workspace's root
// knows it, since a rule names one spelling of many.
func (w workspace) denial(asked readFile) string {
	if len(w.plan.Tools.Deny) == 0 {
		return ""
	}
	root, whole := w.box.Layout().Workspace, w.locate(asked.Path)
	if !filepath.IsAbs(whole) {
		whole = filepath.Join(root, whole)
	}
	spellings := []string{asked.Path}
	if relative, err := filepath.Rel(root, whole); err == nil && relative != asked.Path {
		spellings = append(spellings, filepath.ToSlash(relative))
	}
	for _, asked.Path = range spellings {
		call := harness.Call{Tool: "read_file", Input: exactjson.Encode(asked), ReadOnly: true}
		if verdict, rule := w.plan.Gate(call); verdict == runtimev1.Verdict_VERDICT_DENY {
			return rule
		}
	}
	return ""
}

func (w workspace) write(ctx context.Context, path string, content []byte) error {
	return w.box.WriteFile(ctx, w.locate(path), content)
}

func (w workspace) list(ctx context.Context, folder string) ([]sandbox.File, error) {
	lister, ok := w.box.(sandbox.Lister)
	if !ok {
		return nil, errors.New("this sandbox cannot list its folders")
	}
	return lister.ListFiles(ctx, w.locate(folder), "", math.MaxInt)
}
