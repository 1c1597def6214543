// Package datadir knows what lies in a server's data folder, for the server and for commands on its machine.
package datadir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/reins-dev/reins/internal/usertext"
)

// Dir is a data folder.
type Dir string

// Default is REINS_DATA, or else a folder of the user's own.
func Default() (Dir, error) {
	if dir := usertext.Getenv("REINS_DATA"); dir != "" {
		return Dir(dir), nil
	}
	if base := os.Getenv("XDG_DATA_HOME"); base != "" {
		return Dir(filepath.Join(base, "reins")), nil
	}
	home, err := os.UserHomeDir()
	return Dir(filepath.Join(home, ".local", "share", "reins")), err
}

// LoginDir is where "reins login" saves profiles.
func LoginDir() (string, error) {
	base, err := os.UserConfigDir()
	return filepath.Join(base, "reins"), err
}

// AdminTokenFile holds the server's first token.
const AdminTokenFile = "admin.token"

// AuditKeyFile holds the key that signs the audit log, unless one is supplied.
const AuditKeyFile = "audit.key"

// Path returns the path of a file in the folder.
func (d Dir) Path(name ...string) string { return filepath.Join(string(d), filepath.Join(name...)) }

// LockFile is what Lock locks.
const LockFile = "lock"

// ErrLocked says that a server is using the folder.
var ErrLocked = errors.New("another Reins server is using it")

// Lock makes the folder if need be and keeps other servers out until unlock is called.
func (d Dir) Lock() (unlock func() error, err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(d.Path(LockFile))
	// InUse holds the lock for an instant, which must not turn a server away.
	ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	if _, err = lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		if held, _ := lock.TryLock(); held {
			return lock.Unlock, nil
		}
		err = ErrLocked
	}
	if err != nil {
		return nil, fmt.Errorf("data folder %s: %w", d, err)
	}
	return lock.Unlock, nil
}

// InUse reports whether a server has the folder now.
func (d Dir) InUse() bool {
	lock := flock.New(d.Path(LockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Read returns a one-line file without the white space around it.
func (d Dir) Read(name string) (string, error) {
	content, err := usertext.ReadFile(d.Path(name))
	return strings.TrimSpace(string(content)), err
}

// Write replaces a file, whole and durably, with one that only its owner can read.
func (d Dir) Write(name, line string) error {
	file, err := os.CreateTemp(string(d), name+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(line + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), d.Path(name)); err != nil {
		return err
	}
	SyncDir(string(d))
	return nil
}

// SyncDir makes a folder's entries survive power loss, on systems that can.
func SyncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}

// Server says where the folder's server listens. After a crash it is out of date.
type Server struct {
	PID  int    `json:"pid"`
	GRPC string `json:"grpc"`
	HTTP string `json:"http,omitempty"`
	TLS  bool   `json:"tls,omitempty"`
}

// ServerFile holds the Server while one runs.
const ServerFile = "server.json"

// Announce records a server that is ready.
func (d Dir) Announce(server Server) error {
	text, err := json.Marshal(server)
	if err != nil {
		return err
	}
	return d.Write(ServerFile, string(text))
}

// Server returns what Announce recorded.
func (d Dir) Server() (Server, error) {
	var server Server
	text, err := d.Read(ServerFile)
	if err != nil {
		return server, err
	}
	return server, json.Unmarshal([]byte(text), &server)
}
