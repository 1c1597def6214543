package deploy

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/internal/testenv/pod"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

const patience = 2 * time.Minute

// TestMain also plays a container runtime, given: --contain UID GID PROGRAM ARGS…
func TestMain(m *testing.M) {
	if len(os.Args) < 5 || os.Args[1] != "--contain" {
		os.Exit(m.Run())
	}
	var err error
	if os.Getuid() == 0 {
		uid, _ := strconv.Atoi(os.Args[2])
		gid, _ := strconv.Atoi(os.Args[3])
		err = cmp.Or(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid))
	}
	if err == nil {
		err = pod.Exec(os.Args[4:])
	}
	fmt.Println(err)
	os.Exit(1)
}

var built = sync.OnceValues(func() (string, error) {
	yard, err := servers.NewYard()
	if err != nil {
		return "", err
	}
	program, err := deployment.Build(yard.Dir)
	return program, cmp.Or(err, os.Chmod(program, 0o755))
})

func freeAddr(t *testing.T, yard *servers.Yard) string {
	addr, err := yard.Addr()
	require.NoError(t, err)
	return addr
}

func secretsCommand(t *testing.T, env ...string) *exec.Cmd {
	_, _ = os.ReadDir(".") // As in render.
	command := exec.CommandContext(t.Context(), "./secrets.sh")
	command.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	return command
}

// container is a role as a manifest or the Compose file describes it.
type container struct {
	args, env []string
	uid, gid  int
	// mounts maps its paths to folders of the test's.
	mounts map[string]string
}

// site runs containers as processes on loopback, with real stores.
type site struct {
	*servers.Yard
	t           *testing.T
	secrets     map[string]string
	certificate servers.Certificate
	// addrs holds the address that stands for each ROLE:PORT.
	addrs     map[string]string
	processes map[string]*servers.Process
}

func newSite(t *testing.T) *site {
	s := &site{Yard: servers.TestYard(t), t: t, secrets: map[string]string{}, addrs: map[string]string{}, processes: map[string]*servers.Process{}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.Logs())
		}
	})
	redis, err := s.Redis()
	servers.Check(t, err)
	s.certificate, err = s.Certificate()
	require.NoError(t, err)
	for line := range strings.Lines(string(output(t, secretsCommand(t, "REINS_POSTGRES="+sqltest.Postgres(t).Postgres, "REINS_REDIS="+redis.URL())))) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		s.secrets[name] = value
	}
	return s
}

func (s *site) addr(role, port string) string {
	key := role + ":" + port
	if s.addrs[key] == "" {
		s.addrs[key] = freeAddr(s.t, s.Yard)
	}
	return s.addrs[key]
}

// volume makes a folder of root's, as Kubernetes does, with some files.
func (s *site) volume(gid int, mode fs.FileMode, files map[string]string) string {
	dir, err := s.Mkdir("volume")
	require.NoError(s.t, err)
	if os.Getuid() == 0 {
		require.NoError(s.t, os.Chown(dir, 0, gid))
	}
	require.NoError(s.t, os.Chmod(dir, mode))
	for name, content := range files {
		require.NoError(s.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
		require.NoError(s.t, os.Chmod(filepath.Join(dir, name), 0o644))
	}
	return dir
}

// localize changes a NAME=value setting only if its value is an address or a mounted path.
func (s *site) localize(role string, c container, setting string) string {
	name, value, found := strings.Cut(setting, "=")
	host, port, notAddr := net.SplitHostPort(value)
	switch {
	case !found, s.secrets[name] != "":
		return setting
	case name == "OTEL_EXPORTER_PROMETHEUS_HOST":
		value = "127.0.0.1"
	case name == "OTEL_EXPORTER_PROMETHEUS_PORT":
		_, value, _ = net.SplitHostPort(s.addr(role, value))
	case notAddr == nil:
		value = s.addr(cmp.Or(host, role), port)
	case filepath.IsAbs(value):
		for path, dir := range c.mounts {
			if rest, inside := strings.CutPrefix(value, path+"/"); inside {
				return name + "=" + filepath.Join(dir, rest)
			}
		}
		s.t.Fatalf("%s: %s is on no volume", role, setting)
	}
	return name + "=" + value
}

func (s *site) start(role string, c container) {
	program, err := built()
	require.NoError(s.t, err)
	self, err := os.Executable()
	require.NoError(s.t, err)
	require.NotZero(s.t, c.uid)
	// As in the images, nothing but a volume is writable.
	run := servers.Program{
		Name: role, Path: self, Dir: "/", Ready: server.ReadyMessage, Args: []string{"--contain", strconv.Itoa(c.uid), strconv.Itoa(c.gid), program},
		Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=/nonexistent", "TMPDIR=/nonexistent", "GORACE=atexit_sleep_ms=0"},
	}
	for _, arg := range c.args {
		run.Args = append(run.Args, s.localize(role, c, arg))
	}
	for _, variable := range c.env {
		run.Env = append(run.Env, s.localize(role, c, variable))
	}
	s.processes[role] = s.Add(run)
	require.NoError(s.t, s.processes[role].Start())
}
