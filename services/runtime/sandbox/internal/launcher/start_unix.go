//go:build unix

package launcher

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// Start runs a job, and returns once its command has started.
func Start(job Job, streams Streams) (*Process, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	// The launcher ends everything when the lifeline closes, which the kernel sees to if this process dies.
	orders, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer orders.Close()
	status, reports, err := os.Pipe()
	if err != nil {
		lifeline.Close()
		return nil, err
	}
	cmd := &exec.Cmd{
		Path:        self,
		Args:        []string{"reins", launcherFlag},
		Env:         launcherEnv(),
		Dir:         "/",
		ExtraFiles:  []*os.File{orders, reports},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if job.Policy != nil && Separates() {
		cmd.SysProcAttr = inNamespaces()
	}
	err = streams.start(cmd)
	orders.Close()
	reports.Close()
	if err != nil {
		lifeline.Close()
		status.Close()
		return nil, fmt.Errorf("start the launcher: %w", err)
	}

	process := newProcess(func() { lifeline.Close() })
	err = handOver(job, lifeline, status)
	go process.collect(cmd)
	go func() {
		_, _ = io.Copy(io.Discard, status) // ends when the launcher does
		status.Close()
		lifeline.Close()
		close(process.gone)
	}()
	if err != nil {
		process.Kill()
		return nil, err
	}
	return process, nil
}

// launcherEnv keeps a race-detecting build from lingering for a second.
func launcherEnv() []string { return []string{"GORACE=atexit_sleep_ms=0"} }

func handOver(job Job, orders io.Writer, status io.Reader) error {
	var failure string
	err := gob.NewEncoder(orders).Encode(job)
	if err == nil {
		err = gob.NewDecoder(status).Decode(&failure)
	}
	if err != nil {
		return fmt.Errorf("the launcher did not answer: %w", err)
	}
	if failure != "" {
		return errors.New(failure)
	}
	return nil
}
