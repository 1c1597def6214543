package auth

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/grpc"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

// trustFor is how long a check of a token is believed, and how often an open stream's is repeated.
const trustFor = time.Second

// Lookup finds the token with a hashed secret, or fails with fault.Unauthorized.
type Lookup func(ctx context.Context, hash [sha256.Size]byte) (*runtimev1.Token, error)

// AskRuntime is the Lookup of a service that does not store tokens.
func AskRuntime(runtime runtimev1.JournalServiceClient) Lookup {
	return func(ctx context.Context, hash [sha256.Size]byte) (*runtimev1.Token, error) {
		reply, err := runtime.Authenticate(ctx, &runtimev1.AuthenticateRequest{SecretSha256: hash[:]})
		return reply.GetToken(), err
	}
}

// Guard checks every RPC against its rule.
type Guard struct {
	lookup   Lookup
	services map[[sha256.Size]byte]string
	checked  *lru.Cache[[sha256.Size]byte, check]
}

type check struct {
	token *runtimev1.Token
	at    time.Time
}

// NewGuard returns a guard that knows the services' secrets, given by service name.
func NewGuard(lookup Lookup, serviceSecrets map[string]string) *Guard {
	checked, _ := lru.New[[sha256.Size]byte, check](4096)
	guard := &Guard{lookup: lookup, services: map[[sha256.Size]byte]string{}, checked: checked}
	for service, secret := range serviceSecrets {
		if secret != "" {
			guard.services[Hash(secret)] = service
		}
	}
	return guard
}

// Forget makes a revocation on this replica take effect at once.
func (g *Guard) Forget() { g.checked.Purge() }

// Unary is the guard as a gRPC interceptor. It ends a long poll when its token stops working.
func (g *Guard) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	principal, err := g.admit(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	if err := checkAgent(principal, request); err != nil {
		return nil, err
	}
	ctx = With(ctx, principal)
	if principal.Token == nil || limits.WaitOf(request) == 0 {
		return handler(ctx, request)
	}
	ctx, end := g.whileAdmitted(ctx, info.FullMethod)
	defer end(nil)
	reply, err := handler(ctx, request)
	if cause := context.Cause(ctx); fault.Is(cause, fault.Unauthorized) {
		return nil, cause
	}
	return reply, err
}

// Stream is the guard as a gRPC interceptor. It ends the stream when its token stops working.
func (g *Guard) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	principal, err := g.admit(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	if principal.Token == nil {
		return handler(server, stream)
	}
	ctx, end := g.whileAdmitted(With(stream.Context(), principal), info.FullMethod)
	defer end(nil)
	err = handler(server, guardedStream{stream, ctx})
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// whileAdmitted returns a context that ends, with the refusal as its cause, when the call's token stops working.
func (g *Guard) whileAdmitted(ctx context.Context, method string) (context.Context, context.CancelCauseFunc) {
	ctx, end := context.WithCancelCause(ctx)
	var recheck func()
	recheck = func() {
		if ctx.Err() != nil {
			return
		}
		if _, err := g.admit(ctx, method); err != nil {
			end(err)
			return
		}
		time.AfterFunc(trustFor, recheck)
	}
	first := time.AfterFunc(trustFor, recheck)
	return ctx, func(cause error) {
		first.Stop()
		end(cause)
	}
}

type guardedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s guardedStream) Context() context.Context { return s.ctx }

func (s guardedStream) RecvMsg(request any) error {
	if err := s.ServerStream.RecvMsg(request); err != nil {
		return err
	}
	return checkAgent(From(s.ctx), request)
}

func (g *Guard) admit(ctx context.Context, method string) (Principal, error) {
	rule, known := rules[method]
	if !known {
		return Principal{}, fault.New(fault.NotFound, "there is no RPC %s", method)
	}
	if rule.open {
		return Principal{}, nil
	}
	secret := Secret(ctx)
	if secret == "" {
		return Principal{}, fault.New(fault.Unauthorized, "no token: send \"Authorization: Bearer TOKEN\"")
	}
	if rule.services != nil {
		if !slices.Contains(rule.services, g.services[Hash(secret)]) {
			return Principal{}, fault.New(fault.Forbidden, "only the credential of the %s service may call this", strings.Join(rule.services, " or "))
		}
		return Principal{}, nil
	}
	principal, err := g.authenticate(ctx, Hash(secret))
	switch {
	case err != nil:
		return Principal{}, err
	case rule.root && !principal.GetRoot():
		return Principal{}, fault.New(fault.Forbidden, "only the server's first token may do this")
	case !rule.root && !slices.ContainsFunc(rule.scopes, principal.Has):
		return Principal{}, fault.New(fault.Forbidden, "this needs a token with the %s scope", strings.Join(rule.scopes, " or "))
	}
	return principal, nil
}

func (g *Guard) authenticate(ctx context.Context, hash [sha256.Size]byte) (Principal, error) {
	now := time.Now()
	last, ok := g.checked.Get(hash)
	if !ok || now.Sub(last.at) >= trustFor {
		token, err := g.lookup(ctx, hash)
		if err != nil {
			return Principal{}, err
		}
		last = check{token, now}
		g.checked.Add(hash, last)
	}
	switch token := last.token; {
	case token.GetRevokedAt() != nil:
		return Principal{}, fault.New(fault.Unauthorized, "the token was revoked")
	case token.GetExpiresAt() != nil && !now.Before(token.GetExpiresAt().AsTime()):
		return Principal{}, fault.New(fault.Unauthorized, "the token has expired")
	}
	return Principal{last.token}, nil
}

// checkAgent applies the agent limit to a request that names an agent. Handlers apply it to what they list.
func checkAgent(principal Principal, request any) error {
	if named, ok := request.(interface{ GetAgent() string }); ok && named.GetAgent() != "" && !principal.Sees(named.GetAgent()) {
		return fault.New(fault.Forbidden, "the token is limited to other agents than %q", named.GetAgent())
	}
	return nil
}
