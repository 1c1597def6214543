package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/target"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/usertext"
)

const anyLoopbackPort = "127.0.0.1:0"

// startBackgroundServer starts a server that outlives this command and its terminal, and waits until it is ready.
func startBackgroundServer(ctx context.Context, dir datadir.Dir, aside *view.Printer) (target.Target, error) {
	self, err := os.Executable()
	if err != nil {
		return target.Target{}, err
	}
	folder, err := filepath.Abs(string(dir))
	if err != nil {
		return target.Target{}, err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return target.Target{}, err
	}
	log, err := os.OpenFile(filepath.Join(folder, "server.log"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return target.Target{}, err
	}
	defer log.Close()
	logStart, _ := log.Seek(0, io.SeekEnd)

	server := exec.Command(self, "serve", "--data", folder, "--http", listenAddr("REINS_HTTP", "127.0.0.1:7420"), "--grpc", listenAddr("REINS_GRPC", client.DefaultAddr))
	server.Dir, server.Stdout, server.Stderr, server.SysProcAttr = folder, log, log, detached()
	// What a crashed server announced must not pass for the new one's address.
	stale, _ := dir.Server()
	if err := server.Start(); err != nil {
		return target.Target{}, err
	}
	exited := make(chan struct{})
	go func() {
		_ = server.Wait()
		close(exited)
	}()

	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if running, err := target.Running(dir); err == nil && running != stale {
			if running.PID == server.Process.Pid {
				aside.Say(view.Dim, "Started a server in the background; its log is %s", log.Name())
				aside.Say(view.Dim, "Stop it with: %s", stopCommand(running.PID))
			}
			return target.Find()
		}
		select {
		case <-ctx.Done():
			_ = server.Process.Kill()
			return target.Target{}, ctx.Err()
		case <-exited:
			// If the folder is in use, another command won the race to start one.
			if !dir.InUse() {
				words, _ := io.ReadAll(io.NewSectionReader(log, logStart, 4096))
				return target.Target{}, fmt.Errorf("the server did not start:\n%s", strings.TrimSpace(string(words)))
			}
		default:
		}
	}
	_ = server.Process.Kill()
	return target.Target{}, fmt.Errorf("the server was not ready in a minute; see %s", log.Name())
}

// listenAddr is the variable's address, else the usual one, else any: commands find it through the data folder.
func listenAddr(variable, usual string) string {
	if addr := usertext.Getenv(variable); addr != "" {
		return addr
	}
	probe, err := net.Listen("tcp", usual)
	if err != nil {
		return anyLoopbackPort
	}
	_ = probe.Close()
	return usual
}
