package local

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/internal/realpath"
)

// places are a spec's paths, absolute and free of links.
type places struct {
	workspace string
	state     string
	kept      string
	hidden    []string
	// userHome is the home folder of the user that Reins runs as, if there is one.
	userHome string
}

func locate(spec sandbox.Spec) (places, error) {
	if spec.Workspace == "" || spec.StateDir == "" {
		return places{}, errors.New("a sandbox needs both a workspace and a state folder")
	}
	var failure error
	resolve := func(path string) string {
		path, err := filepath.Abs(path)
		failure = errors.Join(failure, err)
		path, _ = realpath.Resolve(path)
		return path
	}
	p := places{workspace: resolve(spec.Workspace), state: resolve(spec.StateDir), kept: resolve(cmp.Or(spec.KeptDir, spec.StateDir))}
	for _, path := range spec.Hidden {
		if path != "" {
			p.hidden = append(p.hidden, resolve(path))
		}
	}
	if home, err := os.UserHomeDir(); err == nil {
		p.userHome = resolve(home)
	}
	if info, err := os.Stat(p.workspace); err != nil {
		return places{}, fmt.Errorf("workspace: %w", err)
	} else if !info.IsDir() {
		return places{}, fmt.Errorf("workspace: %s is not a folder", spec.Workspace)
	}
	return p, failure
}

// checkApart refuses a workspace that holds what an agent must not reach.
func (p places) checkApart() error {
	if err := p.checkWritable(p.workspace); err != nil {
		return fmt.Errorf("workspace: %w", err)
	}
	return nil
}

// checkWritable is needed because Landlock can only grant: all that lies in a writable folder is writable.
func (p places) checkWritable(folder string) error {
	if p.userHome != "" && realpath.Within(p.userHome, folder) {
		return fmt.Errorf("%s is or holds the home folder, with its keys and start-up files; use a project's folder", folder)
	}
	for _, path := range append([]string{p.state}, p.hidden...) {
		if realpath.Within(path, folder) {
			return fmt.Errorf("%s holds %s, which an agent must not reach; move one of them", folder, path)
		}
	}
	return nil
}
