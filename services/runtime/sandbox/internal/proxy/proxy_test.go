package proxy

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const realKey = "sk-made-up-real-key"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, hosts []string, provider *sandbox.Model) (*Proxy, chan sandbox.Notice) {
	allowed, err := ParseAllowlist(hosts)
	require.NoError(t, err)
	notices := make(chan sandbox.Notice, 10)
	p, err := Start(allowed, provider, func(n sandbox.Notice) { notices <- n })
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.Close()) })
	return p, notices
}

func TestAnAllowedNameCannotLeadToThisMachine(t *testing.T) {
	list, err := ParseAllowlist([]string{"*.0.0.1", "::1", "[fe80::1]:80"})
	require.NoError(t, err)
	for address, want := range map[string]bool{
		"203.0.113.9:443": true, "[::1]:443": true, "[fe80::1]:80": true, "[::1]:22": false,
		"127.0.0.2:443": false, "[::ffff:127.0.0.1]:443": false, "0.0.0.0:443": false, "169.254.1.1:80": false, "[fe80::2]:80": false,
	} {
		require.Equal(t, want, list.allowsAddress(netip.MustParseAddrPort(address)), address)
	}
}

func TestTunnel(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer server.Close()
	address := server.Listener.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	get := func(proxyURL string) (string, error) {
		transport := server.Client().Transport.(*http.Transport).Clone()
		transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(proxyURL) }
		response, err := (&http.Client{Transport: transport}).Get("https://example.com:" + port)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}
	startOnLoopback := func(hosts ...string) (*Proxy, chan sandbox.Notice) {
		p, notices := start(t, hosts, nil)
		p.lookup = func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddrPort(address).Addr()}, nil
		}
		return p, notices
	}

	p, _ := startOnLoopback("example.com:"+port, address)
	body, err := get(p.URL())
	require.NoError(t, err)
	require.Equal(t, "hello", body)
	_, err = get("http://reins:guess@" + p.address.String())
	require.ErrorContains(t, err, "Proxy Authentication Required")

	for reason, host := range map[string]string{"leads to this machine": "example.com:" + port, "not in the plan's": address} {
		p, notices := startOnLoopback(host)
		_, err = get(p.URL())
		require.ErrorContains(t, err, "Forbidden")
		notice := <-notices
		require.Equal(t, "example.com", notice.Subject)
		require.Contains(t, notice.Message, reason)
	}
}

// startModel returns a way to call a provider through a proxy, with the stand-in key unless header overrides it.
func startModel(t *testing.T, provider, basePath string, handler http.HandlerFunc) func(method, path string, header ...string) *http.Response {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	p, _ := start(t, nil, &sandbox.Model{Provider: provider, BaseURL: server.URL + basePath, Key: realKey})
	base, keys := p.Model()
	key, revoke := keys.Issue(&ledger{})
	t.Cleanup(revoke)
	return func(method, path string, header ...string) *http.Response {
		request, err := http.NewRequest(method, base+path, strings.NewReader("{}"))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+key)
		if header != nil {
			request.Header.Set(header[0], header[1])
		}
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(t, err)
		return response
	}
}

func TestModelRoutesAndKeys(t *testing.T) {
	for _, c := range []struct{ provider, base, path, want string }{
		{"openai", "/v1", "/responses", "/v1/responses|Bearer " + realKey + "|"},
		{"anthropic", "", "/v1/messages?beta=true", "/v1/messages?beta=true||" + realKey},
	} {
		seen := make(chan string, 10)
		call := startModel(t, c.provider, c.base, func(_ http.ResponseWriter, r *http.Request) { //nolint:bodyclose // status closes it
			seen <- r.RequestURI + "|" + r.Header.Get("Authorization") + "|" + r.Header.Get("X-Api-Key")
		})
		status := func(method, path string, header ...string) int {
			response := call(method, path, header...)
			defer response.Body.Close()
			return response.StatusCode
		}
		require.Equal(t, http.StatusOK, status("POST", c.path))
		require.Equal(t, c.want, <-seen)
		require.Equal(t, http.StatusUnauthorized, status("POST", c.path, "Authorization", "Bearer guess"))
		require.Equal(t, http.StatusUpgradeRequired, status("GET", c.path, "Upgrade", "websocket"))
		require.Equal(t, http.StatusForbidden, status("DELETE", c.path))
		for _, path := range []string{"/files", "/v1/files", "/responses/../files", "/responses/%2e%2e/files", "/v1/messages/batches"} {
			require.Equal(t, http.StatusForbidden, status("POST", path), path)
		}
		require.Empty(t, seen)
	}
}

func TestReplyStreamsWithoutTheKey(t *testing.T) {
	heard := make(chan struct{})
	call := startModel(t, "openai", "", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Echo", r.Header.Get("Authorization"))
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Trailer", "Last")
		w.Header().Set("Content-Type", "text/event-stream")
		packed := gzip.NewWriter(w)
		fmt.Fprint(packed, "data: first\n"+realKey[:5])
		packed.Flush()
		w.(http.Flusher).Flush()
		<-heard
		fmt.Fprint(packed, realKey[5:]+" sk-")
		packed.Close()
		w.Header().Set("Last", realKey)
	})
	response := call("POST", "/responses", "Accept-Encoding", "gzip")
	defer response.Body.Close()
	body := bufio.NewReader(response.Body)
	first, err := body.ReadString('\n')
	close(heard)
	require.NoError(t, err)
	rest, err := io.ReadAll(body)
	require.NoError(t, err)
	stars := strings.Repeat("*", len(realKey))
	require.Equal(t, "data: first\n"+stars+" sk-", first+string(rest))
	require.Equal(t, "Bearer "+stars, response.Header.Get("Echo"))
	require.Equal(t, stars, response.Trailer.Get("Last"))
}

func TestMaskingIgnoresHowAReplyIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const secret = "abababab"
		writes := rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "ab", "abab", "x", secret})).Draw(t, "writes")
		recorder := httptest.NewRecorder()
		w := &maskingWriter{ResponseWriter: recorder, secret: secret}
		for _, text := range writes {
			fmt.Fprint(w, text)
		}
		w.finish()
		require.Equal(t, strings.ReplaceAll(strings.Join(writes, ""), secret, "********"), recorder.Body.String())
	})
}
