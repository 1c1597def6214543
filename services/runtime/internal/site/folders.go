package site

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/rmtree"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// folders acts on the disk that holds a workspace.
type folders interface {
	exists(ctx context.Context, path string) (bool, error)
	create(ctx context.Context, path string) error
	// rename fails if the new name is a folder with anything in it.
	rename(ctx context.Context, from, to string) error
	remove(ctx context.Context, path string) error
}

func (s Site) withFolders(ctx context.Context, spec sandbox.Spec, use func(folders) error) error {
	if !s.provider().Remote() {
		return use(hostFolders{})
	}
	spec.Workspace = "."
	return s.with(ctx, spec, func(box sandbox.Sandbox) error { return use(remoteFolders{box}) })
}

type hostFolders struct{}

func (hostFolders) exists(_ context.Context, path string) (bool, error) {
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (hostFolders) create(_ context.Context, path string) error { return os.MkdirAll(path, 0o755) }

func (hostFolders) rename(_ context.Context, from, to string) error {
	defer datadir.SyncDir(filepath.Dir(to))
	return os.Rename(from, to)
}

func (hostFolders) remove(_ context.Context, path string) error { return rmtree.Remove(path) }

type remoteFolders struct{ box sandbox.Sandbox }

func (r remoteFolders) script(ctx context.Context, script string, paths ...string) (string, error) {
	var output strings.Builder
	err := sandbox.Succeed(ctx, r.box, sandbox.Command{Args: append([]string{"sh", "-c", script, "sh"}, paths...), Stdout: &output})
	return output.String(), err
}

func (r remoteFolders) exists(ctx context.Context, path string) (bool, error) {
	output, err := r.script(ctx, `if [ -d "$1" ]; then echo yes; fi`, path)
	return output != "", err
}

func (r remoteFolders) create(ctx context.Context, path string) error {
	_, err := r.script(ctx, `mkdir -p -- "$1"`, path)
	return err
}

func (r remoteFolders) rename(ctx context.Context, from, to string) error {
	_, err := r.script(ctx, `[ ! -e "$2" ] && mv -- "$1" "$2"`, from, to)
	return err
}

func (r remoteFolders) remove(ctx context.Context, path string) error {
	_, err := r.script(ctx, `rm -rf -- "$1" || { chmod -R u+rwX -- "$1"; rm -rf -- "$1"; }`, path)
	return err
}
