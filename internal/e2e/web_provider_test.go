package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
)

type claims = map[string]any

// identityProvider is an OpenID Connect provider with one confidential client, which must use PKCE, a state and a nonce.
// As the standard has it, the claims of the email and groups scopes are at its UserInfo endpoint.
type identityProvider struct {
	*httptest.Server
	redirect string
	key      *ecdsa.PrivateKey

	mu sync.Mutex
	// person is who signs in next. These claims replace the usual ones, and a "sub" does so only in the ID token.
	person claims
	signer *ecdsa.PrivateKey
	codes  map[string]url.Values
	access string
}

func newSigningKey(t *testing.T) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

func startIdentityProvider(t *testing.T, redirect string) *identityProvider {
	t.Helper()
	p := &identityProvider{redirect: redirect, key: newSigningKey(t), codes: map[string]url.Values{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, http.StatusOK, claims{
			"issuer": p.URL, "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token", "jwks_uri": p.URL + "/keys",
			"userinfo_endpoint": p.URL + "/userinfo", "id_token_signing_alg_values_supported": []string{"ES256"},
		})
	})
	routes.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.key.Public(), Algorithm: "ES256", Use: "sig"}}})
	})
	routes.HandleFunc("GET /authorize", p.authorize)
	routes.HandleFunc("POST /token", p.redeem)
	routes.HandleFunc("GET /userinfo", p.describe)
	p.Server = httptest.NewServer(routes)
	t.Cleanup(p.Close)
	return p
}

func sendJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (p *identityProvider) expect(person claims, signer *ecdsa.PrivateKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.person, p.signer = person, signer
}

func (p *identityProvider) authorize(w http.ResponseWriter, r *http.Request) {
	asked := r.URL.Query()
	if asked.Get("client_id") != "reins" || asked.Get("redirect_uri") != p.redirect || asked.Get("response_type") != "code" ||
		!slices.Contains(strings.Fields(asked.Get("scope")), "openid") || asked.Get("code_challenge_method") != "S256" ||
		len(asked.Get("code_challenge")) != 43 || asked.Get("state") == "" || asked.Get("nonce") == "" {
		sendJSON(w, http.StatusBadRequest, claims{"error": "invalid_request"})
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	code := rand.Text()
	p.codes[code] = asked
	http.Redirect(w, r, p.redirect+"?"+url.Values{"code": {code}, "state": {asked.Get("state")}}.Encode(), http.StatusFound)
}

func (p *identityProvider) redeem(w http.ResponseWriter, r *http.Request) {
	if client, secret, _ := r.BasicAuth(); client != "reins" || secret != "made-up-secret" {
		sendJSON(w, http.StatusUnauthorized, claims{"error": "invalid_client"})
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	asked, verifier := p.codes[r.PostFormValue("code")], r.PostFormValue("code_verifier")
	delete(p.codes, r.PostFormValue("code"))
	if r.PostFormValue("grant_type") != "authorization_code" || r.PostFormValue("redirect_uri") != p.redirect ||
		len(verifier) < 43 || oauth2.S256ChallengeFromVerifier(verifier) != asked.Get("code_challenge") {
		sendJSON(w, http.StatusBadRequest, claims{"error": "invalid_grant"})
		return
	}
	all := claims{
		"iss": p.URL, "aud": "reins", "sub": "1", "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix(), "nonce": asked.Get("nonce"),
	}
	maps.Copy(all, p.person)
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: p.signer}, nil)
	signed, _ := jwt.Signed(signer).Claims(all).Serialize()
	p.access = rand.Text()
	sendJSON(w, http.StatusOK, claims{"access_token": p.access, "token_type": "Bearer", "id_token": signed})
}

func (p *identityProvider) describe(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.Header.Get("Authorization") != "Bearer "+p.access {
		sendJSON(w, http.StatusUnauthorized, claims{"error": "invalid_token"})
		return
	}
	all := claims{"email": "approver@example.com", "email_verified": true, "groups": []string{"staff", "sre"}}
	maps.Copy(all, p.person)
	all["sub"] = "1"
	sendJSON(w, http.StatusOK, all)
}
