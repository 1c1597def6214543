package e2e

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/durationpb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/services/gateway/routes"
)

// rpcsOf lists what the protos declare in the services that pass a test.
func rpcsOf(wanted func(service protoreflect.Name) bool) (all []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			if service := file.Services().Get(i); strings.HasPrefix(string(service.FullName()), "reins.") && wanted(service.Name()) {
				for j := range service.Methods().Len() {
					all = append(all, service.Methods().Get(j))
				}
			}
		}
		return true
	})
	return all
}

// behindTheScenes picks the services that only other services and the page call. The manual has no rows for them.
func behindTheScenes(service protoreflect.Name) bool {
	return service == "JournalService" || service == "SignInService"
}

func publicRPCs() []protoreflect.MethodDescriptor {
	return rpcsOf(func(service protoreflect.Name) bool { return !behindTheScenes(service) })
}

func allRoutes(t *testing.T) []routes.Route {
	all, err := routes.Load(protoregistry.GlobalFiles, restjson.Shape)
	require.NoError(t, err)
	return all
}

// documentedAccess maps each RPC to the words in its row's Scope column of the manual.
func documentedAccess(t *testing.T) map[protoreflect.Name][]string {
	access, word := map[protoreflect.Name][]string{}, regexp.MustCompile(`\w+`)
	for line := range strings.Lines(contentOf(t, "../../docs/api/routes.md")) {
		if cells := strings.Split(line, "|"); len(cells) == 6 {
			for _, rpc := range word.FindAllString(cells[2], -1) {
				access[protoreflect.Name(rpc)] = word.FindAllString(cells[3], -1)
			}
		}
	}
	return access
}

// begin calls an RPC with those of the JSON fields that its request has.
func begin(ctx context.Context, t *testing.T, conn *grpc.ClientConn, rpc protoreflect.MethodDescriptor, fields string) grpc.ClientStream {
	request := dynamicpb.NewMessage(rpc.Input())
	require.NoError(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(fields), request), rpc.Name())
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: rpc.IsStreamingServer()}, routes.Route{RPC: rpc}.FullMethod())
	require.NoError(t, err)
	_ = stream.SendMsg(request) // RecvMsg has the error.
	return stream
}

func receive(stream grpc.ClientStream, rpc protoreflect.MethodDescriptor) (string, fault.Code) {
	reply := dynamicpb.NewMessage(rpc.Output())
	if err := stream.RecvMsg(reply); err != nil {
		return err.Error(), fault.From(err).Code
	}
	return protojson.Format(reply), ""
}

// invoke is begin and receive. A stream is only opened.
func invoke(ctx context.Context, t *testing.T, conn *grpc.ClientConn, rpc protoreflect.MethodDescriptor, fields string) (string, fault.Code) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream := begin(ctx, t, conn, rpc, fields)
	if header, _ := stream.Header(); rpc.IsStreamingServer() && len(header.Get("reins-cursor")) > 0 {
		return "", ""
	}
	return receive(stream, rpc)
}

// statusOf calls a route on things that do not exist.
func (c *caller) statusOf(route routes.Route, headers ...string) int {
	var body string
	if route.RPC.Name() == "Decide" {
		body = `{"kind": "approve"}`
	} else if route.Body != nil || route.Text != nil {
		body = "{}"
	}
	response, err := c.send(route.Method, regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route.Path, "nothing"), body, headers)
	require.NoError(c.of.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// everyKindOfToken also returns, for each token that works, the words of the Scope column that admit it.
func everyKindOfToken(r *reins) (callers map[string]*caller, holds map[string][]string) {
	revoked := r.NewToken("revoked", auth.Admin)
	r.Post("/v1/tokens/"+revoked.TokenID+"/revoke", "").OK()
	expired := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "expired", Scopes: []string{auth.Admin}, Ttl: durationpb.New(time.Nanosecond)})
	callers = map[string]*caller{"no token": r.As(""), "unknown": r.As("reins_made_up"), "revoked": revoked, "expired": expired, "first": r.caller}
	holds = map[string][]string{"first": append(auth.Scopes(), "first")}
	for _, scope := range auth.Scopes() {
		callers[scope], holds[scope] = r.NewToken(scope, scope), []string{scope}
	}
	holds[auth.Admin], holds[auth.Decide] = auth.Scopes(), []string{auth.Decide, auth.Read}

	callers["another tenant"] = r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "admin", Scopes: []string{auth.Admin}, Tenant: "acme"})
	holds["another tenant"] = auth.Scopes()
	return callers, holds
}

// The manual is the oracle, so an RPC fails here until both it and the guard have a rule for it, and they agree.
func TestEveryRPCAndRouteAdmitsOnlyTheScopesInTheManual(t *testing.T) {
	t.Parallel()
	r := start(t)
	access, all := documentedAccess(t), allRoutes(t)
	callers, holds := everyKindOfToken(r)
	for who, c := range callers {
		conn := c.rawConnection()
		for _, rpc := range publicRPCs() {
			words := access[rpc.Name()]
			require.NotEmpty(t, words, "docs/api/routes.md has no row for %s", rpc.Name())
			var refusal fault.Code
			switch {
			case slices.Contains(words, "signature"), slices.Contains(words, "none"):
				continue // No token has a bearing on it.
			case holds[who] == nil:
				refusal = fault.Unauthorized
			case !slices.ContainsFunc(words, func(word string) bool { return word == "any" || slices.Contains(holds[who], word) }):
				refusal = fault.Forbidden
			}
			said, code := invoke(c.Context(), t, conn, rpc, `{"agent": "nothing", "id": "nothing"}`)
			statuses := map[string]int{"gRPC": http.StatusOK}
			if code != "" {
				statuses["gRPC"] = code.HTTPStatus()
			}
			for _, route := range all {
				if route.RPC == rpc {
					statuses[route.Path] = c.statusOf(route)
				}
			}
			for way, status := range statuses {
				if refusal != "" {
					assert.Equal(t, refusal.HTTPStatus(), status, "%s calls %s by %s: %s", who, rpc.Name(), way, said)
				} else {
					assert.Contains(t, []int{http.StatusOK, http.StatusBadRequest, http.StatusNotFound}, status, "%s calls %s by %s: %s", who, rpc.Name(), way, said)
				}
			}
		}
	}

	// A browser has the rights of the token that signed it in, and is never the first token.
	nobody := callers["no token"]
	for _, who := range []string{auth.Read, auth.Decide, auth.Audit, "first"} {
		browser := halves(t, nobody.Post("/auth/sign-in", `{"token": `+quote(callers[who].Token)+`}`))
		for _, route := range all {
			want := callers[strings.Replace(who, "first", auth.Admin, 1)].statusOf(route)
			assert.Equal(t, want, nobody.statusOf(route, browser...), "the browser of %s calls %s", who, route.Path)
		}
	}
}

func TestNoTokenOpensWhatIsMeantForServicesOrBrowsers(t *testing.T) {
	t.Parallel()
	r := start(t)
	callers, _ := everyKindOfToken(r)
	// What an open RPC says to an empty request, on a server with no provider.
	open := map[protoreflect.Name]fault.Code{"GetProvider": "", "BeginSignIn": fault.NotFound, "SignIn": fault.Invalid}
	for who, c := range callers {
		conn := c.Via(r.Playing(server.Runtime)[0]).rawConnection()
		for _, rpc := range rpcsOf(behindTheScenes) {
			said, code := invoke(c.Context(), t, conn, rpc, `{"tenant": "default"}`)
			if want, isOpen := open[rpc.Name()]; isOpen {
				assert.Equal(t, want, code, "%s calls %s: %s", who, rpc.Name(), said)
			} else {
				assert.Contains(t, []fault.Code{fault.Unauthorized, fault.Forbidden}, code, "%s calls %s: %s", who, rpc.Name(), said)
			}
		}
		c.Post("/auth/sign-out", "").Fails(fault.Unauthorized)
		// No token stands in for Slack's signature, and a tenant that exists looks like one that does not.
		slack := c.Post("/hooks/slack/default", "payload={}")
		assert.Contains(t, []int{http.StatusUnauthorized, http.StatusNotFound}, slack.Status, who)
		assert.Equal(t, strings.ReplaceAll(string(slack.Body), "default", "nobody"), string(c.Post("/hooks/slack/nobody", "payload={}").Body), who)
		for _, path := range []string{"/", "/healthz", "/readyz", "/.well-known/reins", "/schema/supervise.json", "/auth/provider"} {
			assert.Equal(t, r.Get(path).OK().Body, c.Get(path).OK().Body, "%s gets %s", who, path)
		}
	}
}
