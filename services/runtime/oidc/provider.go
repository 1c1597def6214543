// Package oidc signs people in at an OpenID Connect provider, and says what the operator lets each of them do.
package oidc

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
)

const what = "the sign-in provider"

// Provider runs the authorization code flow. It keeps nothing about an attempt, so any replica can finish one.
type Provider struct {
	config     config
	secret     string
	client     *http.Client
	discovered atomic.Pointer[gooidc.Provider]
}

// New reads the operator's file. It does not call the provider, whose outage must not stop a server from starting.
func New(text []byte, clientSecret string) (*Provider, error) {
	parsed, err := parse(text)
	if err != nil {
		return nil, err
	}
	return &Provider{config: parsed, secret: strings.TrimSpace(clientSecret), client: &http.Client{Timeout: 20 * time.Second}}, nil
}

// Name is what the page calls the provider.
func (p *Provider) Name() string { return p.config.Name }

// Lifetime is how long a sign-in lasts.
func (p *Provider) Lifetime() time.Duration { return p.config.Lifetime }

// Begin returns the provider's page, and the secret from which the state, the nonce and the PKCE verifier follow.
func (p *Provider) Begin(ctx context.Context) (url, attempt string, err error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return "", "", err
	}
	attempt = rand.Text()
	return p.flow(provider).AuthCodeURL(derive(attempt, "state"),
		gooidc.Nonce(derive(attempt, "nonce")), oauth2.S256ChallengeOption(derive(attempt, "verifier"))), attempt, nil
}

// Finish redeems the provider's code, and returns the principal and rights of the person who signed in.
func (p *Provider) Finish(ctx context.Context, reply *runtimev1.ProviderReply) (*runtimev1.Token, error) {
	attempt := reply.GetAttempt()
	if attempt == "" || !hmac.Equal([]byte(reply.GetState()), []byte(derive(attempt, "state"))) {
		return nil, fault.New(fault.Unauthorized, "this sign-in was not begun in this tab; try again")
	}
	provider, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	ctx = gooidc.ClientContext(ctx, p.client)
	tokens, err := p.flow(provider).Exchange(ctx, reply.GetCode(), oauth2.VerifierOption(derive(attempt, "verifier")))
	if refusal := new(oauth2.RetrieveError); errors.As(err, &refusal) && refusal.Response.StatusCode < http.StatusInternalServerError {
		return nil, fault.New(fault.Unauthorized, "%s refused the code (%.100q); try again", what, refusal.ErrorCode)
	} else if err != nil {
		return nil, fault.Retry(what, err)
	}
	signed, _ := tokens.Extra("id_token").(string)
	identity, err := provider.Verifier(&gooidc.Config{ClientID: p.config.ClientID}).Verify(ctx, signed)
	var claims map[string]any
	if err == nil {
		err = identity.Claims(&claims)
	}
	switch party, named := claims["azp"]; {
	case err != nil:
		return nil, fault.New(fault.Unauthorized, "the ID token is not valid: %.300v", err)
	case identity.Nonce != derive(attempt, "nonce"):
		return nil, fault.New(fault.Unauthorized, "the ID token has another sign-in's nonce")
	case (named || len(identity.Audience) > 1) && party != p.config.ClientID:
		return nil, fault.New(fault.Unauthorized, "the ID token was issued to another client")
	}
	if err := p.addUserInfo(ctx, provider, tokens, claims); err != nil {
		return nil, err
	}
	return p.config.admit(claims)
}

// addUserInfo fills in what the ID token lacks. In the code flow the standard puts a scope's claims at the UserInfo
// endpoint, and only some providers repeat them in the token.
func (p *Provider) addUserInfo(ctx context.Context, provider *gooidc.Provider, tokens *oauth2.Token, claims map[string]any) error {
	name, groups := p.config.NameClaim, p.config.GroupsClaim
	named := claims[name] != nil && (name != "email" || claims["email_verified"] != nil)
	if named && claims[groups] != nil || provider.UserInfoEndpoint() == "" {
		return nil
	}
	var more map[string]any
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err == nil {
		err = info.Claims(&more)
	}
	switch {
	case err != nil && named: // Some providers leave out an empty list of groups, and keep the endpoint for their own clients.
		return nil
	case err != nil:
		return fault.Retry(what, err)
	case info.Subject != claims["sub"]:
		return fault.New(fault.Unauthorized, "%s described another person than the one who signed in", what)
	case !named: // An address and the word that it is verified must come from one place.
		claims[name], claims["email_verified"] = more[name], more["email_verified"]
	}
	if claims[groups] == nil {
		claims[groups] = more[groups]
	}
	return nil
}

func (p *Provider) discover(ctx context.Context) (*gooidc.Provider, error) {
	if known := p.discovered.Load(); known != nil {
		return known, nil
	}
	found, err := gooidc.NewProvider(gooidc.ClientContext(ctx, p.client), p.config.Issuer)
	if err != nil {
		return nil, fault.Retry(what, err)
	}
	p.discovered.Store(found)
	return found, nil
}

func (p *Provider) flow(provider *gooidc.Provider) *oauth2.Config {
	endpoint := provider.Endpoint()
	if p.secret == "" {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.secret, Endpoint: endpoint,
		RedirectURL: strings.TrimSuffix(p.config.URL, "/") + "/", Scopes: append([]string{gooidc.ScopeOpenID}, p.config.Request...),
	}
}

func derive(attempt, purpose string) string {
	mac := hmac.New(sha256.New, []byte(attempt))
	mac.Write([]byte(purpose))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
