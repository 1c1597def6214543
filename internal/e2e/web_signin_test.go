package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

func startWithProvider(t *testing.T) (*reins, *identityProvider) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "oidc.yaml")
	options := deployment.Options{Env: []string{"REINS_OIDC=" + file, "REINS_OIDC_CLIENT_SECRET=made-up-secret"}}
	if clustered() {
		options.Replicas = 2
	}
	r := prepare(t, onSharedPostgres(t, options))
	provider := startIdentityProvider(t, "http://"+r.HTTP+"/")
	provider.expect(nil, provider.key)
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `{name: Example ID, issuer: "%s", clientId: reins, url: "http://%s", allow: [
		{user: guest@example.com, tenant: acme, scopes: [audit], agents: [one]}, {group: sre, scopes: [decide]}, {group: staff, scopes: [read]}]}`,
		provider.URL, r.HTTP), 0o600))
	r.Restart()
	return r, provider
}

// halves returns the headers that a browser sends after a sign-in: its cookie, and its key.
func halves(t *testing.T, signIn reply) []string {
	t.Helper()
	cookie, err := http.ParseSetCookie(signIn.OK().Header.Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, cookie.HttpOnly)
	assert.Equal(t, http.SameSiteStrictMode, cookie.SameSite)
	return []string{"Cookie: " + cookie.Name + "=" + cookie.Value, "Reins-Key: " + signIn.String("secret")}
}

func TestSignInByToken(t *testing.T) {
	t.Parallel()
	r := start(t)
	approver, nobody := r.NewToken("approver", "decide"), r.As("")
	other := nobody.Via(r.Playing(server.Gateway)[0])
	paste := func(token string, headers ...string) reply {
		return nobody.Post("/auth/sign-in", `{"token": `+quote(token)+`}`, headers...)
	}
	page := nobody.Get("/").OK()
	assert.Subset(t, strings.Split(page.Header.Get("Content-Security-Policy"), "; "), []string{"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"})
	paste("reins_unknown").Fails(fault.Unauthorized)
	paste(r.NewToken("bot", "ask").Token).Fails(fault.Forbidden)
	paste(approver.Token, "Sec-Fetch-Site: cross-site").Fails(fault.Forbidden)
	nobody.Post("/auth/sign-in", `{"link": `+quote(approver.Token)+`}`).Fails(fault.Unauthorized)
	assert.Contains(t, paste(approver.Token, "Origin: https://"+nobody.httpAddr).OK().Header.Get("Set-Cookie"), "; Secure")
	other.Get("/v1/replicas", halves(t, paste(r.Token))...).Fails(fault.Forbidden)

	browser, second := halves(t, paste(approver.Token)), halves(t, paste(approver.Token))
	decision := "/v1/pending/" + r.Ask("May I?") + "/decision"
	other.Post(decision, `{"kind": "approve"}`, browser[0]).Fails(fault.Unauthorized)
	other.Post(decision, `{"kind": "approve"}`, browser[1]).Fails(fault.Unauthorized)
	other.Post(decision, `{"kind": "approve"}`, slices.Concat(browser, []string{"Sec-Fetch-Site: same-site"})...).Fails(fault.Forbidden)
	assert.Equal(t, "approver", other.Post(decision, `{"kind": "approve"}`, browser...).OK().String("resolution.by"))

	feed, secondFeed := other.Feed("/v1/events", browser...), other.Feed("/v1/events", second...)
	nobody.Post("/auth/sign-out", "", browser...).OK()
	assert.Equal(t, fault.Unauthorized, feed.End())
	other.Get("/v1/identity", second...).OK()
	r.Post("/v1/tokens/"+approver.TokenID+"/revoke", "").OK()
	assert.Equal(t, fault.Unauthorized, secondFeed.End())
	paste(approver.Token).Fails(fault.Unauthorized)

	brief := r.Post("/v1/tokens", `{"name": "brief", "scopes": ["read"], "ttl": "1h"}`).OK()
	assert.Equal(t, brief.String("token.expiresAt"), paste(brief.String("secret")).OK().String("token.expiresAt"))
}

func TestSignInByProvider(t *testing.T) {
	t.Parallel()
	r, provider := startWithProvider(t)
	nobody := r.As("")
	begin := func() (attempt, code, state string) {
		begun := nobody.Via(r.Playing(server.Gateway)[0]).Post("/auth/begin", "").OK()
		request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, begun.String("url"), nil)
		require.NoError(t, err)
		response, err := provider.Client().Transport.RoundTrip(request)
		require.NoError(t, err)
		defer response.Body.Close()
		back, err := response.Location()
		require.NoError(t, err)
		return begun.String("attempt"), back.Query().Get("code"), back.Query().Get("state")
	}
	finish := func(attempt, code, state string) reply {
		return nobody.Post("/auth/sign-in", fmt.Sprintf(`{"reply": {"attempt": %q, "code": %q, "state": %q}}`, attempt, code, state))
	}
	signIn := func(person claims) reply {
		provider.expect(person, provider.key)
		return finish(begin())
	}

	attempt, code, state := begin()
	_, otherCode, otherState := begin()
	assert.Contains(t, finish(attempt, otherCode, otherState).Fails(fault.Unauthorized), "not begun in this tab")
	assert.Contains(t, finish(attempt, otherCode, state).Fails(fault.Unauthorized), "refused the code")
	me := nobody.Get("/v1/identity", halves(t, finish(attempt, code, state))...).OK()
	assert.Equal(t, []string{"approver@example.com", `["decide"]`, `["staff","sre"]`}, []string{me.String("name"), me.JSON("scopes"), me.JSON("groups")})
	finish(attempt, code, state).Fails(fault.Unauthorized)

	assert.Equal(t, `["read"]`, signIn(claims{"groups": "staff"}).OK().JSON("token.scopes"))
	guest := signIn(claims{"email": "guest@example.com"}).OK()
	assert.Equal(t, []string{"acme", `["one"]`}, []string{guest.String("token.tenant"), guest.JSON("token.agents")})
	for _, person := range []claims{{"groups": nil}, {"groups": []string{""}}, {"email_verified": false}, {"email": "admin"}, {"email": nil}} {
		signIn(person).Fails(fault.Forbidden)
	}
	for _, person := range []claims{
		{"nonce": "old"}, {"aud": "other"}, {"aud": []string{"reins", "other"}}, {"azp": "other"}, {"sub": "2"},
		{"iss": provider.URL + "/other"}, {"exp": time.Now().Add(-time.Hour).Unix()},
	} {
		signIn(person).Fails(fault.Unauthorized)
	}
	provider.expect(nil, newSigningKey(t))
	assert.Contains(t, finish(begin()).Fails(fault.Unauthorized), "signature")
}

func webProvider(browser context.Context, t *testing.T) {
	r, provider := startWithProvider(t)
	id := r.AskFor("deployer", "Deploy?", `"answerers": {"policy": "sre"}`)
	p := openTab(browser, t, "http://"+r.HTTP+"/#/inbox/"+id)
	p.Sees("button", "Sign in with Example ID")
	p.Look("sign-in")
	p.Press("Sign in with Example ID")
	p.Ready(id)
	assert.Equal(t, []string{"", ""}, until[[]string](p, `[location.search, document.cookie]`))
	p.Press("Approve")
	assert.Equal(t, "approver@example.com", r.Resolved(id).String("resolution.by"))
	p.Press("Sign out")

	provider.expect(claims{"groups": nil}, provider.key)
	p.Press("Sign in with Example ID")
	p.Sees("[role=alert]", "has no access")

	reader := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "reader", Scopes: []string{"read"}})
	p.Fill("token", reader.Token)
	p.Press("Sign in with a token")
	p.Click(`li[data-id="`+r.Ask("May I?")+`"] a`, "")
	p.Sees("article", "May I?")
	p.Counts("article form", 0)
	r.Post("/v1/tokens/"+reader.TokenID+"/revoke", "").OK()
	p.Sees("[role=alert]", "Your sign-in has ended")
}

func webLink(browser context.Context, t *testing.T) {
	r := start(t)
	assert.NotContains(t, r.Yard.Logs(), "#link=")
	const pattern = `(http://\S+#link=\w+)\s`
	serving := atTerminal(t, r.Command("serve", "--data", t.TempDir(), "--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"))
	address, code, _ := strings.Cut(strings.TrimPrefix(serving.Expect(pattern), "http://"), "/#link=")
	r.connect(code, r.GRPC, address).Get("/v1/identity").Fails(fault.Forbidden)
	nobody := r.connect("", r.GRPC, address)
	nobody.Post("/auth/sign-in", `{"token": `+quote(code)+`}`).Fails(fault.Unauthorized)
	assert.Equal(t, "admin", nobody.Post("/auth/sign-in", `{"link": `+quote(code)+`}`).OK().String("token.name"))
	nobody.Post("/auth/sign-in", `{"link": `+quote(code)+`}`).Fails(fault.Unauthorized)
	require.NoError(t, serving.command.Process.Signal(os.Interrupt))
	serving.Exits(0)

	demo := atTerminal(t, r.Command("demo"))
	p := openTab(browser, t, demo.Expect(pattern))
	for _, command := range []string{"rm -v build.log", "rm -v backup.sql"} {
		p.Sees(".rows", command)
		p.Do(chromedp.Reload())
		p.Open(until[string](p, `document.querySelector(".rows li")?.dataset.id`))
		p.Press("Approve")
	}
	demo.Expect(`Files after: +TODO.txt\s`)
	demo.Exits(0)
}
