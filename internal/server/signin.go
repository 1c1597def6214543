package server

import (
	"context"
	"fmt"
	"maps"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/rpc"
	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/services/runtime/oidc"
)

// provider reads the file that --oidc names.
func (c *Config) provider() (*oidc.Provider, error) {
	if c.OIDC == "" {
		return nil, nil
	}
	text, err := usertext.ReadFile(c.OIDC)
	if err != nil {
		return nil, fmt.Errorf("--oidc: %w", err)
	}
	provider, err := oidc.New(text, c.OIDCClientSecret)
	if err != nil {
		return nil, fmt.Errorf("--oidc %s: %w", c.OIDC, err)
	}
	return provider, nil
}

// withSignIn adds the one service that the gateway calls but does not forward.
func withSignIn(routes rpc.Routes) rpc.Routes {
	routes = maps.Clone(routes)
	routes[runtimev1.SignInService_ServiceDesc.ServiceName] = routes[publicServices()[Runtime]]
	return routes
}

// SignInLink returns a URL that signs one browser in as the admin. It is empty unless this process serves the page
// and holds the admin's token.
func (s *Server) SignInLink(ctx context.Context) (string, error) {
	if s.adminToken == "" || !s.config.plays(Gateway) {
		return "", nil
	}
	code, err := s.newLink(ctx, s.adminToken)
	if err != nil {
		return "", err
	}
	scheme := "http"
	if s.security.serving != nil {
		scheme = "https"
	}
	// A fragment reaches no proxy's log.
	return scheme + "://" + s.HTTPAddr() + "/#link=" + code, nil
}
