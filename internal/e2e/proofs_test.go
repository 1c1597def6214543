package e2e

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"

	"github.com/reins-dev/reins/client/verify"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

// saved returns a new file that holds the text.
func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// publicKeyOf derives the default tenant's key as the manual says.
func publicKeyOf(t *testing.T, private string) string {
	seed := hmac.New(sha256.New, []byte(strings.TrimSpace(private)))
	seed.Write([]byte("default"))
	public, err := note.NewEd25519VerifierKey("reins-audit", ed25519.NewKeyFromSeed(seed.Sum(nil)).Public().(ed25519.PublicKey))
	require.NoError(t, err)
	return public
}

// verifyOffline runs the verifier with no way to a server.
func (c *caller) verifyOffline(t *testing.T, text string, args ...string) ran {
	t.Helper()
	command := c.Command(append([]string{"audit", "verify", saved(t, text)}, args...)...)
	command.Env = []string{}
	return run(t, command)
}

func TestAnExportOrAReceiptThatWasTamperedWithFailsOffline_Field27(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.Scripted("fixer", "echo original")
	submitted := r.Submit("fixer", "s", "go")
	id := submitted.Parked()
	const edit = `{"command":"echo edited"}`
	r.NewToken("ana", "decide").Post("/v1/pending/"+id+"/decision", `{"kind": "approve", "input": `+edit+`}`).OK()
	submitted.Ended()
	r.Ask("Hidden characters stay as they are: \u202e\u0085")

	auditor := r.NewToken("auditor", "audit")
	signed := auditor.CLI("audit", "checkpoint").OK()
	key, checkpoint := "--key="+saved(t, auditor.CLI("audit", "key").OK()), "--checkpoint="+saved(t, signed)
	r.Ask("Later")
	export := auditor.CLI("audit", "export", checkpoint).Stdout
	assert.NotContains(t, r.verifyOffline(t, export, key, checkpoint).OK(), "unproven")
	longer := auditor.CLI("audit", "export").Stdout
	assert.Contains(t, r.verifyOffline(t, longer, key, checkpoint, "--allow-unproven").OK(), "unproven")
	assert.Equal(t, longer, auditor.Get("/v1/audit/export").OK().String("lines"))
	auditor.CLI("audit", "checkpoint", checkpoint).OK()

	fails := func(why, text string, args ...string) {
		t.Helper()
		got := r.verifyOffline(t, text, args...)
		assert.NotZero(t, got.Code, why)
		assert.Contains(t, got.Stderr, why)
		assert.Empty(t, got.Stdout)
	}
	lines := strings.SplitAfter(export, "\n")
	for why, tampered := range map[string]string{
		"an entry was changed": strings.Replace(export, `"actor":"ana"`, `"actor":"eve"`, 1),
		"entry 3 was dropped":  strings.Join(slices.Concat(lines[:2], lines[3:]), ""),
		"line 1 holds entry 2": lines[1] + lines[0] + strings.Join(lines[2:], ""),
		"repeated":             lines[0] + export,
		"cut short":            strings.Join(lines[:len(lines)-2], ""),
		"it has 0 entries":     "",
		"not a whole entry":    export[:len(export)-9],
		"line ends":            strings.ReplaceAll(export, "\n", "\r\n"),
	} {
		fails(why, tampered, key, checkpoint)
	}
	fails("unproven", longer, key, checkpoint)
	fails("needs --checkpoint", export, key)
	fails("changed after it was signed", export, key, "--checkpoint="+saved(t, strings.Replace(signed, "\n", "\n1", 1)))
	neighbour := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "ana", Tenant: "other", Scopes: []string{"admin"}})
	theirs := neighbour.Ask("Made to look like ours")
	neighbour.Approve(theirs)
	fails("another tenant", neighbour.CLI("audit", "receipt", theirs).OK(), key)
	fails("another tenant", neighbour.CLI("audit", "export").Stdout, key, "--checkpoint="+saved(t, neighbour.CLI("audit", "checkpoint").OK()))

	receipt := auditor.CLI("audit", "receipt", id, checkpoint).OK()
	said := r.verifyOffline(t, receipt, key, checkpoint).OK()
	assert.Contains(t, said, "approve by ana")
	assert.Contains(t, said, "Reins itself")
	assert.Equal(t, 2, strings.Count(said, fmt.Sprintf("%x", sha256.Sum256([]byte(edit)))))
	served := auditor.Get("/v1/audit/receipts/" + id).OK()
	assert.Contains(t, r.verifyOffline(t, string(served.Body), key, "--json").OK(), `"outcome":"done"`)
	fails("make it again", string(served.Body), key, checkpoint)
	for why, tamper := range map[string]func(*auditv1.Receipt){
		"the summary is not":   func(r *auditv1.Receipt) { r.Summary.DecidedBy = "eve" },
		"is not in the log":    func(r *auditv1.Receipt) { r.Entries[1].Line = strings.Replace(r.Entries[1].Line, "ana", "eve", 1) },
		"an entry was dropped": func(r *auditv1.Receipt) { r.Entries = r.Entries[:2]; r.Summary, _ = verify.Summarize(r.Entries) },
	} {
		parsed, err := verify.ParseReceipt([]byte(receipt))
		require.NoError(t, err)
		tamper(parsed)
		text, err := restjson.Marshal(parsed)
		require.NoError(t, err)
		fails(why, string(text), key)
	}
	assert.Contains(t, r.verifyOffline(t, auditor.CLI("audit", "proof", "1").OK(), key).OK(), strings.TrimSpace(lines[0]))
	auditor.Get("/v1/audit/receipts/p_none").Fails(fault.NotFound)
	assert.Contains(t, auditor.CLI("audit", "log", "--csv", "--actor", "ana").OK(), ",request.decided,,ana,fixer,s,")
}

func TestARefusedDecisionIsLoggedOnceHoweverOftenItIsTried(t *testing.T) {
	t.Parallel()
	r := start(t)
	ana, eve, bot := r.NewToken("ana", "decide"), r.NewToken("eve", "decide"), r.NewToken("bot", "ask")
	id := bot.Post("/v1/asks", `{"agent": "payer", "prompt": "Pay?", "answerers": {"user": "ana"}}`).OK().String("id")
	r.NewToken("ana", "run").decide(id, `{"kind":"approve"}`).Fails(fault.Forbidden)
	bot.decide("p_none", `{"kind":"approve"}`).Fails(fault.Forbidden)
	for range 3 {
		bot.decide(id, `{"kind":"approve"}`).Fails(fault.Forbidden)
		eve.decide(id, `{"kind":"approve"}`).Fails(fault.Forbidden)
	}
	for range 2 {
		ana.Post("/v1/pending/"+id+"/decision", `{"kind":"reject"}`, "Idempotency-Key: k").OK()
	}
	for range 3 {
		ana.decide(id, `{"kind":"approve"}`).Fails(fault.AlreadyResolved)
	}
	trail := auditTrail(t, r.caller, "agent=payer", "request.created", "decision.refused", "decision.refused", "request.decided", "decision.refused")
	for i, want := range map[int][]string{
		1: {"bot", "approve", "forbidden", id}, 2: {"eve", "approve", "forbidden", id}, 4: {"ana", "approve", "already_resolved", id},
	} {
		assert.Equal(t, want, []string{trail[i].String("actor"), trail[i].String("decision"), trail[i].String("cause"), trail[i].String("pendingId")})
	}
}

func TestAgentsAndSinksGoOnWhileTheAuditServiceIsDown(t *testing.T) {
	t.Parallel()
	private := strings.TrimSpace(run(t, exec.Command(program(t), "audit", "keygen")).OK())
	r := startWith(t, onSharedPostgres(t, deployment.Options{Replicas: 1, Env: []string{"REINS_AUDIT_KEY=" + private}}))
	t.Cleanup(r.checkPromises)
	assert.Equal(t, publicKeyOf(t, private), strings.TrimSpace(r.CLI("audit", "key").OK()))
	r.Scripted("fixer", "true")
	older := "--checkpoint=" + saved(t, r.CLI("audit", "checkpoint").OK())

	r.Playing(server.Audit)[0].Kill()
	const turns = 3
	sink := r.NewSink()
	for i := range turns {
		turn := r.Submit("fixer", fmt.Sprint("s", i), "go")
		id := turn.Parked()
		r.Approve(id)
		r.decide(id, `{"kind":"reject"}`).Fails(fault.AlreadyResolved)
		require.Equal(t, completed, turn.Ended().Status)
		sink.For("mine", "s").MemoryRecall("entity", "team", uint32(i))
	}
	r.Restart()
	require.NoError(t, sink.Close(r.Context()))

	for _, kind := range []string{
		"request.created", "turn.interrupted", "request.decided", "decision.refused", "turn.resumed", "execution.begun", "execution.finished", "memory.recall",
	} {
		assert.Len(t, r.audited("kind="+kind), turns, kind)
	}
	r.CLI("audit", "checkpoint", older).OK()
}

func TestNoAgentReadsTheSigningKey(t *testing.T) {
	t.Parallel()
	r := prepare(t, deployment.Options{})
	workspace, err := r.Yard.Mkdir("workspace")
	require.NoError(t, err)
	// Toolchains on PATH are readable, so without its own rule the key would be too.
	folder, err := r.Yard.Mkdir("bin")
	require.NoError(t, err)
	file, private := filepath.Join(folder, "audit.key"), run(t, exec.Command(program(t), "audit", "keygen")).Stdout
	require.NoError(t, os.WriteFile(file, []byte(private), 0o600))
	r.Nodes[0].Args = append(r.Nodes[0].Args, "--audit-key-file", file)
	r.Nodes[0].Env = append(r.Nodes[0].Env, "PATH="+folder+string(os.PathListSeparator)+os.Getenv("PATH"))
	r.Restart()
	assert.Contains(t, r.CLI("audit", "key").OK(), publicKeyOf(t, private))

	r.scriptedIn(workspace, "reader", fmt.Sprintf(`{tool: shell, input: {command: "cat %s; echo tried"}}`, file), "tools: {allow: [shell]}")
	turn := r.Submit("reader", "s", "go")
	turn.Ended()
	assert.Contains(t, turn.steps()[0].JSON("result"), "tried")
	assert.NotContains(t, turn.steps()[0].JSON("result"), "PRIVATE")
}

func TestARestoredOrCopiedLogKeepsItsKeyAndNeverSignsAFork(t *testing.T) {
	e := startEmbedded(t)
	const event = `{"events": [{"id": "e-1", "kind": "agent.handoff", "to": "billing"}]}`
	assert.Equal(t, "1", e.Post("/v1/audit/events", event).OK().JSON("recorded"))
	key, kept := "--key="+saved(t, e.CLI("audit", "key").OK()), "--checkpoint="+saved(t, e.CLI("audit", "checkpoint").OK())
	file := e.backUp()
	e.Ask("undone")
	undone := e.CLI("audit", "checkpoint").OK()

	e.restore(file)
	restored := e.CLI("audit", "checkpoint", kept).OK()
	assert.NotEqual(t, strings.Fields(undone)[0], strings.Fields(restored)[0])
	assert.Contains(t, strings.Fields(restored)[0], e.Get("/v1/audit/entries").OK().String("logId"))
	assert.Contains(t, e.CLI("audit", "checkpoint", "--checkpoint="+saved(t, undone)).Stderr, "rewritten or wound back")

	postgres := sqltest.Postgres(t).Postgres
	e.Kill()
	e.CLI("copy", "--data", e.data, "--postgres", postgres).OK()
	e.Nodes[0].Args = append(e.Nodes[0].Args, "--postgres", postgres)
	e.Restart()
	assert.Equal(t, "1", e.Post("/v1/audit/events", event).OK().JSON("duplicates"))
	assert.Equal(t, restored, e.CLI("audit", "checkpoint", kept).OK())
	e.verifyOffline(t, e.CLI("audit", "export").Stdout, key, "--checkpoint="+saved(t, restored)).OK()
}
