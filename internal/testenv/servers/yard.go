// Package servers runs real servers on loopback for tests, benchmarks and "make cluster".
//
// Everything runs in a Yard, which ends its processes and removes its folder when it is closed or when the
// program that made it ends, by kill -9 too.
package servers

import (
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/reins-dev/reins/internal/testenv"
)

// janitor outlives its parent. Each line that it reads lists what is running, as SIGNAL:PID; the input ends
// when the parent does.
const janitor = `
while read -r line; do running=$line; done
for job in $running; do kill -s "${job%:*}" "${job#*:}"; kill -s CONT "${job#*:}"; done
[ -z "$running" ] || sleep 1
[ ! -d "$1/disk" ] || umount -l "$1/disk"
chmod -R u+rwX "$1"; rm -rf "$1"`

// Yard is a temporary folder with the processes and ports that belong to it.
type Yard struct {
	Dir string
	// Stores is where databases and data folders go: Dir, unless the yard has a disk.
	Stores string

	password string
	swept    chan error
	orders   io.WriteCloser

	mu      sync.Mutex
	running map[int]*Process
	ports   []io.Closer
}

// NewYard returns an empty yard.
func NewYard() (*Yard, error) {
	dir, err := os.MkdirTemp("", "reins-")
	if err != nil {
		return nil, err
	}
	y := &Yard{Dir: dir, Stores: dir, password: cryptorand.Text(), running: map[int]*Process{}, swept: make(chan error, 1)}
	sweeper := exec.Command("sh", "-c", janitor, "janitor", dir)
	sweeper.SysProcAttr = detached(nil)
	if y.orders, err = sweeper.StdinPipe(); err == nil {
		// PostgreSQL's user must be able to pass through.
		err = errors.Join(os.Chmod(dir, 0o711), sweeper.Start())
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	// This also keeps the garbage collector from closing the orders of a yard that nothing refers to.
	go func() { y.swept <- sweeper.Wait() }()
	return y, nil
}

// TestYard returns a yard that is closed when the test ends.
func TestYard(tb testing.TB) *Yard {
	tb.Helper()
	y, err := NewYard()
	Check(tb, err)
	tb.Cleanup(func() { Check(tb, y.Close()) })
	return y
}

// ErrMissing says that a server is not installed.
var ErrMissing = errors.New("is not installed")

// Check ends the test on an error: as testenv.Missing does if a server is not installed, else as a failure.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if errors.Is(err, ErrMissing) {
		testenv.Missing(tb, "%v", err)
	}
	if err != nil {
		tb.Fatal(err)
	}
}

// Mkdir makes a new private folder in the yard.
func (y *Yard) Mkdir(name string) (string, error) { return os.MkdirTemp(y.Dir, name+"-") }

// Addr returns a free loopback address that stays free while its server is restarted. The port lies below those
// that the system gives to connections, and its UDP twin is held so that no other yard picks it.
func (y *Yard) Addr() (addr string, err error) {
	for range 100 {
		addr = fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		var twin net.PacketConn
		if twin, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		y.mu.Lock()
		y.ports = append(y.ports, twin)
		y.mu.Unlock()
		var probe net.Listener
		if probe, err = net.Listen("tcp", addr); err == nil {
			return addr, probe.Close()
		}
	}
	return "", err
}

// Logs returns the end of every process's output, for a failure report.
func (y *Yard) Logs() string {
	var all strings.Builder
	files, _ := filepath.Glob(filepath.Join(y.Dir, "*.log"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		fmt.Fprintf(&all, "--- %s\n%s", filepath.Base(file), text[max(0, len(text)-16<<10):])
	}
	return all.String()
}

// Close kills what still runs and removes the folder.
func (y *Yard) Close() error {
	y.mu.Lock()
	var running []*Process
	for _, process := range y.running {
		running = append(running, process)
	}
	ports := y.ports
	y.mu.Unlock()
	for _, process := range running {
		process.Kill()
	}
	for _, port := range ports {
		_ = port.Close()
	}
	return errors.Join(y.orders.Close(), <-y.swept)
}

// track tells the janitor that a process has started or, given nil, that its id is no longer ours.
func (y *Yard) track(pid int, process *Process) {
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.running[pid] = process; process == nil {
		delete(y.running, pid)
	}
	var line strings.Builder
	for pid, process := range y.running {
		name, _ := process.killSignal()
		fmt.Fprintf(&line, "%s:%d ", name, pid)
	}
	_, _ = fmt.Fprintln(y.orders, line.String()) // It fails only once the yard is closed.
}
