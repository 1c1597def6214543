package sprite

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// inWorkspace resolves a path's links in the sprite, and calls use with the query that names it and its mode, if it exists.
func (b *box) inWorkspace(ctx context.Context, verb, name string, use func(query url.Values, mode string) error) error {
	found, err := b.output(ctx, "sh", "-c", `realpath -mz -- "$1" && { stat -L --printf %a -- "$1" 2>/dev/null || :; }`, "sh", b.from(name))
	resolved, mode, _ := strings.Cut(found, "\x00")
	if err == nil && !strings.HasPrefix(resolved+"/", strings.TrimSuffix(b.layout.Workspace, "/")+"/") {
		err = fmt.Errorf("outside the workspace: %w", fs.ErrPermission)
	}
	if err == nil {
		err = use(url.Values{"path": {resolved}, "workingDir": {b.layout.Workspace}}, mode)
	}
	if err != nil {
		return &fs.PathError{Op: verb, Path: name, Err: err}
	}
	return nil
}

func (b *box) ReadFile(ctx context.Context, name string, limit int64) (content []byte, err error) {
	err = b.inWorkspace(ctx, "read", name, func(query url.Values, _ string) (err error) {
		if content, err = b.call(ctx, http.MethodGet, b.url("/fs/read", query), nil, max(limit, limit+1)); int64(len(content)) > limit {
			content, err = nil, fmt.Errorf("larger than the limit of %d bytes", limit)
		}
		return err
	})
	return content, err
}

func (b *box) WriteFile(ctx context.Context, name string, content []byte) error {
	return b.inWorkspace(ctx, "write", name, func(query url.Values, mode string) error {
		if mode != "" {
			query.Set("mode", fmt.Sprintf("%04s", mode))
		}
		// The API's reference has the first name, and its SDK the second.
		query.Set("mkdir", "true")
		query.Set("mkdirParents", "true")
		_, err := b.call(ctx, http.MethodPut, b.url("/fs/write", query), content, maxReply)
		return err
	})
}

func (b *box) ListFiles(ctx context.Context, name, after string, most int) (files []sandbox.File, err error) {
	var listing struct {
		Entries []struct {
			Name, Type string
			Size       int64
			ModTime    time.Time
			IsDir      bool
		}
	}
	err = b.inWorkspace(ctx, "list", name, func(query url.Values, _ string) error { return b.get(ctx, "/fs/list", query, &listing) })
	for _, entry := range listing.Entries {
		file := sandbox.File{Name: entry.Name, Size: entry.Size, Modified: entry.ModTime}
		if entry.IsDir {
			file.Mode = fs.ModeDir
		} else if entry.Type == "symlink" {
			file.Mode = fs.ModeSymlink
		}
		files = append(files, file)
	}
	slices.SortFunc(files, func(a, b sandbox.File) int { return strings.Compare(a.Name, b.Name) })
	files = slices.DeleteFunc(files, func(file sandbox.File) bool { return file.Name <= after })
	return files[:min(most, len(files))], err
}
