package sprite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const (
	pollEvery = time.Second
	// liveDisk is listed among the checkpoints, and restores nothing.
	liveDisk = "Current"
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

// Watch compares listings, since the API's reference does not say which messages its own watch takes.
func (b *box) Watch(ctx context.Context, name string, recursive bool, report func(sandbox.Change)) error {
	return b.inWorkspace(ctx, "watch", name, func(query url.Values, mode string) error {
		if mode == "" {
			return fs.ErrNotExist
		}
		before, err := b.survey(ctx, query.Get("path"), recursive)
		if err != nil {
			return err
		}
		report(sandbox.Change{Type: sandbox.Ready})
		for {
			if err := pause.For(ctx, pollEvery); err != nil {
				return err
			}
			now, err := b.survey(ctx, query.Get("path"), recursive)
			if err != nil {
				return err
			}
			compare(before, now, report)
			before = now
		}
	})
}

type stamp struct{ mode, content string }

func (b *box) survey(ctx context.Context, folder string, recursive bool) (map[string]stamp, error) {
	args := []string{"find", folder, "-ignore_readdir_race", "-mindepth", "1"}
	if !recursive {
		args = append(args, "-maxdepth", "1")
	}
	listing, err := b.output(ctx, append(args, "-type", "d", "-printf", `%m - %p\0`, "-o", "-printf", `%m %s,%T@ %p\0`)...)
	stamps := map[string]stamp{}
	for line := range strings.SplitSeq(listing, "\x00") {
		if fields := strings.SplitN(line, " ", 3); len(fields) == 3 {
			stamps[strings.TrimPrefix(strings.TrimPrefix(fields[2], b.layout.Workspace), "/")] = stamp{fields[0], fields[1]}
		}
	}
	return stamps, err
}

func compare(before, now map[string]stamp, report func(sandbox.Change)) {
	either := maps.Clone(before)
	maps.Copy(either, now)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		switch was, is := before[name], now[name]; {
		case was == is:
		case was == stamp{}:
			report(sandbox.Change{Type: sandbox.Created, Path: name})
		case is == stamp{}:
			report(sandbox.Change{Type: sandbox.Removed, Path: name})
		case was.content != is.content:
			report(sandbox.Change{Type: sandbox.Written, Path: name})
		default:
			report(sandbox.Change{Type: sandbox.ModeChanged, Path: name})
		}
	}
}

func (b *box) Checkpoints(ctx context.Context) (all []sandbox.Checkpoint, _ error) {
	var listing []struct {
		ID      string    `json:"id"`
		Comment string    `json:"comment"`
		Created time.Time `json:"create_time"`
	}
	err := b.get(ctx, "/checkpoints", nil, &listing)
	for _, saved := range listing {
		if saved.ID != liveDisk {
			all = append(all, sandbox.Checkpoint{ID: saved.ID, Comment: saved.Comment, Created: saved.Created})
		}
	}
	slices.SortStableFunc(all, func(a, b sandbox.Checkpoint) int { return a.Created.Compare(b.Created) })
	return all, err
}

// Checkpoint finds what it made in the listing, since the service names it only in words meant for people.
func (b *box) Checkpoint(ctx context.Context, comment string) (sandbox.Checkpoint, error) {
	before, err := b.Checkpoints(ctx)
	if err == nil {
		err = b.await(ctx, "/checkpoint", map[string]string{"comment": comment})
	}
	if err != nil {
		return sandbox.Checkpoint{}, err
	}
	after, err := b.Checkpoints(ctx)
	for _, saved := range after {
		if saved.Comment == comment && !slices.ContainsFunc(before, func(old sandbox.Checkpoint) bool { return old.ID == saved.ID }) {
			return saved, nil
		}
	}
	return sandbox.Checkpoint{}, errors.Join(errors.New("the Sprites service does not list the new checkpoint"), err)
}

func (b *box) Restore(ctx context.Context, id string) error { return b.restore(ctx, id) }

func (b *box) DeleteCheckpoint(ctx context.Context, id string) error {
	return onCheckpoint(id, func(route string) error {
		_, err := b.call(ctx, http.MethodDelete, b.url(route, nil), nil, maxReply)
		return err
	})
}

func (c client) restore(ctx context.Context, id string) error {
	return onCheckpoint(id, func(route string) error {
		err := c.await(ctx, route+"/restore", nil)
		// The service says so in its progress, after a status of 200.
		if err != nil && strings.Contains(err.Error(), "checkpoints/"+id+" not found") {
			return fs.ErrNotExist
		}
		return err
	})
}

// onCheckpoint keeps an id from naming anything else, such as the sprite itself.
func onCheckpoint(id string, do func(route string) error) error {
	err := fs.ErrNotExist
	if strings.Trim(id, ".") != "" && !strings.Contains(id, "/") && id != liveDisk {
		err = do("/checkpoints/" + url.PathEscape(id))
	}
	if err != nil {
		return fmt.Errorf("checkpoint %q: %w", id, err)
	}
	return nil
}
