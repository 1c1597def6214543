package site

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/rmtree"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
)

// recordFile, in a start's folder, is the Site. It is on disk before anything is made outside that folder, so
// Remove knows what to undo after a crash at any moment.
const recordFile = "site.json"

// Make makes what is missing of the sandbox and the workspace. After an error, Remove undoes it.
func (s Site) Make(ctx context.Context) error {
	spec, err := s.Spec()
	if err != nil {
		return err
	}
	if err := s.Adopt(); err != nil || s.Plan.Plain() {
		return err
	}
	if err := s.makeSandbox(ctx, spec); err != nil {
		return Blame(ctx, "sandbox", err)
	}
	return Blame(ctx, "workspace", s.makeWorkspace(ctx, spec))
}

// Adopt makes the start's folder, so that Remove on this replica removes the site, whichever replica made it.
func (s Site) Adopt() error {
	if err := os.MkdirAll(s.Folder(), 0o700); err != nil {
		return err
	}
	for _, dir := range []string{s.Starts, filepath.Dir(s.Starts), filepath.Dir(filepath.Dir(s.Starts))} {
		datadir.SyncDir(dir)
	}
	if s.Plan.Plain() {
		return nil
	}
	return datadir.Dir(s.Folder()).Write(recordFile, string(exactjson.Encode(s)))
}

func (s Site) makeSandbox(ctx context.Context, spec sandbox.Spec) (err error) {
	provider, exists := s.provider(), false
	if spec.Lifecycle != sandbox.Ephemeral {
		exists, err = provider.Exists(ctx, spec)
	}
	switch {
	case err != nil || exists:
	case spec.Lifecycle == sandbox.Attached:
		return fault.Field("sandbox.name", "there is no sandbox %q to attach to; the lifecycle durable would make it", spec.Name)
	default:
		err = provider.Create(ctx, spec)
	}
	if starter, ok := provider.(sandbox.Starter); ok && err == nil {
		err = starter.Start(ctx, spec)
	}
	return err
}

// draft is where a durable workspace is filled, so that a later start never takes half of one for the whole.
func (s Site) draft() string { return path.Join(path.Dir(filepath.ToSlash(s.root())), ".reins-"+s.ID) }

func (s Site) makeWorkspace(ctx context.Context, spec sandbox.Spec) error {
	return s.withFolders(ctx, spec, func(folders folders) error {
		root, content := spec.Workspace, s.content()
		exists, err := folders.exists(ctx, root)
		switch {
		case err != nil:
			return err
		case exists:
			return s.with(ctx, spec, func(box sandbox.Sandbox) error { return s.kind().Verify(ctx, box, content) })
		case s.Plan.Workspace.Lifecycle == sandbox.Attached:
			return fault.Field("workspace.root", "%s is not a folder; the lifecycle durable would make it", root)
		case s.Plan.Workspace.Lifecycle == sandbox.Ephemeral:
			return s.fill(ctx, folders, spec)
		}
		spec.Workspace = s.draft()
		if err := s.fill(ctx, folders, spec); err != nil {
			return err
		}
		return folders.rename(ctx, s.draft(), root)
	})
}

// fill uses a sandbox of its own, since the source's hosts and token are not for the agent.
func (s Site) fill(ctx context.Context, folders folders, spec sandbox.Spec) error {
	content := s.content()
	hosts, err := s.kind().Check(content)
	if err != nil {
		return err
	}
	if content.Token, err = secret("workspace.tokenEnv", s.Plan.Workspace.TokenEnv); err != nil {
		return err
	}
	if err := folders.create(ctx, spec.Workspace); err != nil {
		return err
	}
	spec.Furnishing, spec.AllowHosts = true, slices.Concat(spec.AllowHosts, hosts)
	if s.Plan.Sandbox.Provider == plan.Local {
		spec.StateDir, spec.KeptDir = filepath.Join(s.Folder(), "furnishing"), ""
		// The source may be a folder that a confined agent writes to, and must not become its way out.
		spec.Unconfined = spec.Unconfined && local.CanConfine() != nil
	}
	return s.with(ctx, spec, func(box sandbox.Sandbox) error { return s.kind().Fill(ctx, box, content) })
}

func (s Site) with(ctx context.Context, spec sandbox.Spec, use func(sandbox.Sandbox) error) error {
	box, err := s.Open(ctx, spec)
	if err != nil {
		return err
	}
	err = use(box)
	if closeErr := box.Close(); err == nil {
		return closeErr
	}
	return err
}

// Remove removes all that is ephemeral of a start, however far that got. After an error it can be called again.
func (h Host) Remove(ctx context.Context, id string) error {
	s := Site{Host: h, ID: id}
	record, err := datadir.Dir(s.Folder()).Read(recordFile)
	if err == nil {
		if err = json.Unmarshal([]byte(record), &s); err == nil {
			// A folder that was copied or renamed still speaks only for the start that it is named for.
			s.ID = id
			err = s.release(ctx)
		}
		if err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return rmtree.Remove(s.Folder())
}

// release removes what a start made outside its folder and must not leave.
func (s Site) release(ctx context.Context) error {
	provider := s.provider()
	if provider == nil {
		return fmt.Errorf("the provider %s is not registered", s.Plan.Sandbox.Provider)
	}
	spec, err := s.Spec()
	if err != nil {
		return err
	}
	unwanted := map[sandbox.Lifecycle]string{sandbox.Ephemeral: spec.Workspace, sandbox.Durable: s.draft()}[s.Plan.Workspace.Lifecycle]
	if spec.Lifecycle == sandbox.Ephemeral {
		if err := provider.Delete(ctx, spec); err != nil || provider.Remote() {
			return err
		}
	} else if provider.Remote() {
		if exists, err := provider.Exists(ctx, spec); err != nil || !exists {
			return err
		}
	}
	if unwanted == "" {
		return nil
	}
	return s.withFolders(ctx, spec, func(folders folders) error { return folders.remove(ctx, unwanted) })
}
