// Package gitguard notices changes to the git hooks and config in a workspace, which the user's own git
// would later run outside the sandbox. Landlock cannot protect them: it has no read-only place inside a writable one.
package gitguard

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// Guard compares a workspace with how it was when the agent last began to act.
// What changes while the agent is idle is the user's doing, and is left alone.
type Guard struct {
	workspace string
	statePath string

	mu     sync.Mutex
	loaded bool
	active int
	state  state
	top    folder
}

// state is on disk for as long as there is anything to check or tell, so a crash hides nothing.
type state struct {
	Watching bool
	Baseline map[string]file
	Untold   []sandbox.Notice
}

// New returns a guard that keeps its state in a file outside the agent's reach. It touches nothing yet.
func New(workspace, statePath string) *Guard {
	return &Guard{workspace: workspace, statePath: statePath, top: folder{path: workspace}}
}

func (g *Guard) scan() *scan { return scanWorkspace(&g.top, time.Now()) }

// Begin comes before anything that may change the workspace, and End after it.
func (g *Guard) Begin() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.begin(g.scan)
}

// BeginWrite is Begin for the writing of one resolved path. It refuses a protected one.
func (g *Guard) BeginWrite(path string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.scan()
	if now.protects(path) {
		return fmt.Errorf("git's own files, hooks and config are protected: %w", fs.ErrPermission)
	}
	return g.begin(func() *scan { return now })
}

func (g *Guard) begin(now func() *scan) error {
	if g.load(); !g.state.Watching {
		g.state.Watching, g.state.Baseline = true, now().files
		if err := g.save(); err != nil {
			g.state.Watching = false
			return fmt.Errorf("record the workspace's git hooks and config: %w", err)
		}
	}
	g.active++
	return nil
}

// End balances Begin.
func (g *Guard) End() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.active--
}

// Notices disarms and reports what has changed.
func (g *Guard) Notices() []sandbox.Notice {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.load()
	wasWatching := g.state.Watching
	g.check()
	notices := g.state.Untold
	g.state.Untold = nil
	if len(notices) > 0 || wasWatching != g.state.Watching {
		_ = g.save() // the older state on disk can only repeat a notice
	}
	return notices
}

// Close disarms what has changed, and keeps the notices for the next call of Notices, even by another Guard.
func (g *Guard) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.state.Watching {
		return nil
	}
	g.check()
	return g.save()
}

func (g *Guard) check() {
	if !g.state.Watching {
		return
	}
	before, after := g.state.Baseline, g.scan().files
	g.state.Watching = g.active > 0
	if maps.Equal(before, after) {
		return
	}
	either := maps.Clone(after)
	maps.Copy(either, before)
	settled := maps.Clone(after)
	for _, path := range slices.Sorted(maps.Keys(either)) {
		if before[path] != after[path] {
			g.tell(path, before[path], after[path], settled)
		}
	}
	g.state.Baseline = settled
}

// tell reports one change, and enters in settled what it made of the file. Scanning again instead
// would let a change made in between pass as part of the baseline.
func (g *Guard) tell(path string, before, after file, settled map[string]file) {
	name, _ := filepath.Rel(g.workspace, path)
	verb := "changed"
	if before.Kind == "" {
		verb = "created"
	} else if after.Kind == "" {
		verb = "removed, or is no longer in use,"
	}
	var outcome string
	root, err := os.OpenRoot(g.workspace)
	if err == nil {
		defer root.Close()
		outcome, after, err = g.disarm(root, name, before, after)
	}
	switch {
	case err != nil:
		outcome = fmt.Sprintf("It could not be disabled (%v); review it before you run git here.", err)
	case after.Kind == "":
		delete(settled, path)
	default:
		settled[path] = after
	}
	message := fmt.Sprintf("%q, which git uses outside the sandbox, was %s while the agent ran. %s", name, verb, outcome)
	g.state.Untold = append(g.state.Untold, sandbox.Notice{
		Kind: sandbox.ProtectedFileChanged, Subject: filepath.ToSlash(name), Message: strings.TrimSpace(message),
	})
}

func (g *Guard) load() {
	if g.loaded {
		return
	}
	g.loaded = true
	saved, err := os.Open(g.statePath)
	if errors.Is(err, fs.ErrNotExist) {
		return
	} else if err == nil {
		defer saved.Close()
		err = gob.NewDecoder(saved).Decode(&g.state)
	}
	if err != nil {
		g.state = state{Untold: []sandbox.Notice{{
			Kind: sandbox.ProtectedFileChanged, Subject: ".git",
			Message: fmt.Sprintf("The record of git's hooks and config is unreadable (%v); review them before you run git here.", err),
		}}}
	}
}

func (g *Guard) save() error {
	if !g.state.Watching && len(g.state.Untold) == 0 {
		return os.RemoveAll(g.statePath)
	}
	if err := os.MkdirAll(filepath.Dir(g.statePath), 0o700); err != nil {
		return err
	}
	draft, err := os.OpenFile(g.statePath+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(gob.NewEncoder(draft).Encode(g.state), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), g.statePath)
}
