package servers

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Redis is a running Redis server or Sentinel. It saves nothing, so a restart empties it.
type Redis struct {
	*Process
	Addr, Password string
}

// Redis starts a new server. settings are lines of redis.conf, in which $PORT is the server's port and $PASSWORD
// its password, which all the servers of a yard share.
func (y *Yard) Redis(settings ...string) (*Redis, error) {
	return y.redis("Ready to accept connections", nil, append([]string{`save ""`}, settings...))
}

// Sentinel starts a Sentinel that watches a server under a name.
func (y *Yard) Sentinel(name string, master *Redis) (*Redis, error) {
	return y.redis("+monitor master", []string{"--sentinel"}, []string{
		"sentinel monitor " + name + " " + strings.Replace(master.Addr, ":", " ", 1) + " 1",
		"sentinel auth-pass " + name + " $PASSWORD",
		"sentinel down-after-milliseconds " + name + " 500",
		"sentinel failover-timeout " + name + " 2000",
	})
}

func (y *Yard) redis(ready string, args, settings []string) (*Redis, error) {
	path, err := exec.LookPath("redis-server")
	if err != nil {
		return nil, fmt.Errorf("redis-server %w; install it with: apt-get install redis-server, or brew install redis", ErrMissing)
	}
	dir, err := y.Mkdir("redis")
	if err != nil {
		return nil, err
	}
	server := &Redis{Password: y.password}
	if server.Addr, err = y.Addr(); err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(server.Addr)
	lines := append([]string{"bind " + host, "port $PORT", "requirepass $PASSWORD"}, settings...)
	config := strings.NewReplacer("$PORT", port, "$PASSWORD", server.Password).Replace(strings.Join(lines, "\n") + "\n")
	file := filepath.Join(dir, "redis.conf")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		return nil, err
	}
	server.Process = y.Add(Program{Name: filepath.Base(dir), Path: path, Args: append([]string{file}, args...), Dir: dir, Ready: ready})
	return server, server.Start()
}

// URL is the way into a server that does not use TLS.
func (r *Redis) URL() string { return "redis://:" + r.Password + "@" + r.Addr }
