package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

func TestWebInbox_Field22(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	for name, scenario := range map[string]func(context.Context, *testing.T){
		"decisions": webDecisions, "keys": webKeys, "hostile text": webHostileText, "long list": webLongList, "long text": webLongText,
		"agents": webAgents, "provider": webProvider, "link": webLink,
	} {
		t.Run(name, func(t *testing.T) { scenario(browser, t) })
	}
}

// AskFor puts an ask with some JSON members in the inbox, and returns its id.
func (c *caller) AskFor(agent, prompt, members string) string {
	c.of.t.Helper()
	return c.Post("/v1/asks", fmt.Sprintf(`{"agent": %s, "prompt": %s, %s}`, quote(agent), quote(prompt), members)).OK().String("id")
}

// Resolved waits for an action to end.
func (c *caller) Resolved(id string) reply {
	c.of.t.Helper()
	return c.Get("/v1/pending/" + id + "?wait=40s").OK()
}

func webDecisions(browser context.Context, t *testing.T) {
	r := start(t)
	root := r.Scripted("release-bot", "echo shipped > result.txt")
	turn := r.Submit("release-bot", "release-4.2", "Ship 4.2 to staging")
	command := turn.Parked()
	r.Submit("release-bot", "release-4.2", "Then tell the channel")
	refund := r.AskFor("billing", "Refund order 17?", `"action": {"tool": "mcp:payments:refund",
		"input": {"order": 9007199254740993, "2": 1.10, "cents": 4900, "memo": "a\r\nb", "__proto__": {"x": 1e400}}}`)
	form := r.AskFor("planner", "Where should the new cluster go?", `"schema": {"type": "object", "required": ["region", "account", "spot"], "properties": {
		"region": {"title": "Region", "enum": ["eu-west", "us-east"]}, "account": {"type": "integer", "minimum": 9007199254740993},
		"spot": {"type": "boolean", "description": "Use spot instances"}, "comment": {"type": "string"}}}`)
	migrate := r.AskFor("migrator", "Drop the old table?", `"action": {"tool": "exec", "input": {"argv": ["psql", "-c", "DROP TABLE orders_v1"], "cwd": "/srv/db"}}`)
	patch := r.AskFor("fixer", "Retry uploads that time out, with a growing pause.", `"session": "issue-482",
		"origin": {"source": "github", "kind": "comment", "channelId": "platform/storage", "user": {"id": "approver", "attested": true}, "text": "Uploads fail whenever the store is slow. Can you fix it?"},
		"action": {"tool": "apply_patch", "input": {"changes": [{"path": "store/upload.go", "kind": "update", "diff": `+
		quote("@@ -41,4 +41,6 @@\n func (s *Store) Upload(ctx context.Context, f File) error {\n-\treturn s.put(ctx, f)\n+\treturn retry.Do(ctx, retry.Backoff(3), func() error {\n+\t\treturn s.put(ctx, f)\n+\t})\n }\n")+`}]}}`)
	p := r.NewToken("approver", "decide", "audit").signedIn(browser)

	p.Ready(patch)
	p.Sees(".diff .removed", "return s.put")
	p.Sees(".rows", "1 held")
	p.Look("diff")
	p.Press("Reject")
	p.Fill("note", "Use the client's own retries.")
	p.Press("Reject")
	assert.Equal(t, "Use the client's own retries.", r.Resolved(patch).String("resolution.note"))

	p.Open(refund)
	p.Sees(".fields", "9007199254740993")
	p.Press("Edit")
	assert.Equal(t, "4900", p.Fill("cents", "20,00"))
	p.Press("Approve the edit")
	p.Sees("[role=alert]", "cents: must be a number")
	p.Fill("cents", "9007199254740995")
	p.Look("edit")
	p.Press("Edit as JSON")
	p.Press("Approve the edit")
	assert.Equal(t, `{"order":9007199254740993,"2":1.10,"cents":9007199254740995,"memo":"a\r\nb","__proto__":{"x":1e400}}`, r.Resolved(refund).JSON("resolution.input"))

	p.Open(form)
	p.Click("label", "eu-west")
	p.Click("label", "No")
	p.Fill("account", "9007199254740992")
	p.Press("Send answer")
	p.Sees("[role=alert]", "account")
	p.Look("form")
	p.Fill("account", "9007199254740993")
	p.Press("Send answer")
	assert.Equal(t, `{"region":"eu-west","account":9007199254740993,"spot":false}`, r.Resolved(form).JSON("resolution.input"))

	asked := r.AskFor("planner", "How many?", `"quorum": 2, "schema": {"type": "integer"}`)
	proposal := r.Member("ann").Decide(asked, `{"kind": "approve", "input": 7}`).OK().String("resolution.supersededBy")
	p.Open(proposal)
	p.Sees(".question", "the answer of ann: 7")
	p.Press("Approve")
	assert.Equal(t, "7", r.Resolved(proposal).JSON("resolution.input"))
	p.Open(command)
	p.Sees(".command", "echo shipped > result.txt")
	p.Sees(".facts", "1 message")
	p.Sees(".trace", "Ship 4.2 to staging")
	p.Look("command")
	p.Press("Approve")
	assert.Equal(t, "approver", r.Resolved(command).String("resolution.by"))
	turn.Ended()
	assert.FileExists(t, filepath.Join(root, "result.txt"))

	// A rival decides while this browser's decision is on its way.
	p.Open(migrate)
	p.Sees(".command", "psql -c 'DROP TABLE orders_v1'")
	p.Sees(".fields", "/srv/db")
	until[bool](p, `((send) => !!(fetch = (url, init) => url.endsWith("/decision") ? new Promise((go) => { window.release = go }).then(() => (fetch = send)(url, init)) : send(url, init)))(fetch.bind(window))`)
	p.Press("Approve")
	r.NewToken("rival", "decide").Post("/v1/pending/"+migrate+"/decision", `{"kind": "reject", "note": "Not before the backup."}`).OK()
	p.Sees(".notice", "Rejected by rival")
	until[bool](p, `window.release && !release()`)
	assert.Contains(t, p.Sees(".notice", "Too late"), "Not before the backup.")
	p.Look("race")

	// What happens while the page cannot see is made up for, with no reload and no new sign-in.
	before := r.Ask("Asked before the crash")
	p.Sees(".rows", "Asked before the crash")
	r.Kill()
	p.Sees(".status", "Reconnecting")
	r.Restart()
	r.Approve(before)
	after := r.Ask("Asked after the crash")
	p.Open(after)
	p.Counts(`li[data-id="`+before+`"]`, 0)
	p.Press("Answer")
	p.Fill("Answer", "yes, 12")
	p.Press("Send answer")
	assert.Equal(t, `"yes, 12"`, r.Resolved(after).JSON("resolution.input"))

	p.Click("nav a", "Audit log")
	p.Sees(".entries", "request.decided")
	p.Look("audit")
	p.Fill("pendingId", refund)
	p.Fill("kind", "request.decided")
	p.Counts(".entries > li", 1)
	p.Click("summary", "")
	p.Sees(".entries pre", "9007199254740995")
	p.Press("Show the receipt")
	assert.Contains(t, p.Sees("dialog", "Signed checkpoint"), "approver")
	p.Look("receipt")
}

func webKeys(browser context.Context, t *testing.T) {
	r := start(t)
	p := r.signedIn(browser)
	p.Sees(".list", "Nothing is waiting")
	third, second, first := r.Ask("third"), r.Ask("second"), r.Ask("first")
	p.Counts(".rows li", 3)
	p.Key("a", false) // An arrival is not opened, so this decides nothing.
	p.Key("j", false)
	p.Ready(first)

	late := r.Ask("late")
	p.Counts(".rows li", 4)
	// The script presses again in the instant that the next request opens.
	until[bool](p, `!new MutationObserver((_, self) => (self.disconnect(), dispatchEvent(new KeyboardEvent("keydown", {key: "a"}))))
		.observe(document.querySelector(".pane"), {childList: true})`)
	p.Key("a", false)
	assert.Equal(t, "approve", r.Resolved(first).String("resolution.decision"))
	p.Ready(second)
	p.Key("a", true)

	p.Key("x", false)
	p.Key("j", false)
	p.Key("x", false)
	p.Click(".several button", "Reject")
	p.Fill("note", "Not today.")
	p.Look("several")
	p.Press("Reject 2 requests")
	p.Sees("dialog", "taken for 2 of 2")
	for _, id := range []string{second, third} {
		assert.Equal(t, "Not today.", r.Resolved(id).String("resolution.note"))
	}
	assert.Equal(t, "pending", r.Get("/v1/pending/"+late).OK().String("status"))
}

func webHostileText(browser context.Context, t *testing.T) {
	r := start(t)
	name := func(field string) string { return field + "<img src=x onerror=alert(1)>\u202e\u200b" }
	text := func(field string) string { return name(field) + "\x1b[2J\r\U000E0041" }
	var fields []string
	fill := func(template string) string {
		pieces := strings.Split(template, "@")
		for i := 1; i < len(pieces); i += 2 {
			field, isName := strings.CutSuffix(pieces[i], "!")
			if pieces[i] = quote(text(field)); isName {
				pieces[i] = quote(name(field))
			}
			fields = append(fields, field)
		}
		return strings.Join(pieces, "")
	}
	p := r.signedIn(browser)
	check := func(selector string) {
		t.Helper()
		for _, field := range fields {
			p.Sees(selector, field+"<img src=x onerror=alert(1)>")
		}
		fields = nil
		p.Sees(selector, "alert(1)>⟨U+202E⟩⟨U+200B⟩")
		assert.NotRegexp(t, "[\u202e\u200b\x1b\r\U000E0041]", until[string](p,
			`document.title + document.body.outerHTML + [...document.querySelectorAll("input, textarea")].map((e) => e.value)`))
		p.Counts("main img", 0)
	}
	ask := func(template string) string {
		id := r.Post("/v1/asks", fill(template)).OK().String("id")
		p.Open(id)
		return id
	}

	ask(`{"agent": "a", "prompt": @prompt@, "session": @session!@, "answerers": {"policy": @policy!@, "scope": @scope@},
		"origin": {"source": @source!@, "kind": @kind!@, "channelId": @channel!@, "threadId": @thread!@, "user": {"id": @user!@, "name": @speaker!@}, "text": @said@},
		"action": {"tool": "shell", "input": {"command": @command@, "cwd": @cwd@, "more": [{@key@: @value@}]}}}`)
	check("article")
	p.Look("hostile")
	p.Press("Edit")
	check("article")
	ask(`{"agent": "a", "prompt": "p", "action": {"tool": "apply_patch", "input": {"changes": [{"path": @path@, "kind": @kind@, "moveTo": @move@, "diff": @diff@}], "why": @why@}}}`)
	check("article")
	ask(`{"agent": "a", "prompt": "p", "schema": {"properties": {@property@: {"title": @title@, "description": @about@, "enum": [@option@]}}}}`)
	check("article")
	id := ask(`{"agent": "a", "prompt": "p", "action": {"tool": @tool!@, "input": @input@}}`)
	r.Post("/v1/pending/"+id+"/decision", fill(`{"kind": "reject", "note": @note@}`)).OK()
	check("article")

	r.Apply(fill(`{"name": "scripted", "tools": {"approval": "always"}, "harness": {"kind": "native", "model": {"provider": "scripted", "script": [
		{"text": @words@, "tool": "write_file", "input": {"path": "f", "content": @content@}}]}}}`))
	p.Open(r.Submit("scripted", "s", text("asked")).Parked())
	fields = append(fields, "asked")
	p.Sees(".diff .added", "content<img")
	check("article")
	p.Click("article a", "s")
	p.Click("summary", "")
	fields = []string{"asked", "content"}
	check("article")
	p.Click("nav a", "Audit log")
	fields = []string{"tool", "note", "command"}
	check(".entries")
}

func webLongText(browser context.Context, t *testing.T) {
	r := start(t)
	const lines = 10_000
	id := r.AskFor("writer", "Save it?", `"action": {"tool": "put", "input": {"content": `+quote(strings.Repeat("a line\r\n", lines)+"the end")+`}}`)
	p := r.signedIn(browser)
	p.Ready(id)
	assert.Equal(t, strings.Repeat("a line⟨CR⟩\n", lines)+"the end", until[string](p, `document.querySelector(".fields pre").textContent`))
	assert.Less(t, until[int](p, `document.querySelectorAll(".fields mark").length`), lines/10)

	// A piece that is not laid out has no text to show.
	const laidOut = `[...document.querySelectorAll(".piece")].map((e) => e.innerText !== "")`
	until[bool](p, laidOut+`.filter(Boolean).length < 5`)
	until[bool](p, `([...document.querySelectorAll(".piece")].at(-1).scrollIntoView(), `+laidOut+`.at(-1))`)
}

func webLongList(browser context.Context, t *testing.T) {
	r := start(t)
	count := 300
	if size := os.Getenv("REINS_WEB_PENDING"); size != "" {
		_, err := fmt.Sscan(size, &count)
		require.NoError(t, err)
	}
	p := r.signedIn(browser)
	oldest := r.AskFor("needle", "the oldest", `"session": "s"`)
	p.Open(oldest)
	var asking errgroup.Group
	asking.SetLimit(64)
	for range count {
		asking.Go(func() error {
			_, err := r.Runtime.CreateAsk(t.Context(), &runtimev1.CreateAskRequest{Agent: "hay", Prompt: "straw"})
			return err
		})
	}
	require.NoError(t, asking.Wait())
	p.Sees(".pager", " newer")
	until[bool](p, `document.querySelector(".pager").innerText.replace(/\D/g, "") === "%d"`, count+1-100)
	p.Counts(".rows li", 100)
	p.Ready(oldest)

	p.Do(chromedp.Reload())
	p.Counts(".rows li", 50)
	newest := until[string](p, `document.querySelector(".rows li").dataset.id`)
	p.Press("Show older")
	p.Counts(`li[data-id="`+newest+`"]`, 0)
	p.Fill("agent", "needle")
	p.Counts(".rows li", 1)
	p.Ready(oldest)
	p.Press("Approve")
	p.Sees(".list", "No request matches")
}

func webAgents(browser context.Context, t *testing.T) {
	r := start(t)
	r.Apply(`{name: fixer, tools: {approval: always}, budget: {toolCalls: 4}, approvals: {quorum: 2, expiresAfter: 2h}, harness: {kind: native,
		model: {provider: scripted, script: [{tool: shell, input: {command: echo first}}, {tool: shell, input: {command: echo second}}]}}}`)
	p := r.signedIn(browser)
	p.Click("nav a", "Agents")
	p.Click("a", "fixer")
	p.Sees(".list", "No sessions")
	turn := r.Submit("fixer", "repo/issue#12", "Fix the failing test")
	p.Click("a", "repo/issue#12")
	p.Sees("article", "It waits for a person")
	first := turn.Parked()
	r.NewToken("one", "decide").Approve(first)
	r.NewToken("two", "decide").Approve(first)
	p.Sees(".steps", "echo second")
	p.Sees(".meter", "2 of 4")
	p.Sees(".meter", "Sent to the model now")
	p.Look("agent")

	p.Click("a", "Open the request")
	assert.Contains(t, p.Sees(".facts", "0 of 2"), "Expires in")
	r.NewToken("three", "decide").Approve(turn.Parked())
	assert.Contains(t, p.Sees(".facts", "1 of 2"), "three")
	p.Sees(".rows", "1 of 2 approvals")
	p.Look("quorum")
}
