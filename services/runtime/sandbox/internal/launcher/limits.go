package launcher

import (
	"math"
	"os"
	"path"
	"strconv"
	"strings"
)

// Limits bound all of a command's processes together.
type Limits struct {
	// Memory is in bytes, and leaves out files that the kernel can read again.
	Memory int64
	// Tasks counts processes and threads.
	Tasks int64
	// A disk is nearly full when it has less free than both FreeDisk bytes and FreeShare of its size.
	FreeDisk  int64
	FreeShare float64
}

// HostLimits leaves Reins room beside one command, on this machine or in this container.
func HostLimits() Limits {
	const mostTasks = 4096
	memory := min(cgroupLimit("memory", "memory.max", "memory.limit_in_bytes"), machineMemory())
	return Limits{Memory: memory / 4 * 3, Tasks: min(cgroupLimit("pids", "pids.max", "pids.max")/4*3, mostTasks), FreeDisk: 1 << 30, FreeShare: 0.05}
}

func machineMemory() int64 {
	text, _ := os.ReadFile("/proc/meminfo")
	if fields := strings.Fields(string(text)); len(fields) > 1 && fields[0] == "MemTotal:" {
		if kibibytes, err := strconv.ParseInt(fields[1], 10, 64); err == nil {
			return kibibytes << 10
		}
	}
	return math.MaxInt64
}

// cgroupLimit is the least limit of this process's cgroup and those above it, in version 2 or in version 1.
func cgroupLimit(controller, v2File, v1File string) int64 {
	least := int64(math.MaxInt64)
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		name, relevant := "", false
		if len(parts) == 3 {
			name, relevant = map[string]string{"": v2File, controller: v1File}[parts[1]]
		}
		if !relevant {
			continue
		}
		for group, above := path.Clean("/"+parts[2]), true; above; group, above = path.Dir(group), group != "/" {
			text, _ := os.ReadFile(path.Join("/sys/fs/cgroup", parts[1], group, name))
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				least = min(least, limit)
			}
		}
	}
	return least
}
