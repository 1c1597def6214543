//go:build !linux

package local

// hidePasswords would hide nothing from a command that runs unconfined.
func hidePasswords() {}
