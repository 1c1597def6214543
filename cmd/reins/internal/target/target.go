// Package target finds the server that a command talks to, and the token that may be sent to it.
package target

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/usertext"
)

// Target is a server and a credential for it.
type Target struct {
	// Addr is HOST:PORT, or tls://HOST:PORT.
	Addr  string `json:"addr"`
	Token string `json:"token"`
	CA    string `json:"ca,omitempty"`
	Cert  string `json:"cert,omitempty"`
	Key   string `json:"key,omitempty"`

	// Source says where the token came from.
	Source string `json:"-"`
	// Local is the server's data folder, if the server was found through it.
	Local datadir.Dir `json:"-"`
}

// NoServerError says that nothing names a server, and that none is using the local data folder.
type NoServerError struct{ Dir datadir.Dir }

func (e *NoServerError) Error() string {
	return fmt.Sprintf("no server is running with the data folder %s", e.Dir)
}

// Find looks in the environment, then at the saved profile, then in the local data folder.
// A stored token is only ever paired with the address that it was stored with.
func Find() (Target, error) { return find(usertext.Getenv("REINS_TOKEN")) }

// FindAnonymous is Find for a command whose callers bring their own tokens. The target has none.
func FindAnonymous() (Target, error) {
	found, err := find("the caller's")
	found.Token, found.Source = "", "the request"
	return found, err
}

func find(token string) (Target, error) {
	addr := usertext.Getenv("REINS_ADDR")
	found, err := stored(addr)
	_, none := errors.AsType[*NoServerError](err)
	switch {
	case token != "" && (addr != "" && err != nil || none):
		found = Target{Addr: cmp.Or(addr, client.DefaultAddr)}
	case addr != "" && none:
		return Target{}, fmt.Errorf("REINS_ADDR is %s, but there is no token for it: set REINS_TOKEN, or run `reins login %[1]s`", addr)
	case err != nil && (token == "" || found.Addr == ""):
		return Target{}, err
	}
	if token != "" {
		found.Token, found.Source = token, "REINS_TOKEN"
	}
	found.CA = cmp.Or(usertext.Getenv("REINS_CA"), found.CA)
	found.Cert = cmp.Or(usertext.Getenv("REINS_CLIENT_CERT"), found.Cert)
	found.Key = cmp.Or(usertext.Getenv("REINS_CLIENT_KEY"), found.Key)
	return found, nil
}

// stored returns the profile or the local server. If addr is given, only one with that address counts.
func stored(addr string) (Target, error) {
	profile, err := load()
	switch {
	case err == nil && (addr == "" || addr == profile.Addr):
		return profile, nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return Target{}, err
	}
	dir, err := datadir.Default()
	if err != nil {
		return Target{}, &NoServerError{dir}
	}
	server, err := Running(dir)
	if err != nil || addr != "" && addr != server.GRPC && (!server.TLS || addr != "tls://"+server.GRPC) {
		return Target{}, &NoServerError{dir}
	}
	local := Target{Addr: server.GRPC, Local: dir, Source: dir.Path(datadir.AdminTokenFile)}
	if server.TLS {
		local.Addr = "tls://" + server.GRPC
	}
	if local.Token, err = dir.Read(datadir.AdminTokenFile); err != nil {
		return local, fmt.Errorf("the local server's token cannot be read, so set REINS_TOKEN: %w", err)
	}
	return local, nil
}

// Running returns the server that has a data folder now. After a crash, another program may have its old address.
func Running(dir datadir.Dir) (datadir.Server, error) {
	server, err := dir.Server()
	if err != nil || server.GRPC == "" || !dir.InUse() {
		return datadir.Server{}, &NoServerError{dir}
	}
	return server, nil
}

// Encrypted reports whether the connection uses TLS.
func (t Target) Encrypted() bool {
	return strings.HasPrefix(t.Addr, "tls://") || t.CA != "" || t.Cert != ""
}

// Dial returns a client of the target.
func (t Target) Dial(options ...grpc.DialOption) (*client.Client, error) {
	addr := strings.TrimPrefix(t.Addr, "tls://")
	if _, _, err := net.SplitHostPort(addr); err != nil || strings.Contains(addr, "/") {
		return nil, fmt.Errorf("%q is not a gRPC address: write HOST:PORT, such as %s, or tls://HOST:PORT", t.Addr, client.DefaultAddr)
	}
	if strings.ContainsFunc(t.Token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, fmt.Errorf("the token from %s holds characters that no token has; copy it again", t.Source)
	}
	if t.Encrypted() {
		config, err := client.LoadTLS(t.CA, t.Cert, t.Key)
		if err != nil {
			return nil, err
		}
		options = append(options, client.WithTLS(config))
	}
	if t.Local != "" {
		// Each reconnection goes to whichever address the folder's server has by then, or nowhere.
		options = append(options, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			server, err := Running(t.Local)
			if err != nil {
				return nil, err
			}
			return new(net.Dialer).DialContext(ctx, "tcp", server.GRPC)
		}))
	}
	return client.Dial(addr, t.Token, append(options, client.WithPatience(patience))...)
}

// patience is how long one call waits out an overloaded server.
const patience = 15 * time.Second

const profileFile = "profile.json"

func load() (Target, error) {
	dir, err := datadir.LoginDir()
	if err != nil {
		return Target{}, fs.ErrNotExist
	}
	profile := Target{Source: datadir.Dir(dir).Path(profileFile)}
	text, err := usertext.ReadFile(profile.Source)
	if err != nil {
		return Target{}, err
	}
	if err := json.Unmarshal(text, &profile); err != nil {
		return Target{}, fmt.Errorf("%s is damaged, so run `reins login` or `reins logout`: %w", profile.Source, err)
	}
	return profile, nil
}

// Save makes the target the profile, in a file that only its owner can read, and returns the file's path.
func (t Target) Save() (string, error) {
	dir, err := datadir.LoginDir()
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(t)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return datadir.Dir(dir).Path(profileFile), datadir.Dir(dir).Write(profileFile, string(text))
}

// Forget removes the profile, if there is one.
func Forget() error {
	dir, err := datadir.LoginDir()
	if err != nil {
		return err
	}
	return os.RemoveAll(datadir.Dir(dir).Path(profileFile))
}
