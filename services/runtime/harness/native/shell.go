package native

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const defaultTimeoutSeconds = 600

type shell struct {
	Command        string  `json:"command"`
	TimeoutSeconds float64 `json:"timeoutSeconds"`
}

type shellOutput struct {
	ExitCode int    `json:"exitCode"`
	Output   string `json:"output"`
}

func (shell) describe(_ context.Context, _ workspace, call *harness.Call) {
	call.Prompt = "Run a shell command"
}

func (s shell) run(ctx context.Context, w workspace, _ harness.Step) (any, error) {
	timeout := time.Duration(cmp.Or(s.TimeoutSeconds, defaultTimeoutSeconds)) * time.Second
	ctx, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	args := []string{"/bin/sh", "-c", s.Command}
	if runtime.GOOS == "windows" {
		args = []string{"cmd", "/c", s.Command}
	}
	output := harness.NewOutput(maxOutput)
	process, err := w.start(ctx, sandbox.Command{Args: args, Stdout: output, Stderr: output})
	if err != nil {
		return nil, err
	}
	code, err := process.Wait()
	result := shellOutput{code, output.String()}
	switch {
	case ctx.Err() != nil:
		return nil, failure{fmt.Sprintf("the command was killed after %s", timeout), result, harness.ErrorTransient}
	case err != nil:
		return nil, failure{err.Error(), result, harness.ErrorInternal}
	case code != 0:
		return nil, failure{fmt.Sprintf("exit status %d", code), result, harness.ErrorInternal}
	}
	return result, nil
}
