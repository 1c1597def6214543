package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	mcpauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/limits"
)

const (
	// sessionless is the first version of MCP in which a request stands alone.
	sessionless = "2026-07-28"
	idleSession = time.Hour
	callerKey   = "reins"
)

// caller is who sent one HTTP request.
type caller struct {
	secret, agent string
	asks          bool
	// request ends when the client goes away.
	request context.Context
}

func callerOf(request *mcp.CallToolRequest) *caller {
	if request.Extra == nil || request.Extra.TokenInfo == nil {
		return nil
	}
	return request.Extra.TokenInfo.Extra[callerKey].(*caller)
}

// Handler serves MCP over HTTP, and makes each call with the token that it came with. name gives a token's agent.
func (t *Tools) Handler(name func(*runtimev1.Token) string) http.Handler {
	asker, operator := t.Asker(), t.Operator()
	choose := func(r *http.Request) *mcp.Server {
		if mcpauth.TokenInfoFromContext(r.Context()).Extra[callerKey].(*caller).asks {
			return asker
		}
		return operator
	}
	// Older clients cancel a call in another request, which only a session can tie to it.
	sessions := mcp.NewStreamableHTTPHandler(choose, &mcp.StreamableHTTPOptions{SessionTimeout: idleSession, MaxRequestBodyBytes: limits.Request})
	requests := mcp.NewStreamableHTTPHandler(choose, &mcp.StreamableHTTPOptions{Stateless: true, MaxRequestBodyBytes: limits.Request})
	byVersion := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Protocol-Version") >= sessionless {
			requests.ServeHTTP(w, r)
		} else {
			sessions.ServeHTTP(w, r)
		}
	})
	verify := func(ctx context.Context, secret string, _ *http.Request) (*mcpauth.TokenInfo, error) {
		token, err := t.identify(ctx, secret)
		if err != nil {
			return nil, err
		}
		from := &caller{secret: secret, agent: name(token), asks: slices.Contains(token.GetScopes(), auth.Ask), request: ctx}
		// The SDK insists on an expiry. Reins checks the real one on every call.
		return &mcpauth.TokenInfo{UserID: token.GetId(), Expiration: time.Now().Add(time.Minute), Extra: map[string]any{callerKey: from}}, nil
	}
	return http.NewCrossOriginProtection().Handler(mcpauth.RequireBearerToken(verify, nil)(byVersion))
}

func (t *Tools) identify(ctx context.Context, secret string) (*runtimev1.Token, error) {
	if strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, mcpauth.ErrInvalidToken
	}
	identity, err := t.client.Runtime.GetIdentity(withToken(ctx, secret), &runtimev1.GetIdentityRequest{})
	if errors.Is(err, client.Unauthorized) {
		return nil, mcpauth.ErrInvalidToken
	} else if err != nil {
		return nil, errors.New("the Reins server cannot be reached")
	}
	has := func(scope string) bool { return slices.Contains(identity.GetToken().GetScopes(), scope) }
	if has(auth.Admin) || has(auth.Ask) && has(auth.Decide) {
		return nil, fmt.Errorf("%w: it could approve its own requests; use one with either the ask or the decide scope", mcpauth.ErrInvalidToken)
	}
	return identity.GetToken(), nil
}
