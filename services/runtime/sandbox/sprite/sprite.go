// Package sprite is the sandbox in a Sprite, a virtual machine of Fly.io's. docs/plans/sprites.md describes it.
package sprite

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// Provider makes Sprites.
type Provider struct{}

type options struct {
	// Checkpoint is restored at each start of the agent.
	Checkpoint string `json:"checkpoint"`
}

func optionsOf(spec sandbox.Spec) (given options, err error) {
	if spec.Options != nil && json.Unmarshal(spec.Options, &given, json.RejectUnknownMembers(true)) != nil {
		err = errors.New("options: the only one is checkpoint, which is text")
	}
	return given, err
}

// Remote implements sandbox.Provider.
func (Provider) Remote() bool { return true }

// Check implements sandbox.Provider.
func (Provider) Check(spec sandbox.Spec) error {
	given, err := optionsOf(spec)
	if err != nil {
		return err
	}
	service, err := url.Parse(spec.BaseURL)
	if err != nil {
		return err
	}
	ip, _ := netip.ParseAddr(service.Hostname())
	switch {
	case service.Scheme != "https" && !ip.IsLoopback() && service.Hostname() != "localhost":
		return errors.New("baseUrl: must be https, since the token is sent there")
	case spec.Unconfined:
		return errors.New("isolation: none has no effect with a sprite")
	case given.Checkpoint != "" && spec.Lifecycle == sandbox.Ephemeral:
		return errors.New("options.checkpoint: a new sprite has no checkpoints")
	case len(spec.AllowHosts) > 0 && spec.Lifecycle == sandbox.Attached:
		return errors.New("network.allow: an attached sprite keeps its own network policy, which Reins does not change")
	}
	_, err = rulesFor(spec.AllowHosts)
	return err
}

type rule struct {
	Domain string `json:"domain"`
	Action string `json:"action"`
}

func rulesFor(hosts []string) (rules []rule, _ error) {
	domain := regexp.MustCompile(`^(\*\.)?([a-z0-9_-]+\.)*[a-z][a-z0-9-]*$`)
	for _, host := range hosts {
		if host = strings.ToLower(host); !domain.MatchString(host) {
			return nil, fmt.Errorf("network.allow: %q is not a name or a *.domain; a sprite's policy knows no ports or addresses", host)
		}
		rules = append(rules, rule{host, "allow"})
	}
	return append(rules, rule{"*", "deny"}), nil
}

// Exists implements sandbox.Provider.
func (Provider) Exists(ctx context.Context, spec sandbox.Spec) (bool, error) {
	err := newClient(spec).get(ctx, "", nil, &struct{}{})
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Create implements sandbox.Provider.
func (Provider) Create(ctx context.Context, spec sandbox.Spec) error {
	c := newClient(spec)
	// A request that was abandoned could make the sprite after the Delete that is meant to undo it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	_, err := c.call(ctx, http.MethodPost, c.sprites, map[string]string{"name": c.name}, maxReply)
	return err
}

// Start implements sandbox.Starter.
func (Provider) Start(ctx context.Context, spec sandbox.Spec) error {
	given, err := optionsOf(spec)
	if err != nil || given.Checkpoint == "" {
		return err
	}
	return newClient(spec).restore(ctx, given.Checkpoint)
}

// Delete implements sandbox.Provider.
func (Provider) Delete(ctx context.Context, spec sandbox.Spec) error {
	c := newClient(spec)
	if _, err := c.call(ctx, http.MethodDelete, c.url("", nil), nil, maxReply); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

type box struct {
	client
	layout sandbox.Layout

	// life ends with Close, which then waits for busy.
	life context.Context
	end  context.CancelFunc
	mu   sync.Mutex
	busy sync.WaitGroup
}

// Open implements sandbox.Provider. It ignores spec.Model: no proxy stands between a sprite and a model.
func (Provider) Open(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	b := &box{client: newClient(spec), layout: sandbox.Layout{Workspace: "/", Temp: "/tmp"}}
	b.life, b.end = context.WithCancel(context.Background())
	err := b.confine(ctx, spec)
	if err == nil {
		err = b.locate(ctx, spec.Workspace)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the sprite %q is gone", spec.Name)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *box) confine(ctx context.Context, spec sandbox.Spec) error {
	if spec.Lifecycle == sandbox.Attached {
		return nil
	}
	rules, err := rulesFor(spec.AllowHosts)
	if err == nil {
		_, err = b.call(ctx, http.MethodPost, b.url("/policy/network", nil), map[string][]rule{"rules": rules}, maxReply)
	}
	return err
}

func (b *box) locate(ctx context.Context, workspace string) error {
	found, err := b.output(ctx, "sh", "-c", `cd && printf '%s\0' "$HOME" && realpath -ez -- "$1"`, "sh", workspace)
	if err != nil {
		return err
	}
	b.layout.Home, found, _ = strings.Cut(found, "\x00")
	if b.layout.Workspace = strings.TrimSuffix(found, "\x00"); !path.IsAbs(b.layout.Workspace) {
		return fmt.Errorf("the workspace %q was not found in the sprite", workspace)
	}
	return nil
}

func (b *box) Layout() sandbox.Layout { return b.layout }

// Notices has nothing to tell: the service does not report what its policy blocks.
func (b *box) Notices() []sandbox.Notice { return nil }

func (b *box) Close() error {
	b.mu.Lock()
	b.end()
	b.mu.Unlock()
	b.busy.Wait()
	return nil
}
