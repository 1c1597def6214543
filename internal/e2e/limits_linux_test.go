package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/reflect/protoreflect"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/gateway/routes"
)

// startCapped is start for processes that the kernel ends if one takes over 1.5 GiB of memory or a minute of CPU.
func startCapped(t *testing.T, env ...string) *reins {
	t.Helper()
	return capped(start(t, env...))
}

func capped(r *reins) *reins {
	t := r.t
	if underRaceDetector() {
		return r // The detector takes many times as much of both.
	}
	for _, node := range r.Nodes {
		for resource, most := range map[int]uint64{unix.RLIMIT_DATA: 1536 << 20, unix.RLIMIT_CPU: 60} {
			require.NoError(t, unix.Prlimit(node.PID(), resource, &unix.Rlimit{Cur: most, Max: most}, nil))
		}
	}
	return r
}

func repeated(item string, count int) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

func TestInputPastALimitIsRefusedByNameOverGRPCAndREST(t *testing.T) {
	t.Parallel()
	r := startCapped(t)
	var doubling, aliases strings.Builder
	for i := range 60 {
		fmt.Fprintf(&doubling, `"d%d": {"allOf": [{"$ref": "#/$defs/d%d"}, {"$ref": "#/$defs/d%[2]d"}]}, `, i, i+1)
		fmt.Fprintf(&aliases, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	id := r.Post("/v1/asks", `{"agent": "a", "prompt": "p", "schema": {"$ref": "#/$defs/d0", "$defs": {`+doubling.String()+`"d60": {}}}}`).OK().String("id")
	before := r.audited("")

	over := func(limit int) string { return quote(strings.Repeat("x", limit+1)) }
	deep := strings.Repeat("[", limits.JSONDepth+1) + strings.Repeat("]", limits.JSONDepth+1)
	// body is for REST, and also for gRPC unless there are fields.
	type call struct{ rpc, query, body, fields string }
	plain := func(rpc, body string) call { return call{rpc: rpc, body: body} }
	ask := func(body, fields string) call {
		const start = `{"agent": "a", "prompt": "p", `
		return call{"CreateAsk", "", start + body + "}", start + cmp.Or(fields, body) + "}"}
	}
	schema := func(text string) call { return ask(`"schema": `+text, `"schemaJson": `+quote(text)) }
	edit := func(input string) call {
		return call{"Decide", "", `{"kind": "approve", "input": ` + input + `}`, `{"decision": {"approve": {"inputJson": ` + quote(input) + `}}}`}
	}
	plan := func(text string) call { return call{"ApplyAgent", "", text, `{"plan": ` + quote(text) + `}`} }
	file := `{"path": "f", "content": "` + strings.Repeat("AAAA", limits.File/3+1) + `"}`

	all := allRoutes(t)
	conn, inPath := r.rawConnection(), map[string]string{"agent": "a", "session": "s", "turnId": "t", "id": id}
	for i, c := range []struct {
		call
		code  fault.Code
		limit any
	}{
		{plain("SubmitTurn", `{"text": `+over(limits.Request)+`}`), fault.TooLarge, limits.Request},
		{plain("SubmitTurn", `{"text": `+over(limits.Text)+`}`), fault.TooLarge, limits.Text},
		{plain("SubmitTurn", `{"text": "x", "by": `+over(limits.Name)+`}`), fault.Invalid, limits.Name},
		{plain("SteerTurn", `{"text": `+over(limits.Note)+`}`), fault.TooLarge, limits.Note},
		{plain("CreateAsk", `{"agent": "a", "prompt": `+over(limits.Prompt)+`}`), fault.TooLarge, limits.Prompt},
		{ask(`"quorum": 21`, ""), fault.Invalid, limits.Quorum},
		{ask(`"expiresAfter": "99999999s"`, ""), fault.Invalid, limits.Timer.Hours()},
		{schema(`{"title": ` + over(limits.Schema) + `}`), fault.TooLarge, limits.Schema},
		{schema(`{"pattern": "` + strings.Repeat("a{1000}", 1000) + `"}`), fault.TooLarge, limits.SchemaSteps},
		{edit(over(10_000)), fault.TooLarge, limits.SchemaSteps},
		{edit("1e999999"), fault.Invalid, limits.SchemaDigits},
		{edit(over(limits.Input)), fault.TooLarge, limits.Input},
		{edit(deep), fault.Invalid, limits.JSONDepth},
		{call{"ReportAsk", "", `{"result": ` + over(limits.Result) + `}`, `{"resultJson": ` + quote(over(limits.Result)) + `}`}, fault.TooLarge, limits.Result},
		{plan("#" + over(limits.Plan)), fault.TooLarge, limits.Plan},
		{plan("a0: &a0 " + over(100) + "\n" + aliases.String()), fault.TooLarge, limits.Plan},
		{plan("a: " + deep), fault.Invalid, limits.JSONDepth},
		{plan("a: &a [*a]"), fault.Invalid, limits.JSONDepth},
		{plan(`{"a": ` + deep + `}`), fault.Invalid, limits.JSONDepth},
		{plan(`{"name": "a", "harness": {"kind": "codex"}, "tools": {"deny": [{"tool": "shell", "when": ` + over(limits.Condition) + `}]}}`), fault.Invalid, limits.Condition},
		{plain("WriteFile", file), fault.TooLarge, limits.File},
		{plain("WriteFile", `{"path": `+over(limits.Path)+`}`), fault.TooLarge, limits.Path},
		{plain("RunCommand", `{"args": [`+over(limits.Command)+`]}`), fault.TooLarge, limits.Command},
		{plain("CreateToken", `{"name": "n", "scopes": ["read"], "groups": `+repeated(`"g"`, limits.TokenList+1)+`}`), fault.Invalid, limits.TokenList},
		{call{"RecordEvents", "", `{"events": ` + repeated(`{"id": "e", "kind": "turn.resumed"}`, limits.Events+1) + `}`, `{"events": ` + repeated(`{}`, limits.Events+1) + `}`}, fault.TooLarge, limits.Events},
		{call{"ListPending", "?limit=501", "", `{"limit": 501}`}, fault.Invalid, limits.MaxPage},
		{call{"GetPending", "?wait=301s", "", `{"wait": "301s"}`}, fault.Invalid, limits.MaxWait},
	} {
		route := all[slices.IndexFunc(all, func(route routes.Route) bool { return route.RPC.Name() == protoreflect.Name(c.rpc) })]
		path, fields := route.Path, cmp.Or(c.fields, c.body)
		for _, field := range route.InPath {
			path = strings.Replace(path, "{"+field.Name+"}", inPath[field.Name], 1)
			fields = fmt.Sprintf(`{%q: %q, %s`, field.Name, inPath[field.Name], fields[1:])
		}
		said, code := invoke(r.Context(), t, conn, route.RPC, fields)
		assert.Equal(t, c.code, code, "case %d: %.300s", i, said)
		names := fmt.Sprintf(`\b%vh?\b`, c.limit)
		assert.Regexp(t, names, said, "case %d", i)
		assert.Regexp(t, names, r.Do(route.Method, path+c.query, c.body).Fails(c.code), "case %d", i)
	}

	response, err := r.send(http.MethodGet, "/v1/pending", "", []string{"X-Padding: " + over(2*limits.Headers)})
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, response.StatusCode)
	// Each of these values has the long key in its path.
	r.Do(http.MethodPut, "/v1/agents/a", `{`+over(limits.Plan/2)+`: `+repeated("0", 100_000)+`}`).Fails(fault.Invalid)
	assert.Len(t, r.audited(""), len(before))
}

func TestACostlyConditionAllowsNothing(t *testing.T) {
	t.Parallel()
	settings := t.TempDir() + "/reins.yaml"
	require.NoError(t, os.WriteFile(settings, []byte(`inboxes: {default: {policies: {slow: {when: "scope.all(a, scope.all(b, scope.all(c, a != '' || b.contains(c))))"}}}}`), 0o600))
	r := startCapped(t, "REINS_CONFIG="+settings)
	ask := func(items int) string {
		return r.Post("/v1/asks", `{"agent": "a", "prompt": "p", "answerers": {"policy": "slow", "scope": `+repeated(`""`, items)+`}}`).OK().String("id")
	}
	r.Approve(ask(3))
	r.Post("/v1/pending/"+ask(10_000)+"/decision", `{"kind": "approve"}`).Fails(fault.Forbidden)
}

func TestAPageOfLargeItemsIsCutShortAndLosesNone(t *testing.T) {
	t.Parallel()
	r := startCapped(t)
	const count = 12
	groups := slices.Repeat([]string{strings.Repeat("g", limits.Name)}, limits.TokenList)
	for i := range count {
		r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: strconv.Itoa(i), Scopes: []string{auth.Read}, Groups: groups})
		r.Ask(strings.Repeat("p", limits.Prompt))
	}
	for path, want := range map[string]int{"/v1/tokens": count + 1, "/v1/pending": count} {
		first := r.Get(path).OK()
		assert.Less(t, len(first.Body), limits.PageBytes+2*limits.Prompt, path)
		assert.Len(t, append(first.Items("items"), r.Get(path+"?cursor="+first.String("next")).OK().Items("items")...), want, path)
	}
}

func underRaceDetector() bool { return strings.Contains(os.Getenv("GOFLAGS"), "-race") }
