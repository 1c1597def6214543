// Package launcher runs one command under a small process of its own: a second copy of this program,
// which confines the command, answers the system calls that need judgement, and ends all that it started.
package launcher

import (
	"io"
	"net/netip"
	"os"
	"os/exec"
)

// Job is a command and its bounds.
type Job struct {
	Path string
	Args []string
	Dir  string
	Env  []string
	// Policy is nil for a command that runs unconfined.
	Policy *Policy
}

// Policy lists all that a confined command may touch. Its paths hold no symbolic links.
type Policy struct {
	Readable []string
	Writable []string
	// Reachable are the loopback addresses open to the command, besides its own listeners.
	Reachable []netip.AddrPort
	Limits    Limits
}

// Streams are a command's standard streams. Any may be nil.
type Streams struct {
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
}

// Process is a running Job.
type Process struct {
	kill func()
	gone chan struct{}
	done chan struct{}
	code int
	err  error
}

func newProcess(kill func()) *Process {
	return &Process{kill: kill, gone: make(chan struct{}), done: make(chan struct{})}
}

// Kill ends the command and its descendants.
func (p *Process) Kill() { p.kill() }

// Gone is closed once no process is left, though output may still be on its way to a slow writer.
func (p *Process) Gone() <-chan struct{} { return p.gone }

// Wait returns the exit code, which is 128 plus the signal's number for a command that a signal ended.
func (p *Process) Wait() (int, error) {
	<-p.done
	return p.code, p.err
}

func (p *Process) collect(cmd *exec.Cmd) {
	defer close(p.done)
	err := cmd.Wait()
	if p.code = cmd.ProcessState.ExitCode(); p.code <= 0 {
		p.err = err
	}
}

// start copies the input itself, because exec would wait for a reader that may never end.
func (s Streams) start(cmd *exec.Cmd) error {
	cmd.Stdout, cmd.Stderr = s.Stdout, s.Stderr
	if _, isFile := s.Stdin.(*os.File); isFile || s.Stdin == nil {
		cmd.Stdin = s.Stdin
		return cmd.Start()
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(input, s.Stdin) // a command need not read its input
		input.Close()
	}()
	return nil
}
