//go:build unix && !linux

package launcher

import "os"

func executable() (string, error) { return os.Executable() }

// takeCharge has nothing to do: only Linux lets a process adopt orphans.
func takeCharge() error { return nil }

func killChildren(command int) { killGroup(command) }
