package harnesstest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/services/runtime/extension"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
)

const dataVariable = "REINS_HARNESSTEST_DATA"

// Main must be the whole of TestMain. The suite runs Reins as a copy of the test program, so that it can kill it.
// extensions holds the harness under test, unless it is one of Reins's own.
func Main(m *testing.M, extensions extension.Set) {
	local.Main()
	data := os.Getenv(dataVariable)
	if data == "" {
		os.Exit(m.Run())
	}
	running, err := server.Start(context.Background(), server.Config{Data: data, HTTP: "127.0.0.1:0", GRPC: "127.0.0.1:0", Extensions: extensions})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Fprintln(os.Stdout, running.GRPCAddr(), running.AdminToken())
	_, _ = io.Copy(io.Discard, os.Stdin) // It ends if the test dies.
	os.Exit(0)
}

// reins is a server with a clean environment and a home folder of its own.
type reins struct {
	*client.Client
	folder, key string
	kill        func()
}

func (r *reins) start(t *testing.T) {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	home := filepath.Join(r.folder, "home")
	require.NoError(t, os.MkdirAll(home, 0o700))
	// Without Main, the copy must not run the tests again.
	command := exec.CommandContext(t.Context(), self, "-test.run=^$")
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, dataVariable + "=" + filepath.Join(r.folder, "data"), KeyVariable + "=" + r.key}
	var log strings.Builder
	command.Stderr = &log
	_, err = command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	r.kill = func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		require.NotRegexp(t, "DATA RACE|panic: ", log.String())
	}
	line, _ := bufio.NewReader(output).ReadString('\n')
	address, token, started := strings.Cut(strings.TrimSpace(line), " ")
	if !started {
		r.kill()
		t.Fatalf("Reins did not start; does TestMain call harnesstest.Main?\n%s", &log)
	}
	connection, err := client.Dial(address, token)
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	r.Client = connection
}
