package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/gateway/routes"
)

const privateWords = "private-words"

// arguments are given to every call, which takes those that it has a field for.
type arguments map[string]any

func (a arguments) json() string {
	text, _ := json.Marshal(a)
	return string(text)
}

// answer is what one way in said. The code is empty after a success.
type answer struct {
	said string
	code fault.Code
}

// everyWay makes a call over gRPC and by each of its routes, with an idempotency key. A stream is only opened.
func (c *caller) everyWay(conn *grpc.ClientConn, all []routes.Route, rpc protoreflect.MethodDescriptor, given arguments, key string) []answer {
	t := c.of.t
	said, code := invoke(client.WithIdempotencyKey(c.Context(), key), t, conn, rpc, given.json())
	answers := []answer{{said, code}}
	for _, route := range all {
		if route.RPC != rpc {
			continue
		}
		path, body := requestFor(route, given)
		response, err := c.send(route.Method, path, body, []string{"Idempotency-Key: " + key})
		require.NoError(t, err)
		got := document{t: t}
		if response.StatusCode != http.StatusOK || !rpc.IsStreamingServer() {
			got.Body, err = io.ReadAll(response.Body)
		}
		require.NoError(t, cmp.Or(err, response.Body.Close()))
		if code = ""; response.StatusCode != http.StatusOK {
			code = fault.Code(got.String("error"))
		}
		answers = append(answers, answer{string(got.Body), code})
	}
	return answers
}

func requestFor(route routes.Route, given arguments) (path, body string) {
	left, query, inBody := maps.Clone(given), url.Values{}, arguments{}
	path = route.Path
	for _, field := range route.InPath {
		path = strings.Replace(path, "{"+field.Name+"}", fmt.Sprint(left[field.Name]), 1)
		delete(left, field.Name)
	}
	for _, field := range route.InQuery {
		if value, found := left[field.Name]; found {
			query.Set(field.Name, fmt.Sprint(value))
			delete(left, field.Name)
		}
	}
	switch {
	case route.RPC.Name() == "Decide":
		body = `{"kind": "approve"}`
	case route.Body != nil:
		for _, field := range route.Body.Fields {
			if value, found := left[field.Name]; found {
				inBody[field.Name] = value
			}
		}
		body = inBody.json()
	}
	return path + "?" + query.Encode(), body
}

// An outsider must not be able to tell a thing that is hidden from one that does not exist.
func TestNoCallShowsOrChangesWhatBelongsToAnotherTenantAgentOrAsker(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.scripted("fixer", logs(privateWords))
	turn := r.Submit("fixer", "chat-1", privateWords)
	step := turn.Parked()
	owner := r.NewToken("bot", auth.Ask)
	const ask = `{"agent": "fixer", "session": "chat-1", "prompt": "` + privateWords + `"}`
	open, approved := owner.Post("/v1/asks", ask, "Idempotency-Key: used").OK().String("id"), owner.Post("/v1/asks", ask).OK().String("id")
	r.Approve(approved)

	// The other tenant's principal has the owner's name, so that only the tenant tells them apart.
	outsiders := map[string]*caller{
		"another tenant": r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "bot", Scopes: []string{auth.Admin}, Tenant: "acme"}),
		"another agent":  r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "limited", Scopes: []string{auth.Admin}, Agents: []string{"other"}}),
		"another asker":  r.NewToken("stranger", auth.Ask),
	}
	before, all := r.audited(""), allRoutes(t)
	seq := r.audited("pendingId=" + open)[0].JSON("seq")
	about := func(agent, session, turnID, id string) arguments {
		return arguments{
			"agent": agent, "session": session, "turnId": turnID, "id": id, "pendingId": id, "seq": json.Number(seq), "text": "Stop",
			"decision": arguments{"approve": arguments{}}, "settings": arguments{}, "args": []string{"true"}, "path": ".",
		}
	}
	for _, who := range slices.Sorted(maps.Keys(outsiders)) {
		c := outsiders[who]
		conn := c.rawConnection()
		for _, rpc := range publicRPCs() {
			ids := []string{step, open, approved, owner.TokenID}
			if fields := rpc.Input().Fields(); fields.ByName("id") == nil && fields.ByName("pending_id") == nil {
				ids = ids[:1]
			}
			for _, id := range ids {
				for agent, noAgent := range map[string]string{"fixer": "nobody", "": ""} {
					hidden := c.everyWay(conn, all, rpc, about(agent, "chat-1", turn.ID, id), "used")
					absent := c.everyWay(conn, all, rpc, about(noAgent, "chat-2", "t_none", "p_none"), "unused")
					rename := strings.NewReplacer("fixer", "nobody", "chat-1", "chat-2", turn.ID, "t_none", id, "p_none")
					for way, got := range hidden {
						call := fmt.Sprintf("%s calls %s by way %d", who, rpc.Name(), way)
						assert.NotContains(t, got.said, privateWords, call)
						assert.NotEqual(t, fault.Internal, got.code, call)
						if assert.Equal(t, absent[way].code, got.code, "%s: %s", call, got.said); got.code != "" {
							assert.Equal(t, absent[way].said, rename.Replace(got.said), call)
						} else {
							assert.NotRegexp(t, id+"|"+turn.ID+"|fixer", got.said, call)
						}
					}
				}
			}
		}
	}
	outsiders["another agent"].Post("/v1/audit/events", `{"events": [{"id": "e", "kind": "turn.resumed", "agent": "fixer"}]}`).Fails(fault.Forbidden)
	assert.Len(t, r.audited(""), len(before), "an outsider changed something")
	assert.Equal(t, step, turn.Parked())

	// The same arguments do find the things for an insider, by every way.
	conn := r.rawConnection()
	for _, rpc := range publicRPCs() {
		if slices.Contains([]protoreflect.Name{"ListPending", "GetPending", "GetTrace", "GetTurnTrace", "GetAgent"}, rpc.Name()) {
			for _, got := range r.everyWay(conn, all, rpc, about("fixer", "chat-1", turn.ID, step), "k") {
				assert.Contains(t, got.said, privateWords, rpc.Name())
			}
		}
	}
}

// twins returns the admins of two tenants, alike in every name.
func twins(r *reins) (owner, outsider *caller) {
	admins := []*caller{}
	for _, tenant := range []string{"acme", "globex"} {
		admins = append(admins, r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "admin", Scopes: []string{auth.Admin}, Tenant: tenant}))
	}
	return admins[0], admins[1]
}

func saying(words string) string {
	return `{"harness": {"kind": "native", "model": {"provider": "scripted", "script": [{"text": "` + words + `"}]}}}`
}

func TestABorrowedCursorShowsNothingOfItsTenant(t *testing.T) {
	t.Parallel()
	r := start(t)
	owner, outsider := twins(r)
	// The outsider has the longer logs, so that a cursor which is a plain number is valid there too.
	for c, name := range map[*caller]string{owner: privateWords, outsider: "own"} {
		for _, suffix := range []string{"-1", "-2"} {
			c.Do(http.MethodPut, "/v1/agents/"+name+suffix, saying(name)).OK()
			c.Do(http.MethodPut, "/v1/agents/a", saying(name)).OK()
			c.Post("/v1/agents/a/sessions/"+name+suffix+"/turns?wait=1m", `{"text": "go"}`).OK()
			c.Post("/v1/agents/a/sessions/s/turns?wait=1m", `{"text": "`+name+`", "turnId": "`+name+suffix+`"}`).OK()
			c.Post("/v1/asks", `{"agent": "a", "session": "s", "prompt": "`+name+`"}`).OK()
			c.NewToken(name, auth.Read)
		}
	}
	outsider.Ask("more")
	takeCursors := slices.DeleteFunc(publicRPCs(), func(rpc protoreflect.MethodDescriptor) bool { return rpc.Input().Fields().ByName("cursor") == nil })
	cursors, pattern, ownConn := map[string]bool{"0": true}, regexp.MustCompile(`"(?:next|cursor|feedCursor)":\s*"([^"]+)"`), owner.rawConnection()
	ctx, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	for _, rpc := range takeCursors {
		given := arguments{"agent": "a", "session": "s", "limit": 1}
		if rpc.IsStreamingServer() {
			given["cursor"] = "0"
		}
		said, code := receive(begin(ctx, t, ownConn, rpc, given.json()), rpc)
		found := pattern.FindAllStringSubmatch(said, -1)
		if !slices.Contains([]protoreflect.Name{"ListFiles", "ExportEntries", "WatchEntries"}, rpc.Name()) {
			require.NotEmpty(t, found, "%s gave no cursor to borrow: %s %s", rpc.Name(), code, said)
		}
		for _, match := range found {
			cursors[match[1]] = true
		}
	}

	heads := func() []string {
		return []string{outsider.Get("/v1/pending").OK().String("feedCursor"), outsider.Get("/v1/audit/entries").OK().String("feedCursor")}
	}
	before := heads()
	owner.Ask(privateWords)
	assert.Equal(t, before, heads(), "a cursor counts another tenant's work")

	conn, all := outsider.rawConnection(), allRoutes(t)
	var feeds []func() (string, fault.Code)
	for _, rpc := range takeCursors {
		for cursor := range cursors {
			given := arguments{"agent": "a", "session": "s", "cursor": cursor}
			answers := outsider.everyWay(conn, all, rpc, given, "k")
			for _, got := range answers {
				assert.Contains(t, []fault.Code{"", fault.Invalid}, got.code, "%s from %s: %s", rpc.Name(), cursor, got.said)
				assert.NotRegexp(t, privateWords+"|acme", got.said, "%s from %s", rpc.Name(), cursor)
			}
			if rpc.IsStreamingServer() && answers[0].code == "" {
				stream := begin(ctx, t, conn, rpc, given.json())
				feeds = append(feeds, func() (string, fault.Code) { return receive(stream, rpc) })
			}
		}
	}
	owner.Post("/v1/asks", `{"agent": "a", "session": "s", "prompt": "`+privateWords+`"}`).OK()
	last := outsider.Post("/v1/asks", `{"agent": "a", "session": "s", "prompt": "last"}`).OK().String("id")
	require.NotEmpty(t, feeds)
	for _, next := range feeds {
		for said, code := "", fault.Code(""); !strings.Contains(said, last); {
			said, code = next()
			require.Empty(t, code, said)
			assert.NotRegexp(t, privateWords+"|acme", said)
		}
	}
}

func TestABorrowedIdempotencyKeyGetsNothingOfItsTenant(t *testing.T) {
	t.Parallel()
	r := start(t)
	owner, outsider := twins(r)
	// The requests are the same to the byte where they can be, so a shared key would replay the owner's answer.
	use := func(c *caller, words string) (made []string) {
		post := func(key, path, body string) reply {
			first := c.Post(path, body, "Idempotency-Key: "+key).OK()
			assert.JSONEq(t, string(first.Body), string(c.Post(path, body, "Idempotency-Key: "+key).OK().Body), path)
			return first
		}
		c.Do(http.MethodPut, "/v1/agents/a", saying(words), "Idempotency-Key: plan").OK()
		turn := post("turn", "/v1/agents/a/sessions/s/turns?wait=1m", `{"text": "go"}`)
		assert.Equal(t, words, turn.String("text"))
		id := post("ask", "/v1/asks", `{"agent": "a", "prompt": "May I?"}`).String("id")
		post("decision", "/v1/pending/"+id+"/decision", `{"kind": "approve"}`)
		post("claim", "/v1/asks/"+id+"/claim", "")
		token := post("token", "/v1/tokens", `{"name": "n", "scopes": ["read"]}`)
		assert.Equal(t, "1", c.Post("/v1/audit/events", `{"events": [{"id": "e", "kind": "turn.resumed", "agent": "a"}]}`).OK().JSON("recorded"))
		return []string{turn.String("turnId"), id, token.String("secret"), token.String("token.id")}
	}
	owned := use(owner, privateWords)
	outsider.Post("/v1/pending/"+owned[1]+"/decision", `{"kind": "approve"}`, "Idempotency-Key: decision").Fails(fault.NotFound)
	outsider.Post("/v1/asks/"+owned[1]+"/claim", "", "Idempotency-Key: claim").Fails(fault.NotFound)
	for _, made := range use(outsider, "own") {
		assert.NotContains(t, owned, made)
	}
}
