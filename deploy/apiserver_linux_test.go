package deploy

import (
	"bytes"
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv/servers"
)

// startAPIServer returns kubectl for a real API server. With no controller or kubelet, it starts no pod.
func startAPIServer(t *testing.T) (kubectl func(input []byte, args ...string) (string, error)) {
	etcd, apiserver, client := tool(t, "etcd"), tool(t, "kube-apiserver"), tool(t, "kubectl")
	yard := servers.TestYard(t)
	store, peers, api := "http://"+freeAddr(t, yard), "http://"+freeAddr(t, yard), freeAddr(t, yard)
	host, port, _ := net.SplitHostPort(api)
	certificate, err := yard.Certificate()
	require.NoError(t, err)
	token, tokens := rand.Text(), filepath.Join(yard.Dir, "tokens.csv")
	require.NoError(t, os.WriteFile(tokens, []byte(token+",admin,1,system:masters\n"), 0o600))

	for _, program := range []servers.Program{{Name: "etcd", Path: etcd, Ready: "ready to serve client requests", Args: []string{
		"--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default=" + peers,
	}}, {Name: "kube-apiserver", Path: apiserver, Ready: "Serving securely", Args: []string{
		"--etcd-servers", store, "--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--tls-cert-file", certificate.Cert, "--tls-private-key-file", certificate.Key, "--token-auth-file", tokens, "--authorization-mode", "RBAC",
		"--service-account-key-file", certificate.Cert, "--service-account-signing-key-file", certificate.Key, "--service-account-issuer", "https://" + api,
		"--service-cluster-ip-range", "10.0.0.0/24",
	}}} {
		program.Dir = yard.Dir
		require.NoError(t, yard.Add(program).Start())
	}
	kubectl = func(input []byte, args ...string) (string, error) {
		command := exec.CommandContext(t.Context(), client,
			append(args, "--server", "https://"+api, "--certificate-authority", certificate.Cert, "--token", token)...)
		command.Env, command.Stdin = []string{"HOME=" + yard.Dir}, bytes.NewReader(input)
		said, err := command.CombinedOutput()
		return string(said), err
	}
	require.Eventually(t, func() bool {
		_, err := kubectl(nil, "get", "--raw", "/readyz")
		return err == nil
	}, patience, 250*time.Millisecond)
	return kubectl
}

func TestARealAPIServerAcceptsTheManifestsWithoutAWarning(t *testing.T) {
	t.Parallel()
	kubectl := startAPIServer(t)
	// A namespace that is only dry-run holds nothing and enforces nothing.
	said, err := kubectl(nil, "apply", "-f", "k8s/base/namespace.yaml")
	require.NoError(t, err, said)
	said, err = kubectl(output(t, secretsCommand(t)), "-n", "reins", "create", "secret", "generic", "reins", "--from-env-file=/dev/stdin")
	require.NoError(t, err, said)
	dryRun := []string{"apply", "--dry-run=server", "--warnings-as-errors", "--validate=strict"}

	for _, overlay := range []string{"base", "development", "production"} {
		said, err := kubectl(nil, append(dryRun, "-k", "k8s/"+overlay)...)
		assert.NoError(t, err, said)
		assert.Equal(t, len(parse(t, render(t, overlay))), strings.Count(said, "(server dry run)"), said)
	}

	sound := string(render(t, "base"))
	for _, broken := range []struct{ old, new, complaint string }{
		{"readinessProbe:", "readynessProbe:", "unknown field"},
		{"runAsNonRoot: true", "runAsNonRoot: false", `violate PodSecurity "restricted`},
		{"maxReplicas: 10", "maxReplicas: 1", "maxReplicas"},
	} {
		require.Contains(t, sound, broken.old)
		said, err := kubectl([]byte(strings.Replace(sound, broken.old, broken.new, 1)), append(dryRun, "-f", "-")...)
		assert.Error(t, err)
		assert.Contains(t, said, broken.complaint)
	}
}
