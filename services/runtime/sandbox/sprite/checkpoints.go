package sprite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// liveDisk is listed among the checkpoints, and restores nothing.
const liveDisk = "Current"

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
