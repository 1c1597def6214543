package native

import (
	"context"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/reins-dev/reins/services/runtime/harness"
)

// change is a call that rewrites one file.
type change interface {
	path() string
	apply(old file) ([]byte, error)
}

// file is a file's content, or why it has none.
type file struct {
	content []byte
	err     error
}

func load(ctx context.Context, w workspace, path string) (f file) {
	f.content, f.err = w.read(ctx, readFile{Path: path})
	return f
}

func (f file) version() string {
	switch {
	case errors.Is(f.err, fs.ErrNotExist):
		return "absent"
	case f.err != nil:
		return "unreadable"
	}
	return fmt.Sprintf("%x", sha256.Sum256(f.content))
}

// commit makes a change, unless the file is no longer the one that the approver's diff was made from.
// An approver who edits the call to name another file has seen no diff of that one.
func commit(ctx context.Context, w workspace, c change, basis string) (any, error) {
	old := load(ctx, w, c.path())
	if version, path, _ := strings.Cut(basis, " "); path == filepath.Clean(c.path()) && version != old.version() {
		return nil, fmt.Errorf("%s has changed since the diff was shown, so nothing was written; read it and try again", c.path())
	}
	content, err := c.apply(old)
	if err != nil {
		return nil, err
	}
	return map[string]int{"bytesWritten": len(content)}, w.write(ctx, c.path(), content)
}

func changeOf(call harness.Call) change {
	var c change
	switch {
	case call.Invalid != "":
	case call.Tool == "write_file":
		c = &writeFile{}
	case call.Tool == "edit_file":
		c = &editFile{}
	}
	if c == nil || json.Unmarshal(call.Input, c) != nil {
		return nil
	}
	return c
}

// addPreviews gives each of a reply's changes a diff. It starts from the file as the reply's earlier changes
// leave it, since they run first.
func addPreviews(ctx context.Context, w workspace, calls []harness.Call) {
	for i, call := range calls {
		if call.Tool != "write_file" && call.Tool != "edit_file" {
			continue
		}
		calls[i].Preview = func() (diff, basis string) {
			c := changeOf(call)
			path := filepath.Clean(c.path())
			old := load(ctx, w, c.path())
			for _, earlier := range calls[:i] {
				if before := changeOf(earlier); before != nil && filepath.Clean(before.path()) == path {
					if content, err := before.apply(old); err == nil {
						old = file{content: content}
					}
				}
			}
			return diffOf(c, old), old.version() + " " + path
		}
	}
}

// diffOf is empty if the change cannot be made, or if what it replaces cannot be read.
func diffOf(c change, old file) string {
	content, err := c.apply(old)
	from := c.path()
	if errors.Is(old.err, fs.ErrNotExist) {
		from, old.err = "/dev/null", nil
	}
	if err != nil || old.err != nil {
		return ""
	}
	// A path could otherwise add lines of its own to the diff.
	oneLine := strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace
	return udiff.Unified(oneLine(from), oneLine(c.path()), string(old.content), string(content))
}
