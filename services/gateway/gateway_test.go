package gateway_test

import (
	"bufio"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/services/gateway/routes"
)

// requireSent compares the next RPC's request with its REST form.
func (f *fixture) requireSent(rpc, want string) {
	f.Helper()
	got := <-f.calls
	require.True(f, strings.HasSuffix(got.method, "/"+rpc), got.method)
	kind, err := protoregistry.GlobalTypes.FindMessageByName(got.request.ProtoReflect().Descriptor().FullName())
	require.NoError(f, err)
	expected := kind.New().Interface()
	require.NoError(f, restjson.Unmarshal([]byte(want), expected))
	require.True(f, proto.Equal(expected, got.request), "want %v, got %v", expected, got.request)
}

func TestEveryPublicRPCHasARoute(t *testing.T) {
	all, err := routes.Load(protoregistry.GlobalFiles, restjson.Shape)
	require.NoError(t, err)
	var public []string
	routed := []string{supervisev1.SuperviseService_ReceiveSlack_FullMethodName} // serveSlack takes it, since its form is Slack's.
	for _, route := range all {
		routed = append(routed, route.FullMethod())
	}
	for _, service := range []grpc.ServiceDesc{runtimev1.RuntimeService_ServiceDesc, supervisev1.SuperviseService_ServiceDesc, auditv1.AuditService_ServiceDesc} {
		for _, method := range service.Methods {
			public = append(public, "/"+service.ServiceName+"/"+method.MethodName)
		}
		for _, stream := range service.Streams {
			public = append(public, "/"+service.ServiceName+"/"+stream.StreamName)
		}
	}
	assert.ElementsMatch(t, public, routed)
}

func TestRequestsBecomeRPCs(t *testing.T) {
	f := start(t, replyWith(&emptypb.Empty{}))
	for _, c := range []struct{ line, body, rpc, want string }{
		{"GET /v1/pending?status=all&agent=&limit=7&idPrefix=p", "", "ListPending", `{"status":"all","limit":7,"idPrefix":"p"}`},
		{"GET /v1/pending/p?wait=1m30s", "", "GetPending", `{"id":"p","wait":"90s"}`},
		{"POST /v1/pending/p/decision", `{"kind":"approve","input":1.0}`, "Decide", `{"id":"p","decision":{"kind":"approve","input":1.0}}`},
		{"POST /v1/asks/p/claim", "", "ClaimAsk", `{"id":"p"}`},
		{"POST /v1/asks/p/withdraw", "{}", "WithdrawAsk", `{"id":"p"}`},
		{"PUT /v1/agents/a", "name: a\n", "ApplyAgent", `{"agent":"a","plan":"name: a\n"}`},
		{"POST /v1/agents/a/sessions/s/turns?wait=5s", `{"text":"hi"}`, "SubmitTurn", `{"agent":"a","session":"s","text":"hi","wait":"5s"}`},
		{"GET /v1/audit/entries?since=2030-01-31T09:00:00Z&newestFirst=true", "", "ListEntries", `{"since":"2030-01-31T09:00:00Z","newestFirst":true}`},
	} {
		// curl -d sends this type.
		got := f.do(c.line, c.body, "Content-Type", "application/x-www-form-urlencoded")
		require.Equal(t, http.StatusOK, got.status, "%s: %s", c.line, got.body)
		f.requireSent(c.rpc, c.want)
	}
}

func TestSessionIDsSurviveAnyPath(t *testing.T) {
	f := start(t, replyWith(&emptypb.Empty{}))
	for _, id := range []string{"repo/issue#12", "slack:C1:1.0", "a%b", "a%2Fb", "a/%2F", "..", ".", "x/turns", "a b+c?d", "日本語", ":", "*"} {
		for _, escaped := range []string{url.PathEscape(id), strings.NewReplacer(".", "%2E", ":", "%3A").Replace(url.PathEscape(id))} {
			require.Equal(t, http.StatusOK, f.do("GET /v1/agents/a/sessions/"+escaped, "").status, escaped)
			f.requireSent("GetSession", `{"agent":"a","session":"`+id+`"}`)
			require.Equal(t, http.StatusOK, f.do("POST /v1/agents/a/sessions/"+escaped+"/turns/"+escaped+"/cancel", "").status, escaped)
			f.requireSent("CancelTurn", `{"agent":"a","session":"`+id+`","turnId":"`+id+`"}`)
		}
	}
}

func TestRepliesAreUnwrappedAndMayBeLarge(t *testing.T) {
	text := strings.Repeat("x", 2*limits.Request)
	f := start(t, replyWith(&runtimev1.GetTurnResponse{Turn: &runtimev1.Turn{TurnId: "t", Text: text}}))
	got := f.do("GET /v1/agents/a/sessions/s/turns/t", "")
	assert.Equal(t, "application/json", got.header.Get("Content-Type"))
	assert.True(t, got.body == `{"turnId":"t","text":"`+text+`"}`, "%.200s", got.body)
}

func TestOnlyTheTokenAndTheKeyBecomeMetadata(t *testing.T) {
	f := start(t, replyWith(&emptypb.Empty{}))
	f.do("POST /v1/asks", "{}", "Idempotency-Key", "k", "Grpc-Metadata-Authorization", "Bearer other", "Grpc-Metadata-Tenant", "t",
		"X-Forwarded-For", "elsewhere", "Cookie", "c", "Grpc-Timeout", "0n")
	got := (<-f.calls).metadata
	assert.Equal(t, []string{"Bearer " + token}, got["authorization"])
	assert.Equal(t, []string{"k"}, got["idempotency-key"])
	assert.Subset(t, []string{":authority", "content-type", "user-agent", "grpc-accept-encoding", "authorization", "idempotency-key"},
		slices.Collect(maps.Keys(got)))
}

func TestRefusalsReachNoService(t *testing.T) {
	f := start(t, replyWith(&emptypb.Empty{}))
	const turns = "/v1/agents/a/sessions/s/turns"
	for _, c := range []struct {
		line, body string
		status     int
		want       string
	}{
		{"POST /v1/asks", `{"agent":`, 400, `"invalid","message":"agent: is not valid JSON`},
		{"POST /v1/pending/p/decision", `{"kind":"approve","imput":{}}`, 400, `"imput: is not a known field`},
		{"POST /v1/pending/p/decision", `{"kind":"approve","id":"q"}`, 400, `"id: is not a known field`},
		{"POST /v1/pending/p/decision?forSession=true", `{"kind":"approve"}`, 400, `"forSession: is not a known query parameter`},
		{"POST " + turns, `{"text":"hi","agent":"b"}`, 400, `"agent: belongs in the URL`},
		{"POST " + turns + "?wait=1s", `{"text":"hi","wait":"2s"}`, 400, `"wait: is in both`},
		{"POST /v1/asks/p/claim", `{"input":1}`, 400, `"input: is not a known field`},
		{"PUT /v1/agents/a", "name: \xff", 400, `"plan: must be UTF-8`},
		{"DELETE /v1/agents/a", `{"force":true}`, 400, `"body: DELETE`},
		{"GET /v1/pending?staus=all", "", 400, `"staus: is not a known query parameter; this route has status,`},
		{"GET /v1/pending?agent=a&agent=b", "", 400, `"agent: appears twice`},
		{"GET /v1/pending?agent=%zz", "", 400, `"query: `},
		{"GET /v1/pending?agent=%ff", "", 400, `"agent: must be a string of UTF-8`},
		{"GET /v1/pending?limit=-1", "", 400, `"limit: must be a whole number`},
		{"GET /v1/pending/p?wait=30", "", 400, `"wait: must be a duration`},
		{"GET /v1/pending/p?id=q", "", 400, `"id: is not a known query parameter`},
		{"GET /v1/pending/%ff", "", 400, `"id: must be a string of UTF-8`},
		{"GET /v1/events?curser=1", "", 400, `"curser: is not a known`},
		{"POST /v1/asks", strings.Repeat(" ", limits.Request+1), 413, `"too_large"`},
		{"GET /v1/nothing", "", 404, `"not_found"`},
		{"GET /v1", "", 404, `"not_found"`},
		{"POST /v1/pending", "", 405, `takes GET, not POST`},
	} {
		got := f.do(c.line, c.body, "Content-Type", "application/x-www-form-urlencoded")
		assert.Equal(t, c.status, got.status, c.line)
		assert.Contains(t, got.body, c.want, c.line)
		for _, authorization := range []string{"", "Bearer wrong", "Bearer é"} {
			got = f.do(c.line, c.body, "Authorization", authorization)
			assert.Equal(t, http.StatusUnauthorized, got.status, c.line)
			assert.Equal(t, "Bearer", got.header.Get("WWW-Authenticate"))
		}
	}
	assert.Equal(t, "DELETE, GET, PUT", f.do("PATCH /v1/agents/a", "").header.Get("Allow"))
	assert.Contains(t, f.do("POST /v1/asks", "{}", "Idempotency-Key", "clé").body, "Idempotency-Key: must be")

	chunked := request("POST /v1/asks", strings.Repeat(" ", limits.Request+1))
	chunked.ContentLength = -1
	assert.Equal(t, http.StatusRequestEntityTooLarge, f.serve(chunked).status)
	assert.Empty(t, f.calls)
}

func TestAClientThatSendsBeforeItReadsHearsThatItsBodyIsTooLarge(t *testing.T) {
	server := httptest.NewServer(start(t, replyWith(&emptypb.Empty{})).handler)
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	r := request("POST /v1/asks", strings.Repeat(" ", 4*limits.Request))
	require.NoError(t, r.Write(conn))
	response, err := http.ReadResponse(bufio.NewReader(conn), r)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)
}

func TestServiceErrorsKeepTheirMeaning(t *testing.T) {
	resolution := &supervisev1.Resolution{Outcome: supervisev1.Outcome_OUTCOME_ANSWERED, By: "ana", At: &timestamppb.Timestamp{}}
	for code, status := range map[fault.Code]int{
		fault.Invalid: 400, fault.Forbidden: 403, fault.NotFound: 404, fault.AlreadyResolved: 409,
		fault.TooLarge: 413, fault.Overloaded: 429, fault.Internal: 500, fault.Unavailable: 503,
	} {
		f := start(t, func(grpc.ServerStream) error { return &fault.Error{Code: code, Message: "why", Resolution: resolution} })
		for _, line := range []string{"GET /v1/pending", "GET /v1/events"} {
			got := f.do(line, "", "Accept", "text/event-stream")
			assert.Equal(t, status, got.status)
			assert.Equal(t, `{"error":"`+string(code)+`","message":"why","resolution":{"outcome":"answered","by":"ana","at":"1970-01-01T00:00:00Z"}}`, got.body)
		}
	}
}

func TestAServiceThatIsDownIsNotDescribed(t *testing.T) {
	f := start(t, replyWith(&emptypb.Empty{}))
	f.backend.Stop()
	for _, line := range []string{"GET /v1/pending", "GET /v1/events"} {
		got := f.do(line, "")
		assert.Equal(t, http.StatusServiceUnavailable, got.status)
		assert.Equal(t, `{"error":"unavailable","message":"the service is unavailable; try again"}`, got.body)
		assert.Equal(t, "1", got.header.Get("Retry-After"))
	}
}

func TestOpenRoutes(t *testing.T) {
	f := start(t, replyWith(&emptypb.Empty{}))
	for path, want := range map[string]string{
		"/healthz": `"ok"`, "/readyz": `"ok"`, "/openapi.json": `"openapi": "3.1.0"`, "/schema/supervise.json": `"PendingPage"`,
		"/.well-known/reins": `"contractVersion":1,"schemaId":"urn:june:supervise:1"`,
	} {
		got := f.do("GET "+path, "", "Authorization", "")
		assert.Equal(t, http.StatusOK, got.status)
		assert.Contains(t, got.body, want)
		assert.Equal(t, http.StatusMethodNotAllowed, f.do("POST "+path, "").status)
	}
	assert.Equal(t, http.StatusNotFound, f.do("GET /js", "").status)

	f.ready = errors.New("dial inner-host")
	got := f.do("GET /readyz", "")
	assert.Equal(t, http.StatusServiceUnavailable, got.status)
	assert.NotContains(t, got.body, "inner-host")
	assert.Equal(t, http.StatusOK, f.do("GET /healthz", "").status)
}
