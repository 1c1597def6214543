//go:build unix

package servers_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

func TestPostgresKeepsItsDataAndPortAcrossACrash(t *testing.T) {
	t.Parallel()
	server, err := servers.TestYard(t).Postgres("fsync=off")
	servers.Check(t, err)
	run := func(statement string) {
		conn, err := pgx.Connect(t.Context(), server.URL("postgres"))
		require.NoError(t, err)
		defer conn.Close(t.Context())
		_, err = conn.Exec(t.Context(), statement)
		require.NoError(t, err)
	}
	run("CREATE TABLE kept (n int)")
	server.Kill()
	require.NoError(t, server.Start())
	run("SELECT n FROM kept")
	require.NoError(t, server.Stop())
}

func TestAKilledTestLeavesNothingBehind(t *testing.T) {
	if os.Getenv("SERVERS_TEST_CHILD") != "" {
		yard := servers.TestYard(t)
		redis, err := yard.Redis()
		require.NoError(t, err)
		redis.Freeze()
		fmt.Println(yard.Dir, redis.Addr)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	t.Parallel()
	testenv.Program(t, "redis-server", "apt-get install redis-server")
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "SERVERS_TEST_CHILD=1")
	_, err := child.StdinPipe()
	require.NoError(t, err)
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	var dir, addr string
	_, err = fmt.Fscanln(bufio.NewReader(output), &dir, &addr)
	require.NoError(t, err)
	require.DirExists(t, dir)

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	require.Eventually(t, func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	}, time.Minute, 10*time.Millisecond)
	listener, err := net.Listen("tcp", addr)
	require.NoError(t, err, "Redis still holds its port")
	require.NoError(t, listener.Close())
}
