// Package local is the sandbox on the machine that Reins runs on. docs/security/sandbox.md describes it.
package local

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"sync"

	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/internal/gitguard"
	"github.com/reins-dev/reins/services/runtime/sandbox/internal/launcher"
	"github.com/reins-dev/reins/services/runtime/sandbox/internal/proxy"
)

// maxBlocked bounds the blocked connections that are kept between two calls of Notices.
const maxBlocked = 100

var errClosed = errors.New("the sandbox is closed")

// Main must come first in main. It hides the passwords in the command line, which commands can read.
func Main() { hidePasswords() }

// CanConfine says why this system cannot confine an agent, if it cannot.
func CanConfine() error { return launcher.CanConfine() }

type box struct {
	places
	layout     sandbox.Layout
	unconfined bool
	furnishing bool
	allowed    proxy.Allowlist
	guard      *gitguard.Guard

	// life ends with Close, which then waits for busy.
	life context.Context
	end  context.CancelFunc
	busy sync.WaitGroup

	mu      sync.Mutex
	proxy   *proxy.Proxy
	host    *host
	blocked []sandbox.Notice
}

// Open checks a spec and returns its sandbox. It starts no process and makes no file.
func Open(spec sandbox.Spec) (sandbox.Sandbox, error) {
	places, err := locate(spec)
	if err != nil {
		return nil, err
	}
	if !spec.Unconfined {
		if err := launcher.CanConfine(); err != nil {
			return nil, fmt.Errorf("this system cannot confine an agent: %w; to run it unconfined, set `isolation: none` in the plan's sandbox", err)
		}
		if err := places.checkApart(); err != nil {
			return nil, err
		}
	}
	b := &box{
		places:     places,
		layout:     sandbox.Layout{Workspace: places.workspace, Home: filepath.Join(places.kept, "home"), Temp: filepath.Join(places.state, "tmp")},
		unconfined: spec.Unconfined,
		furnishing: spec.Furnishing,
		guard:      gitguard.New(places.workspace, filepath.Join(places.state, "git-baseline")),
	}
	if b.allowed, err = proxy.ParseAllowlist(spec.AllowHosts); err != nil {
		return nil, err
	}
	if spec.Model != nil { // the layout names the proxy's port, so it cannot wait
		if b.proxy, err = proxy.Start(b.allowed, spec.Model, b.noteBlocked); err != nil {
			return nil, err
		}
		b.layout.ModelURL, b.layout.ModelKeys = b.proxy.Model()
	}
	b.layout.Host = b
	b.life, b.end = context.WithCancel(context.Background())
	return b, nil
}

func (b *box) Layout() sandbox.Layout { return b.layout }

func (b *box) Serve(handler http.Handler) (url string, stop func(), err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() != nil {
		return "", nil, errClosed
	} else if err := b.needProxy(); err != nil {
		return "", nil, err
	}
	url, stop = b.proxy.Serve(handler)
	return url, stop, nil
}

// needProxy is called with mu held.
func (b *box) needProxy() (err error) {
	if b.proxy == nil {
		b.proxy, err = proxy.Start(b.allowed, nil, b.noteBlocked)
	}
	return err
}

func (b *box) noteBlocked(notice sandbox.Notice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.blocked) < maxBlocked && !slices.Contains(b.blocked, notice) {
		b.blocked = append(b.blocked, notice)
	}
}

func (b *box) Notices() []sandbox.Notice {
	changes := b.guard.Notices()
	b.mu.Lock()
	defer b.mu.Unlock()
	notices := append(b.blocked, changes...) //nolint:gocritic // the slice is handed over
	b.blocked = nil
	return notices
}

// enter holds Close back until the caller calls busy.Done.
func (b *box) enter(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() != nil {
		return errClosed
	} else if err := ctx.Err(); err != nil {
		return err
	}
	b.busy.Add(1)
	return nil
}

func (b *box) Close() error {
	b.mu.Lock()
	b.end()
	b.mu.Unlock()
	b.busy.Wait()
	var err error
	if !b.furnishing {
		err = b.guard.Close()
	}
	if b.proxy != nil {
		err = errors.Join(err, b.proxy.Close())
	}
	return err
}
