package runtime

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

const secretPrefix = "reins_"

// Lookup is the auth.Lookup of the process that stores the tokens.
func (s *Service) Lookup(ctx context.Context, hash [sha256.Size]byte) (*runtimev1.Token, error) {
	token, err := s.journal.Token(ctx, hash[:])
	if err == nil && token == nil {
		err = fault.New(fault.Unauthorized, "the token is not one that this server issued")
	}
	if token.GetParentId() != "" {
		return s.followParent(ctx, token)
	}
	return token, err
}

// ensureRootToken installs the supplied first token, or makes one if no replica has yet.
func (s *Service) ensureRootToken(ctx context.Context, dir datadir.Dir, supplied string) error {
	if supplied = strings.TrimSpace(supplied); supplied != "" {
		_, err := s.installRootToken(ctx, supplied, true)
		return err
	}
	secret, err := dir.Read(datadir.AdminTokenFile)
	made := errors.Is(err, fs.ErrNotExist) || err == nil && secret == ""
	if made {
		// The file comes first: a token that is stored but written nowhere would lock everyone out.
		secret = secretPrefix + strings.ToLower(rand.Text())
		err = dir.Write(datadir.AdminTokenFile, secret)
	}
	if err != nil {
		return err
	}
	works, err := s.installRootToken(ctx, secret, false)
	if err == nil && made && !works {
		err = os.Remove(dir.Path(datadir.AdminTokenFile))
	}
	return err
}

func (s *Service) installRootToken(ctx context.Context, secret string, replace bool) (works bool, err error) {
	const by = "reins"
	hash := auth.Hash(secret)
	_, err = s.journal.Append(ctx, journal.Key{Tenant: auth.DefaultTenant}, func(tx *journal.Tx) error {
		if known := tx.TokenByHash(hash[:]); known != nil {
			if works = known.Root && known.RevokedAt == nil; replace && !works {
				return fmt.Errorf("REINS_ADMIN_TOKEN is a token that was replaced or is not a first token; supply the current one, or a new one")
			}
			return nil
		}
		for _, token := range tx.Tokens() {
			if token.Root && token.RevokedAt == nil {
				if !replace {
					return nil
				}
				revoke(tx, token, by)
			}
		}
		token := &runtimev1.Token{Id: ids.New("k"), Name: "admin", Tenant: auth.DefaultTenant, Scopes: []string{auth.Admin}, Root: true, CreatedAt: tx.At}
		tx.EmitToken(&runtimev1.TokenCreated{Token: token, By: by}, hash[:])
		works = true
		return nil
	})
	return works, err
}

func revoke(tx *journal.Tx, token *runtimev1.Token, by string) {
	token.RevokedAt = tx.At
	tx.Emit(&runtimev1.TokenRevoked{Token: proto.CloneOf(token), By: by})
}

// managedTenant returns the tenant whose tokens a call is about, if the caller may manage them.
func managedTenant(ctx context.Context, named string) (string, error) {
	caller := auth.From(ctx)
	tenant := cmp.Or(named, caller.GetTenant())
	switch {
	case tenant != caller.GetTenant() && !caller.GetRoot():
		return "", fault.New(fault.Forbidden, "tenant: only the server's first token manages another tenant's tokens")
	case len(caller.GetAgents()) > 0:
		return "", fault.New(fault.Forbidden, "a token that is limited to some agents cannot manage tokens")
	}
	return tenant, limits.OptionalName("tenant", named)
}

// CreateToken implements RuntimeService.
func (s *Service) CreateToken(ctx context.Context, request *runtimev1.CreateTokenRequest) (*runtimev1.CreateTokenResponse, error) {
	tenant, err := managedTenant(ctx, request.Tenant)
	if err := cmp.Or(err, checkToken(request)); err != nil {
		return nil, err
	}
	// A retry must get the same secret, which is never stored. What is stored is a salt, from which only the
	// caller's own secret derives it.
	derive := func(salt string) string {
		mac := hmac.New(sha256.New, []byte(auth.Secret(ctx)))
		mac.Write([]byte(salt))
		return secretPrefix + hex.EncodeToString(mac.Sum(nil)[:20])
	}
	reply := &runtimev1.CreateTokenResponse{Secret: rand.Text()}
	hash := auth.Hash(derive(reply.Secret))
	err = s.appendOnce(ctx, journal.Key{Tenant: tenant}, request, reply, func(tx *journal.Tx) error {
		reply.Token = &runtimev1.Token{
			Id: ids.New("k"), Name: request.Name, Tenant: tenant, Scopes: request.Scopes, Groups: request.Groups, Agents: request.Agents, CreatedAt: tx.At,
		}
		if request.Ttl != nil {
			reply.Token.ExpiresAt = timestamppb.New(tx.At.AsTime().Add(request.Ttl.AsDuration()))
		}
		tx.EmitToken(&runtimev1.TokenCreated{Token: reply.Token, By: callerName(ctx)}, hash[:])
		return nil
	})
	if err != nil {
		return nil, err
	}
	reply.Secret = derive(reply.Secret)
	if _, err = s.Lookup(ctx, auth.Hash(reply.Secret)); fault.Is(err, fault.Unauthorized) {
		err = fault.Field("Idempotency-Key", "was first used with another of this principal's tokens")
	}
	return reply, err
}

func checkToken(request *runtimev1.CreateTokenRequest) error {
	err := limits.RequiredName("name", request.Name)
	known := strings.Join(auth.Scopes(), ", ")
	if len(request.Scopes) == 0 {
		err = cmp.Or[error](err, fault.Field("scopes", "is required: any of %s", known))
	}
	for _, scope := range request.Scopes {
		if !slices.Contains(auth.Scopes(), scope) {
			err = cmp.Or[error](err, fault.Field("scopes", "%q is not one of %s", scope, known))
		}
	}
	for field, names := range map[string][]string{"groups": request.Groups, "agents": request.Agents, "scopes": request.Scopes} {
		if len(names) > limits.TokenList {
			return fault.Field(field, "has more than %d items", limits.TokenList)
		}
		for _, name := range names {
			err = cmp.Or(err, limits.RequiredName(field, name))
		}
	}
	if ttl := request.Ttl; ttl != nil && (ttl.AsDuration() <= 0 || ttl.AsDuration() > 100*365*24*time.Hour) {
		err = cmp.Or[error](err, fault.Field("ttl", "must be positive, and under 100 years"))
	}
	return err
}

// ListTokens implements RuntimeService.
func (s *Service) ListTokens(ctx context.Context, request *runtimev1.ListTokensRequest) (*runtimev1.ListTokensResponse, error) {
	tenant, err := managedTenant(ctx, request.Tenant)
	if err != nil {
		return nil, err
	}
	tokens, next, err := page(request, (*runtimev1.Token).GetId,
		func(after string, most int) ([]*runtimev1.Token, error) {
			return s.journal.Tokens(ctx, tenant, after, most)
		}, func(token *runtimev1.Token) (*runtimev1.Token, error) { return token, nil })
	return &runtimev1.ListTokensResponse{Items: tokens, Next: next}, err
}

// RevokeToken implements RuntimeService.
func (s *Service) RevokeToken(ctx context.Context, request *runtimev1.RevokeTokenRequest) (*runtimev1.RevokeTokenResponse, error) {
	tenant, err := managedTenant(ctx, request.Tenant)
	if err := cmp.Or(err, limits.RequiredName("id", request.Id)); err != nil {
		return nil, err
	}
	reply := &runtimev1.RevokeTokenResponse{}
	err = s.appendOnce(ctx, journal.Key{Tenant: tenant}, request, reply, func(tx *journal.Tx) error {
		switch reply.Token = tx.Token(request.Id); {
		case reply.Token == nil:
			return fault.New(fault.NotFound, "there is no token %q", request.Id)
		case reply.Token.RevokedAt != nil:
		case reply.Token.Root:
			return fault.Field("id", "this is the server's first token; replace it by restarting with a new REINS_ADMIN_TOKEN")
		default:
			revoke(tx, reply.Token, callerName(ctx))
		}
		return nil
	})
	if s.onRevoke != nil {
		s.onRevoke()
	}
	return reply, err
}

// GetIdentity implements RuntimeService.
func (s *Service) GetIdentity(ctx context.Context, _ *runtimev1.GetIdentityRequest) (*runtimev1.GetIdentityResponse, error) {
	return &runtimev1.GetIdentityResponse{Token: auth.From(ctx).Token}, nil
}
