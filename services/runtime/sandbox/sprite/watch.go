package sprite

import (
	"context"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const pollEvery = time.Second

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
