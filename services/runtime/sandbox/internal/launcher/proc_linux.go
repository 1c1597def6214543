package launcher

import (
	"bytes"
	"os"
	"strconv"
)

func procFile(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func allProcesses() (pids []int) {
	entries, _ := os.ReadDir("/proc") // takeCharge has read it
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// parentOf returns 0 for a process that is gone.
func parentOf(pid int) int { return statField(pid, 1) }

// statField counts from the first field after the name, which may hold anything.
func statField(pid, index int) int {
	stat, _ := os.ReadFile(procFile(pid, "stat"))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= index {
		return 0
	}
	number, _ := strconv.Atoi(string(fields[index]))
	return number
}
