// Package auth says who a caller is and which calls they may make.
package auth

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"

	"google.golang.org/grpc/metadata"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// DefaultTenant is the operator's own.
const DefaultTenant = "default"

// The scopes that a token can have.
const (
	Ask    = "ask"
	Read   = "read"
	Decide = "decide"
	Run    = "run"
	Audit  = "audit"
	Admin  = "admin"
)

// Scopes lists every scope.
func Scopes() []string { return []string{Ask, Read, Decide, Run, Audit, Admin} }

// Principal is an authenticated caller. Its id is its token's Name.
type Principal struct{ *runtimev1.Token }

// Has reports whether the principal holds a scope, or one that includes it.
func (p Principal) Has(scope string) bool {
	held := p.GetScopes()
	return slices.Contains(held, scope) || slices.Contains(held, Admin) || scope == Read && slices.Contains(held, Decide)
}

// Sees reports whether the principal's agent limit lets it see an agent.
func (p Principal) Sees(agent string) bool {
	return len(p.GetAgents()) == 0 || slices.Contains(p.GetAgents(), agent)
}

type principalKey struct{}

// With returns a context in which From gives the principal.
func With(ctx context.Context, principal Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, principal)
}

// From returns the caller of a guarded RPC.
func From(ctx context.Context) Principal {
	principal, _ := ctx.Value(principalKey{}).(Principal)
	return principal
}

// Hash is the form in which a secret is stored and looked up. Secrets are random, so a fast hash is enough.
func Hash(secret string) [sha256.Size]byte { return sha256.Sum256([]byte(secret)) }

// Secret returns the bearer token of an incoming call.
func Secret(ctx context.Context) string {
	scheme, secret, _ := strings.Cut(incoming(ctx, "authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

// IdempotencyKey returns the key of an incoming call, if it has one.
func IdempotencyKey(ctx context.Context) string { return incoming(ctx, "idempotency-key") }

func incoming(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}

// Bearer sends a secret with every call of a gRPC connection.
type Bearer string

// GetRequestMetadata implements credentials.PerRPCCredentials.
func (b Bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + strings.TrimSpace(string(b))}, nil
}

// RequireTransportSecurity implements credentials.PerRPCCredentials. Loopback and meshes need no TLS.
func (Bearer) RequireTransportSecurity() bool { return false }
