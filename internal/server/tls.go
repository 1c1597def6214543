package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/reins-dev/reins/internal/rpc"
	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/services/runtime"
)

// security is a process's TLS.
type security struct {
	// serving is nil when the process listens in the clear.
	serving *tls.Config
	dialing credentials.TransportCredentials
	// name is the first name of a certificate that bears no IP address.
	name string
}

func loadSecurity(c *Config) (security, error) {
	roots, rootsErr := loadAuthorities("--tls-ca", c.TLSCA)
	clients, clientsErr := loadAuthorities("--tls-client-ca", c.TLSClientCA)
	if err := errors.Join(rootsErr, clientsErr); err != nil {
		return security{}, err
	}
	if c.TLSCert == "" && roots == nil {
		return security{dialing: insecure.NewCredentials()}, nil
	}
	dialing := &tls.Config{RootCAs: roots}
	if c.TLSCert == "" {
		return security{dialing: credentials.NewTLS(dialing)}, nil
	}
	pair := &keyPair{certFile: c.TLSCert, keyFile: c.TLSKey}
	own, err := pair.load()
	if err != nil {
		return security{}, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	dialing.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.load() }
	serving := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.load() }}
	if clients != nil {
		serving.ClientCAs, serving.ClientAuth = clients, tls.RequireAndVerifyClientCert
	}
	s := security{serving: serving, dialing: credentials.NewTLS(dialing)}
	if leaf := own.Leaf; leaf != nil && len(leaf.IPAddresses) == 0 && len(leaf.DNSNames) > 0 {
		s.name = leaf.DNSNames[0]
	}
	return s, nil
}

// dialPeer connects to another replica of the runtime. One that is known only by an IP address, as a pod is, must
// bear the same name as this one.
func (s security) dialPeer(address string) (runtime.Peer, error) {
	var options []grpc.DialOption
	if _, err := netip.ParseAddrPort(address); err == nil && s.name != "" {
		options = append(options, grpc.WithAuthority(strings.Replace(s.name, "*", Runtime, 1)))
	}
	return rpc.Dial(Runtime, address, s.dialing, options...)
}

// loadAuthorities returns nil, which stands for the system's, when there is no file.
func loadAuthorities(flag, file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	text, err := usertext.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s: %s holds no PEM certificate", flag, file)
	}
	return pool, nil
}

// keyPair follows a certificate as it is renewed.
type keyPair struct {
	certFile, keyFile string

	mu      sync.Mutex
	current *tls.Certificate
	read    os.FileInfo
}

func (p *keyPair) load() (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	file, err := os.Stat(p.certFile)
	if err == nil && (p.current == nil || !os.SameFile(file, p.read) || !file.ModTime().Equal(p.read.ModTime())) {
		var pair tls.Certificate
		if pair, err = usertext.KeyPair(p.certFile, p.keyFile); err == nil {
			p.current, p.read = &pair, file
		}
	}
	if p.current == nil {
		return nil, err
	}
	return p.current, nil // Halfway through a renewal the files do not match, and the old pair still serves.
}
