package local

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/reins-dev/reins/internal/rmtree"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// Provider makes local sandboxes. What one keeps is a folder, with the agent's HOME and its checkpoints.
type Provider struct{}

func keptDir(spec sandbox.Spec) string { return filepath.Clean(cmp.Or(spec.KeptDir, spec.StateDir)) }

// Remote implements sandbox.Provider.
func (Provider) Remote() bool { return false }

// Check implements sandbox.Provider. What depends on the machine is left to Open.
func (Provider) Check(sandbox.Spec) error { return nil }

// Exists implements sandbox.Provider.
func (Provider) Exists(_ context.Context, spec sandbox.Spec) (bool, error) {
	_, err := os.Stat(keptDir(spec))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Create implements sandbox.Provider.
func (Provider) Create(_ context.Context, spec sandbox.Spec) error {
	return os.MkdirAll(keptDir(spec), 0o700)
}

// Open implements sandbox.Provider.
func (Provider) Open(_ context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	return Open(spec)
}

// Delete implements sandbox.Provider.
func (Provider) Delete(_ context.Context, spec sandbox.Spec) error {
	return rmtree.Remove(keptDir(spec))
}
