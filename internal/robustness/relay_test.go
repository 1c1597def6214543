//go:build linux

package robustness

import (
	"bytes"
	"math/rand/v2"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/server"
)

// Links are named by the server at their end: a role, or one of these.
const postgresLink, redisLink = "postgres", "redis"

// cut is a way to lose a connection.
type cut struct {
	// answer says that it strikes at bytes from the server, and holding what those must contain.
	answer  bool
	holding string
	// late delivers the bytes this long after their sender has seen the connection fail. With 0 they are lost.
	late time.Duration
	// spare is how many chances it lets pass.
	spare atomic.Int64
}

// relay passes one server's connections on, and cuts them when it is told to.
type relay struct {
	// next strikes once.
	next atomic.Pointer[cut]
	open sync.Map
}

// via returns the address at which to reach a server: that of a new relay, if the trial has them.
func (tr *trial) via(link, addr string) string {
	if !tr.relayed {
		return addr
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tr.t, err)
	r := &relay{}
	tr.links[link] = append(tr.links[link], r)
	tr.t.Cleanup(func() {
		_ = listener.Close()
		r.dropAll()
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", addr)
			if err != nil {
				_ = near.Close()
				continue
			}
			go r.carry(near, far, false)
			go r.carry(far, near, true)
		}
	}()
	return listener.Addr().String()
}

// relayServers has the processes reach the stores and each other through relays.
func (tr *trial) relayServers() {
	if tr.Postgres == nil {
		return
	}
	database, err := url.Parse(tr.Database)
	require.NoError(tr.t, err)
	pairs := []string{database.Host, tr.via(postgresLink, database.Host), tr.Redis.Addr, tr.via(redisLink, tr.Redis.Addr)}
	for _, node := range tr.Nodes {
		if node.Role != server.Gateway {
			pairs = append(pairs, node.GRPC, tr.via(node.Role, node.GRPC))
		}
	}
	detour := strings.NewReplacer(pairs...)
	for _, node := range tr.Nodes {
		for i, variable := range node.Env {
			node.Env[i] = detour.Replace(variable)
		}
	}
}

func (r *relay) carry(from, to net.Conn, answers bool) {
	r.open.Store(from, nil)
	defer r.open.Delete(from)
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		c := r.next.Load()
		if c != nil && c.answer == answers && bytes.Contains(buffer[:n], []byte(c.holding)) && c.spare.Add(-1) < 0 && r.next.CompareAndSwap(c, nil) {
			_ = from.Close()
			if c.late == 0 {
				return
			}
			time.Sleep(c.late)
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (r *relay) dropAll() {
	for conn := range r.open.Range {
		_ = conn.(net.Conn).Close()
	}
}

// strike waits until a cut has hit one of a link's connections.
func (tr *trial) strike(link string, c *cut) {
	for _, r := range tr.links[link] {
		r.next.Store(c)
	}
	tr.await("a connection to "+link+" to be cut", func() bool { return c.spare.Load() < 0 })
	for _, r := range tr.links[link] {
		r.next.Store(nil)
	}
	tr.faults++
}

// cuts makes a fault for each link. It loses requests, delivers them late, loses answers, and drops every connection.
func cuts(links ...string) (faults []fault) {
	for _, link := range links {
		faults = append(faults, func(tr *trial, random *rand.Rand) {
			for range 3 {
				for _, c := range []*cut{{}, {late: time.Duration(1+random.IntN(200)) * time.Millisecond}, {answer: true}} {
					c.spare.Store(random.Int64N(20))
					tr.strike(link, c)
				}
			}
			for _, r := range tr.links[link] {
				r.dropAll()
			}
		})
	}
	return faults
}

// loseAnswersToCommit cuts connections once PostgreSQL has committed, and before it can say so.
func loseAnswersToCommit(tr *trial, random *rand.Rand) {
	for range 25 {
		c := &cut{answer: true, holding: "C\x00\x00\x00\x0bCOMMIT\x00"} // The message CommandComplete.
		c.spare.Store(random.Int64N(20))
		tr.strike(postgresLink, c)
	}
	tr.faults-- // Each cut has been counted.
}
