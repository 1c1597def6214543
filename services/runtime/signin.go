package runtime

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/oidc"
)

// The ways to sign in.
const (
	byOIDC  = "oidc"
	byToken = "token"
	byLink  = "link"
)

const linkLifetime = 30 * time.Minute

// GetProvider implements SignInService.
func (s *Service) GetProvider(context.Context, *runtimev1.GetProviderRequest) (*runtimev1.GetProviderResponse, error) {
	if s.oidc == nil {
		return &runtimev1.GetProviderResponse{}, nil
	}
	return &runtimev1.GetProviderResponse{Name: s.oidc.Name()}, nil
}

func noProvider() error { return fault.New(fault.NotFound, "this server has no sign-in provider") }

// BeginSignIn implements SignInService.
func (s *Service) BeginSignIn(ctx context.Context, _ *runtimev1.BeginSignInRequest) (*runtimev1.BeginSignInResponse, error) {
	if s.oidc == nil {
		return nil, noProvider()
	}
	url, attempt, err := s.oidc.Begin(ctx)
	return &runtimev1.BeginSignInResponse{Url: url, Attempt: attempt}, err
}

// SignIn implements SignInService.
func (s *Service) SignIn(ctx context.Context, request *runtimev1.SignInRequest) (*runtimev1.SignInResponse, error) {
	switch token, link, reply := request.Token != "", request.Link != "", request.Reply != nil; {
	case token && !link && !reply:
		return s.signInByToken(ctx, strings.TrimSpace(request.Token))
	case link && !token && !reply:
		return s.signInByLink(ctx, request.Link)
	case reply && !token && !link:
		return s.signInByProvider(ctx, request.Reply)
	}
	return nil, fault.Field("body", "must have exactly one of token, link and reply")
}

func (s *Service) signInByToken(ctx context.Context, secret string) (*runtimev1.SignInResponse, error) {
	parent, err := s.Lookup(ctx, auth.Hash(secret))
	switch {
	case err != nil:
		return nil, err
	case !usable(parent, time.Now()) || parent.SignIn != "":
		return nil, fault.New(fault.Unauthorized, "the token has expired or was revoked")
	case !slices.ContainsFunc([]string{auth.Read, auth.Audit}, auth.Principal{Token: parent}.Has):
		return nil, fault.New(fault.Forbidden, "the page needs a token with the read, decide or audit scope")
	}
	return s.mint(ctx, parent.Tenant, oidc.DefaultLifetime, func(*journal.Tx) (*runtimev1.Token, error) { return childOf(parent, byToken), nil })
}

func (s *Service) signInByLink(ctx context.Context, code string) (*runtimev1.SignInResponse, error) {
	spent := fault.New(fault.Unauthorized, "this link has been used or has expired")
	link, err := s.Lookup(ctx, auth.Hash(code))
	if fault.Is(err, fault.Unauthorized) || err == nil && (link.SignIn != byLink || len(link.Scopes) > 0 || !usable(link, time.Now())) {
		err = spent
	}
	if err != nil {
		return nil, err
	}
	return s.mint(ctx, link.Tenant, oidc.DefaultLifetime, func(tx *journal.Tx) (*runtimev1.Token, error) {
		// Of two browsers that race, only the first finds it whole here.
		link, parent := tx.Token(link.Id), tx.Token(link.ParentId)
		if !usable(link, tx.At.AsTime()) || !usable(parent, tx.At.AsTime()) {
			return nil, spent
		}
		revoke(tx, link, link.Name)
		return childOf(parent, byLink), nil
	})
}

func (s *Service) signInByProvider(ctx context.Context, reply *runtimev1.ProviderReply) (*runtimev1.SignInResponse, error) {
	if s.oidc == nil {
		return nil, noProvider()
	}
	person, err := s.oidc.Finish(ctx, reply)
	if err != nil {
		return nil, err
	}
	person.SignIn = byOIDC
	return s.mint(ctx, person.Tenant, s.oidc.Lifetime(), func(*journal.Tx) (*runtimev1.Token, error) { return person, nil })
}

// NewSignInLink returns a code that signs one browser in as the token with a secret. The code is a token with no
// scopes, so it is good for nothing else.
func (s *Service) NewSignInLink(ctx context.Context, secret string) (string, error) {
	parent, err := s.Lookup(ctx, auth.Hash(secret))
	if err != nil {
		return "", err
	}
	link := childOf(parent, byLink)
	link.Scopes = nil
	made, err := s.mint(ctx, parent.Tenant, linkLifetime, func(*journal.Tx) (*runtimev1.Token, error) { return link, nil })
	return made.GetSecret(), err
}

// SignOut implements SignInService.
func (s *Service) SignOut(ctx context.Context, _ *runtimev1.SignOutRequest) (*runtimev1.SignOutResponse, error) {
	caller := auth.From(ctx)
	if caller.GetSignIn() == "" {
		return nil, fault.New(fault.Forbidden, "only a browser's token can sign out")
	}
	_, err := s.journal.Append(ctx, journal.Key{Tenant: caller.GetTenant()}, func(tx *journal.Tx) error {
		if token := tx.Token(caller.GetId()); token != nil && token.RevokedAt == nil {
			revoke(tx, token, caller.GetName())
		}
		return nil
	})
	if s.onRevoke != nil {
		s.onRevoke()
	}
	return &runtimev1.SignOutResponse{}, err
}

// mint stores the token that describe returns. An expiry that it already has is kept if it comes sooner.
func (s *Service) mint(ctx context.Context, tenant string, lifetime time.Duration, describe func(*journal.Tx) (*runtimev1.Token, error)) (*runtimev1.SignInResponse, error) {
	made := &runtimev1.SignInResponse{Secret: rand.Text() + rand.Text()}
	hash := auth.Hash(made.Secret)
	_, err := s.journal.Append(ctx, journal.Key{Tenant: tenant}, func(tx *journal.Tx) error {
		token, err := describe(tx)
		if err != nil {
			return err
		}
		token.Id, token.CreatedAt = ids.New("k"), tx.At
		if end := tx.At.AsTime().Add(lifetime); usable(token, end) {
			token.ExpiresAt = timestamppb.New(end)
		}
		made.Token = token
		tx.EmitToken(&runtimev1.TokenCreated{Token: token, By: token.Name}, hash[:])
		return nil
	})
	if err != nil {
		return nil, err
	}
	return made, nil
}

// childOf is the same principal with the same rights, but never the server's first token.
func childOf(parent *runtimev1.Token, how string) *runtimev1.Token {
	return &runtimev1.Token{
		Name: parent.Name, Tenant: parent.Tenant, Scopes: parent.Scopes, Groups: parent.Groups, Agents: parent.Agents,
		ExpiresAt: parent.ExpiresAt, SignIn: how, ParentId: parent.Id,
	}
}

func usable(token *runtimev1.Token, at time.Time) bool {
	return token != nil && token.RevokedAt == nil && (token.ExpiresAt == nil || at.Before(token.ExpiresAt.AsTime()))
}

// followParent makes a token share the revocation of the one that it was made from.
func (s *Service) followParent(ctx context.Context, token *runtimev1.Token) (*runtimev1.Token, error) {
	parent, err := s.journal.TokenByID(ctx, token.Tenant, token.ParentId)
	if err != nil {
		return nil, err
	}
	token.RevokedAt = cmp.Or(token.RevokedAt, parent.GetRevokedAt())
	return token, nil
}
