package main

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
)

const (
	gateName     = "gate"
	askTokenLife = time.Hour
	// askTokenSpare is longer than any one call lasts.
	askTokenSpare = 10 * time.Minute
)

// asAsker returns a client whose token is not an admin's, and names the ask's agent if nothing has.
func (c *call) asAsker(ctx context.Context, ask *runtimev1.CreateAskRequest) (asking *client.Client, release func(), err error) {
	identity, err := c.Runtime.GetIdentity(ctx, &runtimev1.GetIdentityRequest{})
	if err != nil {
		return nil, nil, err
	}
	ask.Agent = askingName(ask.GetAgent(), identity.GetToken())
	if !slices.Contains(identity.GetToken().GetScopes(), auth.Admin) {
		return c.Client, func() {}, nil
	}

	token := &askToken{admin: c.Runtime, agent: ask.GetAgent()}
	if _, err := token.GetRequestMetadata(ctx); err != nil {
		return nil, nil, err
	}
	server := c.server
	server.Token = ""
	if asking, err = server.Dial(grpc.WithPerRPCCredentials(token)); err != nil {
		return nil, nil, err
	}
	return asking, func() {
		_ = asking.Close()
		token.revoke()
	}, nil
}

// askingName is the name that was chosen, else the token's only agent.
func askingName(chosen string, token *runtimev1.Token) string {
	if chosen == "" && len(token.GetAgents()) == 1 {
		return token.GetAgents()[0]
	}
	return cmp.Or(chosen, gateName)
}

// askToken is a short-lived token that replaces itself, since a wait can last days.
type askToken struct {
	admin runtimev1.RuntimeServiceClient
	agent string

	mu      sync.Mutex
	current *runtimev1.CreateTokenResponse
	renewAt time.Time
}

// GetRequestMetadata leaves the call's context aside, since that holds the call's own idempotency key.
func (t *askToken) GetRequestMetadata(call context.Context, _ ...string) (map[string]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Round drops the monotonic clock, which stands still while a laptop sleeps.
	if now := time.Now().Round(0); now.After(t.renewAt) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		defer context.AfterFunc(call, cancel)()
		minted, err := t.admin.CreateToken(ctx, &runtimev1.CreateTokenRequest{
			Name: gateName, Scopes: []string{auth.Ask}, Agents: []string{t.agent}, Ttl: durationpb.New(askTokenLife),
		})
		if err != nil {
			return nil, err
		}
		t.current, t.renewAt = minted, now.Add(askTokenLife-askTokenSpare)
	}
	return auth.Bearer(t.current.GetSecret()).GetRequestMetadata(call)
}

func (*askToken) RequireTransportSecurity() bool { return false }

// revoke may fail without harm, since the token soon expires.
func (t *askToken) revoke() {
	t.mu.Lock()
	defer t.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, _ = t.admin.RevokeToken(ctx, &runtimev1.RevokeTokenRequest{Id: t.current.GetToken().GetId()})
}
