package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// patience is generous because tests share their machine.
const patience = 2 * time.Minute

// Program says how to run a server.
type Program struct {
	// Name names its log, and is unique in the yard.
	Name string
	Path string
	Args []string
	// Env is its whole environment.
	Env []string
	Dir string
	// Ready is what it prints once it serves.
	Ready string

	user *account
	// postgres shuts down on other signals, and leaks shared memory if it gets SIGKILL.
	postgres bool
}

// Process is a server that can be stopped and started again. Its methods must not be called at the same time.
type Process struct {
	Program
	yard    *Yard
	command *exec.Cmd
	exited  chan struct{}
	exitErr error
}

// Add returns a process that is not yet started.
func (y *Yard) Add(program Program) *Process { return &Process{Program: program, yard: y} }

// Start starts the server, unless it runs, and waits until it is ready.
func (p *Process) Start() error {
	if p.Running() {
		return nil
	}
	earlier := len(p.Log())
	log, err := os.OpenFile(p.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command := p.build()
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return err
	}
	p.command, p.exited = command, make(chan struct{})
	p.yard.track(p.PID(), p)
	go func() {
		p.exitErr = command.Wait()
		p.yard.track(command.Process.Pid, nil)
		close(p.exited)
	}()
	for deadline := time.Now().Add(patience); !strings.Contains(p.Log()[earlier:], p.Ready); time.Sleep(5 * time.Millisecond) {
		if !p.Running() || time.Now().After(deadline) {
			p.Kill()
			return fmt.Errorf("%s did not start (%v):\n%s", p.Name, p.command.ProcessState, p.Log()[earlier:])
		}
	}
	return nil
}

func (p Program) build() *exec.Cmd {
	command := exec.Command(p.Path, p.Args...)
	command.Env = append([]string{}, p.Env...) // Nil would pass on ours.
	command.Dir = p.Dir
	command.SysProcAttr = detached(p.user)
	return command
}

// Running reports whether the server has started and not ended.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.exited != nil
	}
}

// PID is the id of the latest start.
func (p *Process) PID() int { return p.command.Process.Pid }

// Stop shuts the server down cleanly, and fails unless it exits with 0.
func (p *Process) Stop() error {
	if !p.Running() {
		return nil
	}
	if p.postgres {
		p.signal(syscall.SIGINT)
	} else {
		p.signal(syscall.SIGTERM)
	}
	p.Thaw()
	select {
	case <-p.exited:
		return p.exitErr
	case <-time.After(patience):
		p.Kill()
		return fmt.Errorf("%s did not stop", p.Name)
	}
}

// Kill ends the server as a crash would, and waits until it is gone.
func (p *Process) Kill() {
	if p.Running() {
		_, signal := p.killSignal()
		p.signal(signal)
		p.Thaw()
		<-p.exited
	}
}

func (p *Process) killSignal() (string, os.Signal) {
	if p.postgres {
		return "QUIT", syscall.SIGQUIT
	}
	return "KILL", syscall.SIGKILL
}

// Freeze sends SIGSTOP: the server's connections stay open, and nothing answers on them.
func (p *Process) Freeze() { p.signal(freezeSignal) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.signal(thawSignal) }

func (p *Process) signal(signal os.Signal) {
	_ = p.command.Process.Signal(signal) // It fails only if the process has ended.
}

// Log returns all that the server has printed, over all its starts.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logFile())
	return string(text)
}

func (p *Process) logFile() string { return filepath.Join(p.yard.Dir, p.Name+".log") }

type account struct{ uid, gid int }
