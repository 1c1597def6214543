package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/modeltest"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func inUTF16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

// asWindowsSaves has Notepad's "UTF-8 with BOM", and what Windows PowerShell's > writes.
func asWindowsSaves() map[string]func(string) string {
	return map[string]func(string) string{
		"Notepad":    func(text string) string { return "\ufeff" + crlf(text) },
		"PowerShell": func(text string) string { return inUTF16(crlf(text)) },
	}
}

// onDesktop writes a file whose path has spaces and more than ASCII.
func onDesktop(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "Zoë's 書類 (1).txt")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestFilesFromWindowsGiveWhatCleanOnesDo(t *testing.T) {
	t.Parallel()
	const (
		plan = "# A note\nname: café\ntools: {approval: Always}\nharness:\n  kind: NATIVE\n  instructions: |\n    One\n    Two\n" +
			"  model: {provider: scripted, script: [{tool: shell, input: {command: ls}}, {text: done}]}\n"
		chat = `{"role":"user","content":"é"}` + "\n" + `{"role":"assistant","content":"yes"}` + "\n"
	)
	r := start(t)
	stored := func() string { return r.Get("/v1/agents/café").OK().JSON("plan") }
	r.Apply(plan)
	cleanPlan, cleanReplay := stored(), r.CLI("fold", "replay", onDesktop(t, chat)).OK()
	for name, save := range asWindowsSaves() {
		r.CLI("agent", "apply", "-f", onDesktop(t, save(plan))).OK()
		assert.Equal(t, cleanPlan, stored(), name)
		r.Do(http.MethodPut, "/v1/agents/café", save(plan)).OK()
		assert.Equal(t, cleanPlan, stored(), name)
		assert.Equal(t, cleanReplay, r.CLI("fold", "replay", onDesktop(t, save(chat))).OK(), name)

		id := r.Submit("café", name, "go").Parked()
		assert.Contains(t, r.CLI("inbox", "approve", id, "--input", "@"+onDesktop(t, save("{\n\t\"command\": \"ls\"\n\t// mine\n}\n"))).Stderr, "line 3: invalid character '/'")
		r.CLI("inbox", "approve", id, "--input", "@"+onDesktop(t, save("{\n\t\"command\": \"echo é\"\n}\n"))).OK()
		assert.JSONEq(t, `{"command":"echo é"}`, r.Resolved(id).JSON("resolution.input"), name)

		home := t.TempDir()
		alone := func(stdin string, args ...string) ran {
			command := r.Command(args...)
			command.Env, command.Stdin = []string{"HOME=" + home, "XDG_CONFIG_HOME=" + home}, strings.NewReader(stdin)
			return run(t, command)
		}
		_, profile, _ := strings.Cut(alone(save(r.Token+"\n"), "login", r.GRPC).OK(), "Saved in ")
		require.NoError(t, os.WriteFile(profile, []byte(save(contentOf(t, profile))), 0o600))
		assert.Contains(t, alone("", "whoami").OK(), "admin", name)
	}
	assert.Contains(t, r.Post("/v1/asks", inUTF16(`{"agent": "a", "prompt": "b"}`)).Fails(fault.Invalid), "body: is not UTF-8")
}

func TestProofsFromWindowsHoldOrSayWhatChanged(t *testing.T) {
	t.Parallel()
	r := start(t)
	id := r.Ask("Café?")
	r.Approve(id)
	r.Resolved(id)
	receipt, key := r.CLI("audit", "receipt", id).Stdout, r.CLI("audit", "key").Stdout
	checkpoint := r.CLI("audit", "checkpoint").Stdout
	export := r.CLI("audit", "export", "--checkpoint", onDesktop(t, checkpoint)).Stdout
	check := func(export, checkpoint string) ran {
		return r.CLI("audit", "verify", onDesktop(t, export), "--key", onDesktop(t, key), "--checkpoint", onDesktop(t, checkpoint))
	}
	check("\ufeff"+export, inUTF16(checkpoint)).OK()
	for name, save := range asWindowsSaves() {
		assert.Contains(t, r.CLI("audit", "verify", onDesktop(t, save(receipt)), "--key", onDesktop(t, save(key))).OK(), "approve by admin", name)
		assert.Contains(t, check(save(export), checkpoint).Stderr, "line 1 ends in a carriage return", name)
		assert.Contains(t, check(export, save(checkpoint)).Stderr, "the checkpoint: line 1 ends in a carriage return", name)
		assert.Contains(t, r.CLI("audit", "export", "--checkpoint", onDesktop(t, save(checkpoint))).Stderr, "line 1 ends in a carriage return", name)
	}
	assert.Contains(t, check(strings.Replace(export, "\n", "\n\n", 1), checkpoint).Stderr, "line 2 is blank")
	assert.Contains(t, check(export, strings.Replace(checkpoint, "=\n", "= \n", 1)).Stderr, "line 3 has white space")
}

func TestAServerTakesFilesFromWindows(t *testing.T) {
	t.Parallel()
	for name, save := range asWindowsSaves() {
		r := prepare(t, deployment.Options{})
		offline := func(args ...string) ran {
			return run(t, (&caller{of: r, grpcAddr: r.GRPC}).Command(args...))
		}
		made, err := r.Yard.Certificate()
		require.NoError(t, err)
		cert, key := onDesktop(t, save(contentOf(t, made.Cert))), onDesktop(t, save(contentOf(t, made.Key)))
		node := r.Nodes[0]
		node.Data = filepath.Join(t.TempDir(), "Zoë's データ #1 100%?")
		node.Args = append(node.Args, "--data", node.Data, "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", cert,
			"--audit-key-file", onDesktop(t, save(offline("audit", "keygen").Stdout)),
			"--config", onDesktop(t, save("# A note\ntenants:\n  acme: {secrets: [ACME_KEY]}\n---\n")),
			"--oidc", onDesktop(t, save("issuer: http://"+node.HTTP+"\nurl: http://"+node.HTTP+"\nclientId: reins\nallow: [{everyone: true, scopes: [read]}]\n")))
		require.NoError(t, r.Start(), name)
		command := (&caller{of: r, grpcAddr: r.GRPC, Token: r.AdminToken}).Command("audit", "checkpoint")
		command.Env = append(command.Env, "REINS_CA="+cert, "REINS_CLIENT_CERT="+cert, "REINS_CLIENT_KEY="+key)
		assert.Contains(t, run(t, command).OK(), "reins-audit", name)
		assert.FileExists(t, filepath.Join(node.Data, "audit.db"))
	}
}

func TestPastedSecretsMayEndInANewline(t *testing.T) {
	t.Parallel()
	const admin = "made-up-admin-token-of-some-length"
	model := modeltest.New(t, func(modeltest.Request) []modeltest.Item { return []modeltest.Item{modeltest.Say("Hello.")} })
	r := prepare(t, deployment.Options{Env: []string{"MODEL_KEY=" + model.Key + "\r\n", "REINS_ADMIN_TOKEN=" + admin + "\r\n", "REINS_SLEEP_AFTER=1h\r"}})
	r.AdminToken = admin
	r.Restart()
	for _, provider := range nativeProviders() {
		url := model.URL
		if provider == "anthropic" {
			url = model.Root
		}
		r.nativeAgent(provider, provider, url, "", "")
		assert.Equal(t, "TURN_STATUS_COMPLETED", r.Submit(provider, "s", "hi").Ended().GetStatus().String(), provider)
	}
	pasted := r.As(admin + "\r\n")
	assert.Contains(t, pasted.CLI("whoami").OK(), "admin")
	pasted.Scripted("through-the-go-client")
}
