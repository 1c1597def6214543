package server

import (
	"context"
	"path/filepath"

	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/services/runtime"
)

// openRuntime completes the runtime's config and opens it.
func (s *Server) openRuntime(ctx context.Context, config runtime.Config) (_ service, _ auth.Lookup, err error) {
	c := &s.config
	config.Dir = datadir.Dir(c.Data)
	if config.Tenants, err = readTenants(c.File); err != nil {
		return nil, nil, err
	}
	if config.Hidden, err = c.hidden(); err != nil {
		return nil, nil, err
	}
	config.AdminToken, config.DrainFor = c.AdminToken, toolsGrace
	config.MaxHarnesses, config.SleepAfter = c.MaxHarnesses, c.SleepAfter
	opened, err := runtime.Open(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	if s.adminToken = c.AdminToken; s.adminToken == "" {
		s.adminToken = s.savedToken(ctx, config.Dir, opened.Lookup)
	}
	return opened, opened.Lookup, nil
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
	for _, file := range []string{c.File, c.TLSKey} {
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
