package e2e

import (
	"context"
	"maps"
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
	"github.com/reins-dev/reins/services/gateway/routes"
)

// publicRPCs lists all that the protos declare, but for the services that only other services call.
func publicRPCs() (all []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			if !strings.HasPrefix(string(service.FullName()), "reins.") || service.Name() == "JournalService" || service.Name() == "SignInService" {
				continue
			}
			for j := range service.Methods().Len() {
				all = append(all, service.Methods().Get(j))
			}
		}
		return true
	})
	return all
}

// documentedAccess maps each RPC to the words in its row's Scope column of the manual.
func documentedAccess(t *testing.T) map[protoreflect.Name][]string {
	access, word := map[protoreflect.Name][]string{}, regexp.MustCompile(`\w+`)
	for line := range strings.Lines(contentOf(t, "../../docs/api.md")) {
		if cells := strings.Split(line, "|"); len(cells) == 6 {
			for _, rpc := range word.FindAllString(cells[2], -1) {
				access[protoreflect.Name(rpc)] = word.FindAllString(cells[3], -1)
			}
		}
	}
	return access
}

// invoke calls an RPC with those of the JSON fields that its request has. A stream is only opened.
func invoke(ctx context.Context, t *testing.T, conn *grpc.ClientConn, rpc protoreflect.MethodDescriptor, fields string) (string, fault.Code) {
	request, reply := dynamicpb.NewMessage(rpc.Input()), dynamicpb.NewMessage(rpc.Output())
	require.NoError(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(fields), request), rpc.Name())
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: rpc.IsStreamingServer()}, routes.Route{RPC: rpc}.FullMethod())
	require.NoError(t, err)
	_ = stream.SendMsg(request) // RecvMsg has the error.
	if header, _ := stream.Header(); rpc.IsStreamingServer() && len(header.Get("reins-cursor")) > 0 {
		return "", ""
	}
	if err := stream.RecvMsg(reply); err != nil {
		return err.Error(), fault.From(err).Code
	}
	return protojson.Format(reply), ""
}

// statusOf calls a route on things that do not exist.
func (c *caller) statusOf(route routes.Route) int {
	var body string
	if route.RPC.Name() == "Decide" {
		body = `{"kind": "approve"}`
	} else if route.Body != nil || route.Text != nil {
		body = "{}"
	}
	response, err := c.send(route.Method, regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route.Path, "nothing"), body, nil)
	require.NoError(c.of.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// The manual is the oracle, so an RPC fails here until both it and the guard have a rule for it, and they agree.
func TestEveryRPCAndRouteAdmitsOnlyTheScopesInTheManual(t *testing.T) {
	t.Parallel()
	r := start(t)
	access := documentedAccess(t)
	allRoutes, err := routes.Load(protoregistry.GlobalFiles, restjson.Shape)
	require.NoError(t, err)

	revoked := r.NewToken("revoked", auth.Admin)
	r.Post("/v1/tokens/"+revoked.TokenID+"/revoke", "").OK()
	expired := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "expired", Scopes: []string{auth.Admin}, Ttl: durationpb.New(time.Nanosecond)})
	callers := map[string]*caller{"no token": r.As(""), "unknown": r.As("reins_made_up"), "revoked": revoked, "expired": expired, "first": r.caller}
	// holds has the words of the Scope column that admit each working token.
	holds := map[string][]string{"first": append(auth.Scopes(), "first")}
	for _, scope := range auth.Scopes() {
		callers[scope], holds[scope] = r.NewToken(scope, scope), []string{scope}
	}
	holds[auth.Admin], holds[auth.Decide] = auth.Scopes(), []string{auth.Decide, auth.Read}

	for who, c := range callers {
		conn := c.rawConnection()
		for _, rpc := range publicRPCs() {
			words := access[rpc.Name()]
			require.NotEmpty(t, words, "docs/api.md has no row for %s", rpc.Name())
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
			for _, route := range allRoutes {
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
}

func TestNoRPCShowsOrChangesWhatBelongsToAnotherTenantAgentOrAsker(t *testing.T) {
	t.Parallel()
	r := start(t)
	const private = "private-words"
	r.scripted("fixer", logs(private))
	turn := r.Submit("fixer", "s", private)
	step := turn.Parked()
	owner := r.NewToken("bot", auth.Ask)
	const ask, key = `{"agent": "fixer", "session": "s", "prompt": "` + private + `"}`, "Idempotency-Key: k"
	open, approved := owner.Post("/v1/asks", ask, key).OK().String("id"), owner.Post("/v1/asks", ask).OK().String("id")
	r.Approve(approved)

	// The other tenant's principal has the owner's name, so that only the tenant tells them apart.
	outsiders := map[string]*caller{
		"another tenant": r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "bot", Scopes: []string{auth.Admin}, Tenant: "acme"}),
		"another agent":  r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "limited", Scopes: []string{auth.Admin}, Agents: []string{"other"}}),
		"another asker":  r.NewToken("stranger", auth.Ask),
	}
	before := r.audited("")
	seq := r.audited("pendingId=" + open)[0].JSON("seq")
	for _, who := range slices.Sorted(maps.Keys(outsiders)) {
		c := outsiders[who]
		conn := c.rawConnection()
		for _, rpc := range publicRPCs() {
			for _, id := range []string{step, open, approved, owner.TokenID} {
				for _, agent := range []string{"fixer", ""} {
					said, code := invoke(c.Context(), t, conn, rpc, `{"agent": "`+agent+`", "session": "s", "turnId": "`+turn.ID+`", "id": "`+id+
						`", "pendingId": "`+id+`", "seq": `+seq+`, "text": "Stop", "decision": {"approve": {}}, "settings": {}, "args": ["true"], "path": "."}`)
					assert.NotContains(t, said, private, "%s calls %s", who, rpc.Name())
					assert.NotEqual(t, fault.Internal, code, "%s calls %s", who, rpc.Name())
					assert.NotEqual(t, fault.AlreadyResolved, code, "%s calls %s", who, rpc.Name())
					if code == "" {
						assert.NotRegexp(t, id+"|"+turn.ID+"|fixer", said, "%s calls %s", who, rpc.Name())
					}
				}
			}
		}
	}
	assert.Len(t, r.audited(""), len(before), "an outsider changed something")
	assert.Equal(t, step, turn.Parked())
	assert.NotEqual(t, open, outsiders["another tenant"].Post("/v1/asks", ask, key).OK().String("id"))
}
