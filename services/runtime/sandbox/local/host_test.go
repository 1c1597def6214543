package local

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/sandbox/internal/realpath"
)

func TestTheSystemsSecretsAreNotShared(t *testing.T) {
	t.Setenv("PATH", "/usr/local/bin:/usr/bin:/bin:/root/bin")
	readable := surveyHost("/root").readable
	for _, secret := range []string{
		"/etc/shadow", "/etc/ssh/ssh_host_ed25519_key", "/etc/ssl/private/key.pem", "/etc/reins/config.yaml", "/etc/environment",
		"/etc/gitconfig", "/run/secrets/token", "/var/run/secrets/kubernetes.io/serviceaccount/token", "/root/.netrc", "/opt/app/key",
		"/tmp/a", "/dev/shm/a",
	} {
		require.False(t, realpath.Within(secret, readable...), secret)
	}
}
