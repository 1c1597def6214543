package local_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

func listen(t *testing.T, network, address string) string {
	listener, err := net.Listen(network, address)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func proxyOf(t *testing.T, box sandbox.Sandbox) *url.URL {
	proxy, err := url.Parse(succeed(t, box, script(`echo "$HTTPS_PROXY"`)))
	require.NoError(t, err)
	return proxy
}

func TestOtherListenersAreOutOfReach(t *testing.T) {
	box := open(t, newSpec(t))
	proxy := proxyOf(t, box)
	succeed(t, box, acting(t, "dial", "tcp", proxy.Host))
	server := listen(t, "tcp", "127.0.0.1:0")
	_, port, _ := net.SplitHostPort(server)
	for _, address := range []string{
		server, "0.0.0.0:" + port,
		listen(t, "tcp", "127.0.0.2:"+proxy.Port()), // a rule on the port alone would allow this
		proxyOf(t, open(t, newSpec(t))).Host,
	} {
		output, _ := run(t, box, acting(t, "dial", "tcp", address))
		require.Contains(t, output, "connection refused", address)
	}
	output, _ := run(t, box, acting(t, "listen", "tcp", "127.0.0.2:"+port))
	require.Contains(t, output, "address already in use")

	for _, address := range []string{filepath.Join(tempDir(t), "s"), filepath.Join(box.Layout().Workspace, "s"), "@" + rand.Text()} {
		denied(t, box, acting(t, "dial", "unix", listen(t, "unix", address)))
	}
}

func TestOwnListenersWork(t *testing.T) {
	box := open(t, newSpec(t))
	for _, own := range [][]string{{"tcp", "127.0.0.1:0"}, {"tcp", "127.0.0.2:0"}, {"tcp", ":0"}, {"unix", "own.sock"}} {
		require.Equal(t, "echo", succeed(t, box, acting(t, "echo", own...)))
	}
}

func TestAllowedAndBlockedHosts(t *testing.T) {
	allowed, other := httptest.NewServer(http.NotFoundHandler()), httptest.NewServer(http.NotFoundHandler())
	defer allowed.Close()
	defer other.Close()
	spec := newSpec(t)
	spec.AllowHosts = []string{allowed.Listener.Addr().String()}
	box := open(t, spec)

	succeed(t, box, acting(t, "dial", "tcp", spec.AllowHosts[0]))
	require.Equal(t, "404", succeed(t, box, acting(t, "get", allowed.URL)))
	require.Empty(t, box.Notices())
	for range 2 {
		require.Equal(t, "403", succeed(t, box, acting(t, "get", other.URL)))
	}
	require.Equal(t, []sandbox.Notice{{
		Kind: sandbox.HostBlocked, Subject: "127.0.0.1",
		Message: fmt.Sprintf("A connection to %s was blocked: it is not in the plan's sandbox.network.allow.", other.Listener.Addr()),
	}}, box.Notices())
	require.Empty(t, box.Notices())
}
