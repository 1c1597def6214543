package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/internal/launcher"
	"github.com/reins-dev/reins/services/runtime/sandbox/internal/realpath"
)

// process is done only once the guard knows so, which lets the next Notices settle the workspace.
type process struct {
	*launcher.Process
	released chan struct{}
}

func (p process) Wait() (int, error) {
	<-p.released
	return p.Process.Wait()
}

func (b *box) Start(ctx context.Context, command sandbox.Command) (sandbox.Process, error) {
	if err := b.enter(ctx); err != nil {
		return nil, err
	}
	started, err := b.launch(command)
	if err != nil {
		b.busy.Done()
		return nil, err
	}
	p := process{started, make(chan struct{})}
	go func() {
		select {
		case <-ctx.Done():
		case <-b.life.Done():
		case <-p.Gone():
		}
		p.Kill()
		<-p.Gone()
		b.guard.End()
		close(p.released)
		b.busy.Done()
	}()
	return p, nil
}

func (b *box) launch(command sandbox.Command) (*launcher.Process, error) {
	if err := b.prepare(); err != nil {
		return nil, err
	}
	job, err := b.job(command)
	if err != nil {
		return nil, err
	}
	if err := b.guard.Begin(); err != nil {
		return nil, err
	}
	started, err := launcher.Start(job, launcher.Streams{Stdin: command.Stdin, Stdout: command.Stdout, Stderr: command.Stderr})
	if err != nil {
		b.guard.End()
	}
	return started, err
}

// prepare does what Open put off.
func (b *box) prepare() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.unconfined {
		if err := b.needProxy(); err != nil {
			return err
		}
	}
	if b.host == nil {
		if err := furnish(b.layout); err != nil {
			return fmt.Errorf("make the agent's home folder: %w", err)
		}
		b.host = surveyHost(b.userHome)
	}
	return nil
}

func (b *box) job(command sandbox.Command) (job launcher.Job, err error) {
	if len(command.Args) == 0 {
		return job, errors.New("the command is empty")
	}
	if slices.ContainsFunc(slices.Concat(command.Args, command.Env), func(text string) bool { return strings.Contains(text, "\x00") }) {
		return job, errors.New("the command or its environment holds a NUL character")
	}
	job = launcher.Job{Args: command.Args, Dir: realpath.From(b.workspace, command.Dir)}
	if info, err := os.Stat(job.Dir); err != nil || !info.IsDir() {
		return job, fmt.Errorf("the command's folder %q does not exist", command.Dir)
	}
	env, err := b.environment(command.Env)
	if err != nil {
		return job, err
	}
	for name, value := range env {
		job.Env = append(job.Env, name+"="+value)
	}
	slices.Sort(job.Env)
	if job.Path, err = findProgram(command.Args[0], job.Dir, env["PATH"]); err != nil {
		return job, err
	}
	if !b.unconfined {
		job.Policy, err = b.policy(command)
	}
	return job, err
}

// findProgram searches the command's PATH, where exec.LookPath would search the server's.
func findProgram(name, dir, searchPath string) (string, error) {
	if filepath.Base(name) != name {
		return exec.LookPath(realpath.From(dir, name))
	}
	for _, folder := range filepath.SplitList(searchPath) {
		if path, err := exec.LookPath(filepath.Join(realpath.From(dir, folder), name)); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}
