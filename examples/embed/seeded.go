package main

import (
	"context"
	"encoding/json/v2"
	"errors"

	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/workspace"
)

// seeded is a kind of workspace that begins with the files in its options.
type seeded struct{ workspace.Directory }

func seeds(spec workspace.Spec) (files map[string]string, _ error) {
	if json.Unmarshal(spec.Options, &files) != nil {
		return nil, errors.New("options must map paths to text")
	}
	return files, nil
}

func (seeded) Check(spec workspace.Spec) ([]string, error) {
	_, err := seeds(spec)
	return nil, err
}

func (seeded) Fill(ctx context.Context, box sandbox.Sandbox, spec workspace.Spec) error {
	files, err := seeds(spec)
	for path, text := range files {
		err = errors.Join(err, box.WriteFile(ctx, path, []byte(text)))
	}
	return err
}
