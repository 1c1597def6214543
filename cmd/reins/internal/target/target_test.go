package target

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/datadir"
)

// localServer lays out the data folder of a running server, and returns what crashes it.
func localServer(t *testing.T) (crash func() error) {
	dir := datadir.Dir(t.TempDir())
	t.Setenv("REINS_DATA", string(dir))
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("REINS_ADDR", "")
	t.Setenv("REINS_TOKEN", "")
	unlock, err := dir.Lock()
	require.NoError(t, err)
	t.Cleanup(func() { _ = unlock() })
	require.NoError(t, dir.Write(datadir.AdminTokenFile, "admin"))
	require.NoError(t, dir.Announce(datadir.Server{GRPC: "local:1"}))
	return unlock
}

func TestAStoredTokenGoesOnlyToItsOwnAddress(t *testing.T) {
	for name, c := range map[string]struct {
		profile, crashed  bool
		addr, token, want string
	}{
		"local":                        {want: "admin to local:1"},
		"profile beats local":          {profile: true, want: "saved to saved:1"},
		"environment beats both":       {profile: true, addr: "other:1", token: "given\n", want: "given to other:1"},
		"token alone":                  {token: "given", want: "given to local:1"},
		"token alone, with a profile":  {profile: true, token: "given", want: "given to saved:1"},
		"the profile's address":        {profile: true, addr: "saved:1", want: "saved to saved:1"},
		"the local address":            {profile: true, addr: "local:1", want: "admin to local:1"},
		"another address":              {profile: true, addr: "other:1"},
		"a crashed server":             {crashed: true},
		"a crashed server's address":   {crashed: true, addr: "local:1"},
		"token alone, with no servers": {crashed: true, token: "given", want: "given to 127.0.0.1:7421"},
	} {
		t.Run(name, func(t *testing.T) {
			if crash := localServer(t); c.crashed {
				require.NoError(t, crash())
			}
			if c.profile {
				_, err := Target{Addr: "saved:1", Token: "saved"}.Save()
				require.NoError(t, err)
			}
			t.Setenv("REINS_ADDR", c.addr)
			t.Setenv("REINS_TOKEN", c.token)
			found, err := Find()
			if c.want == "" {
				require.Error(t, err)
				assert.Empty(t, found.Token)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, found.Token+" to "+found.Addr)
		})
	}
}

func TestTheProfileIsPrivate(t *testing.T) {
	localServer(t)
	path, err := Target{Addr: "saved:1", Token: "saved"}.Save()
	require.NoError(t, err)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
}

func TestALocalServerWithTLSIsReachedOverTLS(t *testing.T) {
	localServer(t)
	require.NoError(t, datadir.Dir(os.Getenv("REINS_DATA")).Announce(datadir.Server{GRPC: "local:1", TLS: true}))
	for _, addr := range []string{"", "local:1", "tls://local:1"} {
		t.Setenv("REINS_ADDR", addr)
		found, err := Find()
		require.NoError(t, err)
		assert.Equal(t, "admin to tls://local:1", found.Token+" to "+found.Addr)
	}
}
