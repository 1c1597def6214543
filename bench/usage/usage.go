// Package usage reads what processes use, from Linux's /proc.
package usage

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

func fields(pattern string, pid int) (all [][]string) {
	files, _ := filepath.Glob(fmt.Sprintf(pattern, pid))
	for _, file := range files {
		text, _ := os.ReadFile(file) // A process or a thread that has ended uses nothing.
		all = append(all, strings.Fields(string(text)))
	}
	return all
}

func number(text string) int64 {
	value, _ := strconv.ParseInt(text, 10, 64)
	return value
}

// Tree returns a process and its descendants.
func Tree(pid int) []int {
	pids := []int{pid}
	for _, children := range fields("/proc/%d/task/*/children", pid) {
		for _, child := range children {
			pids = append(pids, Tree(int(number(child)))...)
		}
	}
	return pids
}

// Memory returns a process's proportional set size in bytes, which counts a shared page once among its sharers.
func Memory(pid int) int64 {
	for _, words := range fields("/proc/%d/smaps_rollup", pid) {
		for i, word := range words {
			if word == "Pss:" {
				return number(words[i+1]) << 10
			}
		}
	}
	return 0
}

// CPU returns the time that a process's threads have run.
func CPU(pid int) (total time.Duration) {
	for _, words := range fields("/proc/%d/task/*/schedstat", pid) {
		if len(words) > 0 {
			total += time.Duration(number(words[0]))
		}
	}
	return total
}
