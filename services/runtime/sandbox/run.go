package sandbox

import (
	"context"
	"fmt"
	"strings"
)

// Run runs a command to its end and returns its exit code. If ctx ends first, the error is ctx's.
func Run(ctx context.Context, box Sandbox, command Command) (int, error) {
	process, err := box.Start(ctx, command)
	if err != nil {
		return -1, err
	}
	code, err := process.Wait()
	if ctx.Err() != nil && (code != 0 || err != nil) {
		return code, ctx.Err()
	}
	return code, err
}

// Succeed runs a command, and fails with the end of its error output unless it exits with 0.
func Succeed(ctx context.Context, box Sandbox, command Command) error {
	var complaint tail
	command.Stderr = &complaint
	code, err := Run(ctx, box, command)
	if err != nil || code == 0 {
		return err
	}
	if said := strings.TrimSpace(strings.ToValidUTF8(string(complaint), "\uFFFD")); said != "" {
		return fmt.Errorf("exit status %d: %s", code, said)
	}
	return fmt.Errorf("exit status %d", code)
}

type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 2048
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(p), nil
}
