//go:build !linux

package gitguard

// stamps vouches for no folder here, so every scan lists them all.
type stamps struct{}

func (stamps) of(string) stamp { return stamp{} }
