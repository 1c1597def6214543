// Package proxy is a sandbox's only way out: to the plan's hosts, to the model with a key that stays here, and to Reins.
package proxy

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strings"
	"time"

	"github.com/reins-dev/reins/services/runtime/internal/hostlist"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const (
	user        = "reins"
	dialTimeout = 15 * time.Second
	idleTimeout = 90 * time.Second
)

var errBlocked = errors.New("blocked by the sandbox")

// Proxy serves one sandbox on a loopback port. Its made-up secrets keep other local users out.
type Proxy struct {
	allowed  Allowlist
	report   func(sandbox.Notice)
	model    *model
	served   served
	password string
	address  netip.AddrPort
	lookup   func(ctx context.Context, network, host string) ([]netip.Addr, error)

	server    *http.Server
	transport *http.Transport
	stop      context.CancelFunc
}

// Start opens a proxy. provider may be nil. report hears of each refused connection.
func Start(allowed Allowlist, provider *sandbox.Model, report func(sandbox.Notice)) (*Proxy, error) {
	p := &Proxy{allowed: allowed, report: report, password: rand.Text(), lookup: net.DefaultResolver.LookupNetIP}
	if provider != nil {
		var err error
		if p.model, err = newModel(*provider); err != nil {
			return nil, err
		}
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the sandbox's proxy: %w", err)
	}
	p.address = netip.MustParseAddrPort(listener.Addr().String())
	p.transport = &http.Transport{DialContext: p.dial, DisableCompression: true, IdleConnTimeout: idleTimeout}
	var life context.Context
	life, p.stop = context.WithCancel(context.Background())
	p.server = &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.route(life, w, r) }),
		ReadHeaderTimeout: idleTimeout,
		ErrorLog:          quiet(),
	}
	go p.server.Serve(listener) //nolint:errcheck // it ends with Close
	return p, nil
}

// quiet keeps an agent from writing to the server's log.
func quiet() *log.Logger { return log.New(io.Discard, "", 0) }

// URL is the value for HTTP_PROXY and HTTPS_PROXY.
func (p *Proxy) URL() string { return fmt.Sprintf("http://%s:%s@%s", user, p.password, p.address) }

// Model returns what stands in for the provider's base URL and key.
func (p *Proxy) Model() (url string, keys sandbox.ModelKeys) {
	return "http://" + p.address.String() + modelPrefix, &p.model.keys
}

// Reachable lists the proxy and the loopback addresses that the plan names, which clients dial without a proxy.
func (p *Proxy) Reachable() []netip.AddrPort { return append(p.allowed.addresses(), p.address) }

// Close ends every connection.
func (p *Proxy) Close() error {
	p.stop()
	err := p.server.Close()
	p.transport.CloseIdleConnections()
	if p.model != nil {
		p.model.transport.CloseIdleConnections()
	}
	return err
}

func (p *Proxy) route(life context.Context, w http.ResponseWriter, r *http.Request) {
	forUs := r.Method != http.MethodConnect && (r.URL.Host == "" || r.URL.Host == p.address.String())
	credentials := "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+p.password))
	switch {
	case forUs && p.model != nil && strings.HasPrefix(r.URL.Path, modelPrefix+"/"):
		p.model.ServeHTTP(w, r)
	case forUs:
		p.served.ServeHTTP(w, r)
	case !same(r.Header.Get("Proxy-Authorization"), credentials):
		w.Header().Set("Proxy-Authenticate", `Basic realm="sandbox"`)
		http.Error(w, "use the credentials in HTTPS_PROXY", http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect:
		p.tunnel(life, w, r)
	default:
		forward := httputil.ReverseProxy{
			Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
			Transport:     p.transport,
			FlushInterval: -1,
			ErrorHandler:  refuse,
			ErrorLog:      quiet(),
		}
		forward.ServeHTTP(w, r)
	}
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func refuse(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if errors.Is(err, errBlocked) {
		status = http.StatusForbidden
	}
	http.Error(w, err.Error(), status)
}

func (p *Proxy) tunnel(life context.Context, w http.ResponseWriter, r *http.Request) {
	remote, err := p.dial(life, "tcp", r.URL.Host)
	if err != nil {
		refuse(w, r, err)
		return
	}
	defer remote.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	defer context.AfterFunc(life, func() { client.Close(); remote.Close() })()
	if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		relay(remote, buffered.Reader)
	}()
	relay(client, remote)
	<-sent
}

// relay passes on the end of a stream too, while the other direction may go on.
func relay(to net.Conn, from io.Reader) {
	_, _ = io.Copy(to, from)
	_ = to.(*net.TCPConn).CloseWrite()
}

// dial looks a name up only once it is allowed, so that DNS carries nothing out, and dials the very addresses it checked.
func (p *Proxy) dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	to, ok := hostlist.ParseDestination(hostPort)
	if !ok {
		return nil, fmt.Errorf("%w: not a host and port", errBlocked)
	}
	if !p.allowed.Allows(to) {
		return nil, p.block(to, "it is not in the plan's sandbox.network.allow")
	}
	addresses, err := p.lookup(ctx, "ip", to.Host)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	for _, ip := range addresses {
		if address := netip.AddrPortFrom(ip.Unmap(), to.Port); p.allowed.allowsAddress(address) {
			var conn net.Conn
			if conn, err = dialer.DialContext(ctx, network, address.String()); err == nil {
				return conn, nil
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, p.block(to, "it leads to this machine or a link-local address, which sandbox.network.allow must name itself")
}

func (p *Proxy) block(to hostlist.Destination, reason string) error {
	p.report(sandbox.Notice{Kind: sandbox.HostBlocked, Subject: to.Host, Message: fmt.Sprintf("A connection to %s was blocked: %s.", to, reason)})
	return fmt.Errorf("%s is %w: %s", to, errBlocked, reason)
}
