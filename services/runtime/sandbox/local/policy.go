package local

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/internal/launcher"
	"github.com/reins-dev/reins/services/runtime/sandbox/internal/realpath"
)

// grants gathers the paths of one command's policy.
type grants struct {
	launcher.Policy
	// closed are left out of any readable folder that holds them.
	closed []string
}

func (b *box) policy(command sandbox.Command) (*launcher.Policy, error) {
	g := grants{closed: slices.Concat(b.hidden, b.host.private, []string{b.state})}
	if b.userHome != "" {
		g.closed = append(g.closed, b.userHome)
	}
	g.Reachable, g.Limits = b.proxy.Reachable(), b.host.limits
	g.Writable = []string{b.workspace, b.layout.Home, b.layout.Temp}
	for _, path := range command.Writable {
		if resolved, ok := g.resolve(realpath.From(b.workspace, path)); ok {
			if err := b.checkWritable(resolved); err != nil {
				return nil, fmt.Errorf("writable path: %w", err)
			}
			g.Writable = append(g.Writable, resolved)
		}
	}
	// The caller's paths may lie inside a hidden folder, as a harness's config does. The host's may not,
	// and a PATH entry such as / that holds the home folder is no toolchain.
	for _, path := range command.Readable {
		if resolved, ok := g.resolve(realpath.From(b.workspace, path)); ok {
			g.read(resolved)
		}
	}
	shared := slices.Clone(b.host.readable)
	for _, path := range b.host.programs {
		if program, ok := g.resolve(path); ok {
			shared = append(shared, b.host.toolchain(filepath.Dir(program))...)
		}
	}
	for _, path := range shared {
		if resolved, ok := g.resolve(path); ok && !realpath.Within(resolved, b.hidden...) && !realpath.Within(b.userHome, resolved) {
			g.read(resolved)
		}
	}
	return &g.Policy, nil
}

// resolve refuses a path that passes through a link in a writable folder: the agent could aim that anywhere.
func (g *grants) resolve(path string) (string, bool) {
	resolved, links := realpath.Resolve(path)
	return resolved, !slices.ContainsFunc(links, func(link string) bool { return realpath.Within(link, g.Writable...) })
}

// read grants a path, or its entries one by one if it holds something closed.
func (g *grants) read(path string) {
	if slices.Contains(g.closed, path) || realpath.Within(path, g.Readable...) {
		return
	}
	if !slices.ContainsFunc(g.closed, func(closed string) bool { return realpath.Within(closed, path) }) {
		g.Readable = append(g.Readable, path)
		return
	}
	entries, _ := os.ReadDir(path) // what cannot be listed stays closed
	for _, entry := range entries {
		g.read(filepath.Join(path, entry.Name()))
	}
}
