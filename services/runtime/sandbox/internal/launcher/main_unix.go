//go:build unix

package launcher

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const launcherFlag = "--sandbox-launcher"

// trialFlag starts a launcher that only shows whether it can take charge.
const trialFlag = "--sandbox-trial"

const (
	ordersFD  = 3
	reportsFD = 4

	exitNotStarted = 127
	exitSignalBase = 128
)

// init does the launcher's job and exits, if that is what this process was started for. This package imports little, so
// it comes before most of the program's initialization, which every command would otherwise wait for.
func init() {
	if len(os.Args) == 2 && os.Args[1] == launcherFlag {
		os.Exit(run(os.NewFile(ordersFD, "orders"), os.NewFile(reportsFD, "reports")))
	}
	if len(os.Args) == 2 && os.Args[1] == trialFlag {
		if takeCharge() != nil {
			os.Exit(exitNotStarted)
		}
		os.Exit(0)
	}
}

func run(orders, reports *os.File) int {
	defer reports.Close()
	stop, exited := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stop, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	signal.Notify(exited, unix.SIGCHLD)

	var job Job
	pid, err := launch(orders, &job)
	if err != nil {
		_ = gob.NewEncoder(reports).Encode(err.Error()) // nobody is left to tell if this fails
		return exitNotStarted
	}
	_ = gob.NewEncoder(reports).Encode("") // if Reins is gone, the lifeline says so next
	// The command alone holds these now, so that its peer sees it close them.
	os.Stdin.Close()
	os.Stdout.Close()
	go func() {
		_, _ = io.Copy(io.Discard, orders)
		stop <- unix.SIGHUP
	}()
	excess := make(chan string, 1)
	if job.Policy != nil {
		go func() {
			excess <- awaitRunaway(*job.Policy)
			stop <- unix.SIGTERM
		}()
	}
	code := outlive(pid, stop, exited)
	if len(excess) > 0 {
		time.AfterFunc(time.Second, func() { os.Exit(code) }) // Nobody may be reading.
		fmt.Fprintf(os.Stderr, "\nreins: the sandbox ended this command: %s\n", <-excess)
	}
	return code
}

func launch(orders io.Reader, job *Job) (int, error) {
	if err := gob.NewDecoder(orders).Decode(job); err != nil {
		return 0, err
	}
	unix.CloseOnExec(ordersFD)
	unix.CloseOnExec(reportsFD)
	if err := takeCharge(); err != nil {
		return 0, err
	}
	if job.Policy != nil {
		return spawnConfined(*job)
	}
	return spawn(*job)
}

// spawn starts the command in a session of its own, away from the terminal that Reins runs in.
func spawn(job Job, extra ...uintptr) (int, error) {
	pid, err := syscall.ForkExec(job.Path, job.Args, &syscall.ProcAttr{
		Dir:   job.Dir,
		Env:   job.Env,
		Files: append([]uintptr{0, 1, 2}, extra...),
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	return pid, os.NewSyscallError("exec "+job.Path, err)
}

// outlive reaps children until none is left. Once the command ends or is stopped, it kills the rest:
// each death hands the launcher that process's children, so the loop reaches them all.
func outlive(command int, stop, exited <-chan os.Signal) (code int) {
	ending := false
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		switch {
		case errors.Is(err, unix.ECHILD):
			return code
		case pid == command:
			if code = status.ExitStatus(); status.Signaled() {
				code = exitSignalBase + int(status.Signal())
			}
			killGroup(command)
			ending, command = true, noCommand
		case pid == 0:
			if ending {
				killChildren(command)
			}
			select {
			case <-stop:
				ending = true
			case <-exited:
			}
		}
	}
}

// noCommand replaces the id of a reaped command, which the system may give out again.
const noCommand = -2

func killGroup(leader int) {
	if leader > 1 {
		_ = unix.Kill(-leader, unix.SIGKILL) // the group may be empty already
	}
}
