//go:build linux

package robustness

import (
	"math/rand/v2"
	"regexp"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

var noRoom = regexp.MustCompile(`(?i)no space left on device|file too large|disk is full`)

// losePower ends every process at once, and drops all that the stores and the data folders have not synced.
func losePower(tr *trial, _ *rand.Rand) {
	tr.Kill()
	tr.kills++
	if tr.Postgres != nil {
		tr.Postgres.Kill()
		tr.Redis.Kill()
	}
	require.NoError(tr.t, tr.disk.LosePower())
	if tr.Postgres != nil {
		require.NoError(tr.t, tr.Postgres.Start())
		require.NoError(tr.t, tr.Redis.Start())
	}
	require.NoError(tr.t, tr.Start())
}

// fillDisk leaves no room until a caller has been told so. Reins must then go on by itself.
func fillDisk(meanwhile func(*trial)) fault {
	return func(tr *trial, random *rand.Rand) {
		tr.refusals.Clear()
		tr.await("a call to be refused for want of room", func() bool {
			require.NoError(tr.t, tr.disk.Fill())
			// PostgreSQL stops if it is its write-ahead log that cannot grow.
			return tr.refused(noRoom) || tr.Postgres != nil && !tr.Postgres.Running()
		})
		tr.pause(time.Duration(random.IntN(1000)) * time.Millisecond)
		meanwhile(tr)
		require.NoError(tr.t, tr.disk.Free())
		if tr.Postgres != nil {
			tr.await("PostgreSQL", func() bool { return tr.Postgres.Start() == nil && tr.answers() })
		}
	}
}

func stayUp(tr *trial) {
	for _, node := range tr.Nodes {
		require.True(tr.t, node.Running(), "%s has stopped", node.Name)
	}
}

// killAndTryToStart shows that a start on a full disk works or says why not, and spoils nothing.
func killAndTryToStart(tr *trial) {
	tr.Kill()
	tr.kills++
	if err := tr.Start(); err != nil {
		require.Regexp(tr.t, noRoom, err.Error())
	}
}

func fillDiskAndKill(tr *trial, random *rand.Rand) {
	fillDisk(killAndTryToStart)(tr, random)
	require.NoError(tr.t, tr.Start())
}

// failWrites stands in for a full disk where the test may not mount one. The limit is high enough for the ledger,
// since tools inherit it, and cuts a write-ahead log's writes short at some point or other.
func failWrites(tr *trial, random *rand.Rand) {
	pid := tr.Nodes[0].PID()
	var usual unix.Rlimit
	require.NoError(tr.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &usual))
	tr.refusals.Clear()
	require.NoError(tr.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1<<20 + random.Uint64N(1<<20), Max: usual.Max}, nil))
	refusal := regexp.MustCompile(`^the database`)
	tr.await("a call to be refused", func() bool { return tr.refused(refusal) })
	tr.pause(time.Duration(random.IntN(300)) * time.Millisecond)
	require.NoError(tr.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &usual, nil))
}

// refused reports whether a caller got such an error.
func (tr *trial) refused(with *regexp.Regexp) bool {
	for message := range tr.refusals.Range {
		if with.MatchString(message.(string)) {
			return true
		}
	}
	return false
}
