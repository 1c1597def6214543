package server

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

func local(t *testing.T) Config {
	return Config{Data: filepath.Join(t.TempDir(), "data"), HTTP: "127.0.0.1:0", GRPC: "127.0.0.1:0", Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

func start(t *testing.T, config Config) *Server {
	t.Helper()
	s, err := Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func dial(t *testing.T, s *Server, token string) *client.Client {
	t.Helper()
	reins, err := client.Dial(s.GRPCAddr(), token)
	require.NoError(t, err)
	t.Cleanup(func() { _ = reins.Close() })
	return reins
}

func isRoot(t *testing.T, s *Server, token string) bool {
	t.Helper()
	reply, _ := dial(t, s, token).Runtime.GetIdentity(t.Context(), &runtimev1.GetIdentityRequest{})
	return reply.GetToken().GetRoot()
}

func TestAServerHoldsItsFolderAndLeavesNothingRunning(t *testing.T) {
	before := goleak.IgnoreCurrent()
	config := local(t)
	dir := datadir.Dir(config.Data)
	s := start(t, config)
	announced, err := dir.Server()
	require.NoError(t, err)
	require.Equal(t, datadir.Server{PID: os.Getpid(), GRPC: s.GRPCAddr(), HTTP: s.HTTPAddr()}, announced)

	_, err = Start(t.Context(), config)
	require.ErrorIs(t, err, datadir.ErrLocked)
	require.FileExists(t, dir.Path(datadir.ServerFile))
	clash := local(t)
	clash.HTTP = s.HTTPAddr()
	_, err = Start(t.Context(), clash)
	require.ErrorContains(t, err, "--http: ")
	require.NoFileExists(t, filepath.Join(clash.Data, datadir.AdminTokenFile))

	require.NoError(t, s.Close())
	require.NoFileExists(t, dir.Path(datadir.ServerFile))
	require.False(t, dir.InUse())
	goleak.VerifyNone(t, before)
}

func TestTheAdminTokenIsKeptUntilItIsReplaced(t *testing.T) {
	config := local(t)
	file := filepath.Join(config.Data, datadir.AdminTokenFile)
	restart := func(s *Server) *Server {
		require.NoError(t, s.Close())
		return start(t, config)
	}
	s := start(t, config)
	first := s.AdminToken()
	written, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, first+"\n", string(written))
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
	s = restart(s)
	require.True(t, isRoot(t, s, first))

	config.AdminToken = "supplied\n"
	s = restart(s)
	require.True(t, isRoot(t, s, "supplied"))
	require.False(t, isRoot(t, s, first))

	config.AdminToken = ""
	s = restart(s)
	require.Empty(t, s.AdminToken())
	require.False(t, isRoot(t, s, first), "a replaced token does not come back")
	require.True(t, isRoot(t, s, "supplied"))
}

func TestReplicasThatStartTogetherHaveOneAdminToken(t *testing.T) {
	database := sqltest.Postgres(t).Postgres
	replicas := make([]*Server, 3)
	var starts errgroup.Group
	for i := range replicas {
		config := local(t)
		config.Postgres, config.AuditKey = database, strings.Repeat("5e", 32)
		starts.Go(func() (err error) {
			if replicas[i], err = Start(t.Context(), config); err == nil {
				t.Cleanup(func() { assert.NoError(t, replicas[i].Close()) })
			}
			return err
		})
	}
	require.NoError(t, starts.Wait())
	var tokens []string
	for _, s := range replicas {
		written, _ := datadir.Dir(s.config.Data).Read(datadir.AdminTokenFile)
		require.Equal(t, written, s.AdminToken())
		if written != "" {
			tokens = append(tokens, written)
		}
	}
	require.Len(t, tokens, 1)
	for _, s := range replicas {
		require.True(t, isRoot(t, s, tokens[0]))
	}
}

func TestPlansCannotUseTheServersOwnFolders(t *testing.T) {
	config := local(t)
	s := start(t, config)
	logins, err := datadir.LoginDir()
	require.NoError(t, err)
	for _, root := range []string{config.Data, logins} {
		_, err := dial(t, s, s.AdminToken()).Runtime.ApplyAgent(t.Context(), &runtimev1.ApplyAgentRequest{
			Agent: "a", Plan: fmt.Sprintf(`{"name": "a", "harness": {"kind": "codex"}, "workspace": {"root": %q}}`, root),
		})
		require.ErrorContains(t, err, "Reins's own folders")
	}
}

func TestABadConfigIsRefusedByNameAndWithoutItsSecrets(t *testing.T) {
	const secret = "hunter2-hunter2-hunter2"
	file := func(text string) string {
		name := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
		return name
	}
	for want, change := range map[string]func(*Config){
		`no role "inbox"`:                     func(c *Config) { c.Roles = []string{"inbox"} },
		"--postgres and --redis are required": func(c *Config) { c.Roles = []string{Runtime} },
		"REINS_AUDIT_SECRET must hold":        func(c *Config) { c.Roles, c.SuperviseSecret = []string{Runtime}, secret },
		"must differ from REINS_AUDIT_SECRET": func(c *Config) { c.SuperviseSecret, c.AuditSecret = secret, secret },
		"must differ from REINS_ADMIN_TOKEN":  func(c *Config) { c.SuperviseSecret, c.AdminToken = secret, secret },
		"REINS_ADMIN_TOKEN must hold":         func(c *Config) { c.AdminToken = secret + " é" },
		"REINS_AUDIT_KEY is required":         func(c *Config) { c.Roles = []string{Audit} },
		"tokens would travel unencrypted":     func(c *Config) { c.GRPC = ":0" },
		"--audit-addr is required":            func(c *Config) { c.Roles = []string{Gateway} },
		`-addr: "nowhere" is not HOST:PORT`: func(c *Config) {
			c.Roles, c.RuntimeAddr, c.SuperviseAddr, c.AuditAddr = []string{Gateway}, "nowhere", "nowhere", "nowhere"
		},
		"--redis needs --postgres":             func(c *Config) { c.Redis = "redis://:" + secret + "@127.0.0.1:1" },
		"the Redis URL":                        func(c *Config) { c.Postgres, c.Redis = "%", "redis://:"+secret+"%@" },
		"the PostgreSQL URL":                   func(c *Config) { c.Postgres = "postgres://me:a@" + secret + "/%@127.0.0.1:x/db?password=" + secret },
		"--tls-cert and --tls-key go together": func(c *Config) { c.TLSKey = "key" },
		"--tls-client-ca needs":                func(c *Config) { c.TLSClientCA = "ca" },
		"--tls-cert and --tls-key: ":           func(c *Config) { c.TLSCert, c.TLSKey = file(secret), file(secret) },
		"holds no PEM certificate":             func(c *Config) { c.TLSCA = file(secret) },
		"line 3: field folder not found":       func(c *Config) { c.File = file("tenants:\n  a:\n    folder: [/srv]") },
		"one YAML document":                    func(c *Config) { c.File = file("tenants: {}\n---\ntenants: {}") },
		"tenants.a.folders":                    func(c *Config) { c.File = file("tenants: {a: {folders: [srv]}}") },
		"tenants.default":                      func(c *Config) { c.File = file("tenants: {default: {}}") },
	} {
		config := local(t)
		change(&config)
		_, err := Start(t.Context(), config)
		require.ErrorContains(t, err, want)
		require.False(t, strings.Contains(fmt.Sprintf("%v %+v %#v", err, config, &config), secret), "%v", err)
	}
}
