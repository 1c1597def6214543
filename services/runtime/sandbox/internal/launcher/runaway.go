//go:build linux && (amd64 || arm64)

package launcher

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A cgroup needs privileges. Limits on address space break the race detector, the JVM and V8, and the one on
// processes counts all of a user's. So the launcher measures the command's processes, and ends them past a limit.
const (
	measureEvery = 100 * time.Millisecond
	niceness     = 5
	mebibyte     = 1 << 20
	// spawningLooks is how long a new process may take to exec before its memory counts as its own.
	spawningLooks = 10
)

// demote makes a process and its descendants yield the CPU to Reins, and die first when memory runs out. They cannot
// undo either. A system that refuses is no reason not to run.
func demote(pid int) {
	const nicest, offset = 19, 20 // The system call reports 20 minus the niceness.
	if own, err := unix.Getpriority(unix.PRIO_PROCESS, pid); err == nil {
		_ = unix.Setpriority(unix.PRIO_PROCESS, pid, min(offset-own+niceness, nicest))
	}
	_ = os.WriteFile(procFile(pid, "oom_score_adj"), []byte("1000"), 0)
}

// awaitRunaway returns the limit that the command has passed, once it has.
func awaitRunaway(policy Policy) string {
	m := meter{Policy: policy}
	for {
		time.Sleep(measureEvery)
		if excess := m.excess(); excess != "" {
			return excess
		}
	}
}

type meter struct {
	Policy
	// strangers are the processes that the last look found to be another's, which spares reading them again.
	strangers map[int]bool
	// written is how many bytes the command had written at the last look, if the disk was nearly full then.
	written int64
	// looks says how many have found each of the command's processes.
	looks map[int]int
}

func (m *meter) excess() string {
	own, looks := m.descendants(), map[int]int{}
	for _, pid := range own {
		looks[pid] = m.looks[pid] + 1
	}
	m.looks = looks
	if sumOfFields(own, "status", "Threads") > m.Limits.Tasks {
		return fmt.Sprintf("it had more than %d processes and threads", m.Limits.Tasks)
	}
	// The first count is quick, and takes a page that processes share once for each of them.
	if most := m.Limits.Memory >> 10; sumOfFields(own, "status", "RssAnon", "RssShmem") > most &&
		sumOfFields(slices.DeleteFunc(slices.Clone(own), m.spawning), "smaps_rollup", "Pss_Anon", "Pss_Shmem") > most {
		return fmt.Sprintf("it used more than %d MiB of memory", m.Limits.Memory/mebibyte)
	}
	before := m.written
	if m.written = 0; slices.ContainsFunc(m.Writable, m.nearlyFull) {
		// A command that frees space, or only waits, goes on.
		if m.written = 1 + sumOfFields(append(own, os.Getpid()), "io", "write_bytes"); before > 0 && m.written-before > mebibyte {
			return "it kept writing to a disk that is nearly full"
		}
	}
	return ""
}

// spawning reports a process that may come from vfork, and so shows all of its parent's memory as its own until it execs.
func (m *meter) spawning(pid int) bool {
	const flagsField, forkedWithoutExec = 6, 0x40
	return m.looks[pid] <= spawningLooks && statField(pid, flagsField)&forkedWithoutExec != 0
}

func (m *meter) nearlyFull(folder string) bool {
	var disk unix.Statfs_t
	return unix.Statfs(folder, &disk) == nil &&
		float64(disk.Bavail) < min(float64(m.Limits.FreeDisk)/float64(disk.Bsize), m.Limits.FreeShare*float64(disk.Blocks))
}

// descendants follows parents, since the launcher adopts every orphan.
func (m *meter) descendants() []int {
	strangers, children := map[int]bool{}, map[int][]int{}
	for _, pid := range allProcesses() {
		if m.strangers[pid] {
			strangers[pid] = true
			continue
		}
		// A process whose parent has just ended is neither kind until the next look.
		parent := parentOf(pid)
		if pid != os.Getpid() && (parent == 0 || strangers[parent] || m.strangers[parent]) {
			strangers[pid] = true
		}
		children[parent] = append(children[parent], pid)
	}
	m.strangers = strangers
	own := children[os.Getpid()]
	for i := 0; i < len(own); i++ {
		own = append(own, children[own[i]]...)
	}
	return own
}

// sumOfFields adds up fields of a file in /proc, over the processes that are still there.
func sumOfFields(pids []int, file string, fields ...string) (sum int64) {
	for _, pid := range pids {
		text, _ := os.ReadFile(procFile(pid, file))
		for line := range strings.Lines(string(text)) {
			if name, value, _ := strings.Cut(line, ":"); slices.Contains(fields, name) {
				number, _ := strconv.ParseInt(strings.Trim(value, " \tkB\n"), 10, 64)
				sum += number
			}
		}
	}
	return sum
}
