package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/services/gateway/web"
)

// A browser holds its token in two halves: an HttpOnly cookie, and a key that the page keeps and sends in keyHeader.
// Another site cannot send the key, and a script cannot read the cookie. Nor does the cookie help the server on another
// port of the same host, which browsers send it to as well.
const keyHeader = "Reins-Key"

const signInLimit = 32 << 10

// serveBrowser serves the page and its sign-in.
func (g *gateway) serveBrowser(w http.ResponseWriter, r *http.Request) {
	service := runtimev1.NewSignInServiceClient(g.Conn)
	switch route := r.Method + " " + r.URL.Path; {
	case route == "GET /auth/provider":
		reply, err := service.GetProvider(r.Context(), &runtimev1.GetProviderRequest{})
		g.answer(w, r, reply, err)
	case route == "POST /auth/begin":
		reply, err := service.BeginSignIn(r.Context(), &runtimev1.BeginSignInRequest{})
		g.answer(w, r, reply, err)
	case route == "POST /auth/sign-in":
		reply, err := signIn(w, r, service)
		g.answer(w, r, reply, err)
	case route == "POST /auth/sign-out":
		g.asBrowser(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply, err := service.SignOut(metadata.NewOutgoingContext(r.Context(), credentials(r)), &runtimev1.SignOutRequest{})
			if err == nil {
				setCookie(w, r, r.Header.Get(keyHeader), "", -1)
			}
			g.answer(w, r, reply, err)
		}))
	case !web.Has(r.URL.Path):
		g.fail(w, r, noRoute(w, r))
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		g.fail(w, r, noRoute(w, r, http.MethodGet, http.MethodHead))
	default:
		web.Serve(w, r)
	}
}

// signIn sets the cookie, and returns the key in the place of the secret.
func signIn(w http.ResponseWriter, r *http.Request, service runtimev1.SignInServiceClient) (*runtimev1.SignInResponse, error) {
	if err := checkOrigin(r); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, signInLimit))
	if err != nil {
		return nil, fault.Field("body", "was cut short, or is over %d bytes", signInLimit)
	}
	request := &runtimev1.SignInRequest{}
	if err := restjson.Unmarshal(body, request); err != nil {
		return nil, err
	}
	reply, err := service.SignIn(r.Context(), request)
	if err != nil {
		return nil, err
	}
	half := len(reply.Secret) / 2
	hidden, key := reply.Secret[:half], reply.Secret[half:]
	setCookie(w, r, key, hidden, int(time.Until(reply.GetToken().GetExpiresAt().AsTime()).Seconds())+1)
	reply.Secret = key
	return reply, nil
}

// asBrowser joins the halves of a browser's token, and serves the request as if it had come with that token.
func (g *gateway) asBrowser(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if err := checkOrigin(r); err != nil {
		g.fail(w, r, err)
		return
	}
	key := r.Header.Get(keyHeader)
	cookie, err := r.Cookie(cookieName(key))
	if err != nil || key == "" || !printable(key) {
		g.fail(w, r, fault.New(fault.Unauthorized, "this browser is not signed in"))
		return
	}
	joined := r.Clone(r.Context())
	joined.Header.Set("Authorization", "Bearer "+cookie.Value+key)
	next.ServeHTTP(w, joined)
}

func checkOrigin(r *http.Request) error {
	if new(http.CrossOriginProtection).Check(r) != nil {
		return fault.New(fault.Forbidden, "this request comes from another site")
	}
	return nil
}

// cookieName differs for each key, so that servers on two ports of a host do not replace each other's cookies.
func cookieName(key string) string {
	hash := sha256.Sum256([]byte(key))
	return "reins_" + hex.EncodeToString(hash[:6])
}

func setCookie(w http.ResponseWriter, r *http.Request, key, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(key), Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// Behind a proxy that ends TLS, only the browser knows the scheme.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}

func (g *gateway) answer(w http.ResponseWriter, r *http.Request, reply proto.Message, err error) {
	if err != nil {
		g.fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", jsonType)
	_ = marshaler{}.NewEncoder(w).Encode(reply) // It fails only for a caller that has left.
}
