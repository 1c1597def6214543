package server

import (
	"context"
	"fmt"
	"net"
	"path/filepath"

	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/services/runtime"
)

// openRuntime completes the runtime's config and opens it.
func (s *Server) openRuntime(ctx context.Context, config runtime.Config) (_ service, _ auth.Lookup, err error) {
	c := &s.config
	config.Dir = datadir.Dir(c.Data)
	if config.OIDC, err = c.provider(); err != nil {
		return nil, nil, err
	}
	if config.Hidden, err = c.hidden(); err != nil {
		return nil, nil, err
	}
	config.AdminToken, config.DrainFor = c.AdminToken, toolsGrace
	config.MaxHarnesses, config.SleepAfter = c.MaxHarnesses, c.SleepAfter
	if config.Address, err = s.advertised(); err != nil {
		return nil, nil, err
	}
	config.Extensions, config.Dial = c.Extensions, s.security.dialPeer
	opened, err := runtime.Open(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	s.newLink = opened.NewSignInLink
	if s.adminToken = c.AdminToken; s.adminToken == "" {
		s.adminToken = s.savedToken(ctx, config.Dir, opened.Lookup)
	}
	return opened, opened.Lookup, nil
}

// advertised is the address at which other replicas reach this one.
func (s *Server) advertised() (string, error) {
	if given := s.config.Advertise; given != "" {
		if host, _, _ := net.SplitHostPort(given); host == "" {
			return "", fmt.Errorf("--advertise: %q is not HOST:PORT", given)
		}
		return given, nil
	}
	if listening := s.grpc.Addr().(*net.TCPAddr); listening.IP.IsUnspecified() {
		own, _ := net.InterfaceAddrs() // With none, only replicas on this machine can call.
		for _, address := range own {
			if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
				return (&net.TCPAddr{IP: network.IP, Port: listening.Port}).String(), nil
			}
		}
	}
	return s.GRPCAddr(), nil
}

// savedToken returns the token in admin.token if it works, and tells the operator where things stand.
func (s *Server) savedToken(ctx context.Context, dir datadir.Dir, lookup auth.Lookup) string {
	saved, _ := dir.Read(datadir.AdminTokenFile)
	if token, _ := lookup(ctx, auth.Hash(saved)); !token.GetRoot() || token.GetRevokedAt() != nil {
		s.config.Log.Info("the admin's token is not in this data folder: it was supplied, or another replica made it; a new REINS_ADMIN_TOKEN would replace it")
		return ""
	}
	s.config.Log.Info("the admin's token is in a file", "path", dir.Path(datadir.AdminTokenFile))
	return saved
}

// hidden lists what no agent may read.
func (c *Config) hidden() ([]string, error) {
	paths := []string{c.Data}
	if logins, err := datadir.LoginDir(); err == nil { // With no home folder there are no logins.
		paths = append(paths, logins)
	}
	for _, file := range []string{c.File, c.OIDC, c.TLSKey, c.AuditKeyFile} {
		if file == "" {
			continue
		}
		path, err := filepath.Abs(file)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}
