package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
)

// capped is a sandbox provider: the local one, with a limit on each process's CPU time.
type capped struct{ local.Provider }

func cpuSeconds(spec sandbox.Spec) (int, error) {
	var options struct {
		CPUSeconds int `json:"cpuSeconds"`
	}
	if json.Unmarshal(spec.Options, &options) != nil || options.CPUSeconds <= 0 {
		return 0, errors.New("options.cpuSeconds must be a positive number")
	}
	return options.CPUSeconds, nil
}

func (capped) Check(spec sandbox.Spec) error {
	_, err := cpuSeconds(spec)
	return err
}

func (c capped) Open(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	seconds, err := cpuSeconds(spec)
	if err != nil {
		return nil, err
	}
	box, err := c.Provider.Open(ctx, spec)
	return cappedBox{box, seconds}, err
}

type cappedBox struct {
	sandbox.Sandbox
	seconds int
}

func (b cappedBox) Start(ctx context.Context, command sandbox.Command) (sandbox.Process, error) {
	if len(command.Args) > 0 {
		command.Args = append([]string{"sh", "-c", fmt.Sprintf(`ulimit -t %d && exec "$@"`, b.seconds), "sh"}, command.Args...)
	}
	return b.Sandbox.Start(ctx, command)
}
