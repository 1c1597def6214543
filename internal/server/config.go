package server

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/internal/yamlfile"
	"github.com/reins-dev/reins/services/runtime/extension"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/supervise"
)

// The roles that a process can play.
const (
	Runtime   = "runtime"
	Supervise = "supervise"
	Audit     = "audit"
	Gateway   = "gateway"
)

// Roles lists every role, each after those that it calls.
func Roles() []string { return []string{Runtime, Supervise, Audit, Gateway} }

// Where a server listens unless it is told otherwise.
const (
	DefaultHTTP = "127.0.0.1:7420"
	DefaultGRPC = "127.0.0.1:7421"
)

const shortestSecret = 16

// Config says how to run a server. The zero value runs every role on SQLite. Flags describes most fields.
type Config struct {
	Roles      []string
	Data       string
	HTTP, GRPC string
	File       string

	MaxHarnesses int
	MaxRate      int
	SleepAfter   time.Duration

	Postgres, Redis, RedisCA              string
	RuntimeAddr, SuperviseAddr, AuditAddr string

	TLSCert, TLSKey, TLSCA, TLSClientCA string
	Plaintext                           bool

	AdminToken, SuperviseSecret, AuditSecret string

	Advertise string
	// Extensions is what a program that embeds Reins adds for plans to name.
	Extensions                                          extension.Set
	AuditKeyFile, AuditKey, AuditOTLP, AuditOTLPHeaders string
	// OIDC is the file that says who may sign in to the page.
	OIDC, OIDCClientSecret string

	// Instrument records calls with the otel API's global providers.
	Instrument bool
	Log        *slog.Logger
}

// Format keeps the secrets out of anything printed.
func (c Config) Format(to fmt.State, _ rune) {
	fmt.Fprintf(to, "server.Config{Roles: %v, Data: %s, HTTP: %s, GRPC: %s, …}", c.Roles, c.Data, c.HTTP, c.GRPC)
}

func (c *Config) plays(role string) bool { return slices.Contains(c.Roles, role) }

// calls reports whether this process needs another one to play the role.
func (c *Config) calls(role string) bool {
	return !c.plays(role) && (role == Runtime || c.plays(Gateway))
}

func (c *Config) addrOf(role string) string {
	return map[string]string{Runtime: c.RuntimeAddr, Supervise: c.SuperviseAddr, Audit: c.AuditAddr}[role]
}

// complete fills in the defaults and checks the result.
func (c *Config) complete() (err error) {
	if len(c.Roles) == 0 {
		c.Roles = Roles()
	}
	c.HTTP, c.GRPC = cmp.Or(c.HTTP, DefaultHTTP), cmp.Or(c.GRPC, DefaultGRPC)
	c.Log = cmp.Or(c.Log, slog.Default())
	for _, secret := range []*string{&c.AdminToken, &c.SuperviseSecret, &c.AuditSecret, &c.AuditKey} {
		*secret = strings.TrimSpace(*secret) // A secret made with echo ends in a newline.
	}
	if c.plays(Runtime) {
		if c.Data, err = dataFolder(c.Data); err != nil {
			return err
		}
		// A service in the runtime's own process needs no secret that anyone else knows.
		if c.plays(Supervise) {
			c.SuperviseSecret = cmp.Or(c.SuperviseSecret, rand.Text())
		}
		if c.plays(Audit) {
			c.AuditSecret = cmp.Or(c.AuditSecret, rand.Text())
		}
	}
	return c.check()
}

func dataFolder(given string) (string, error) {
	if given != "" {
		return filepath.Abs(given)
	}
	dir, err := datadir.Default()
	if err != nil {
		return "", fmt.Errorf("--data is required: %w", err)
	}
	return filepath.Abs(string(dir))
}

func (c *Config) check() error {
	for _, role := range c.Roles {
		if !slices.Contains(Roles(), role) {
			return fmt.Errorf("there is no role %q: the roles are %s", role, strings.Join(Roles(), ", "))
		}
	}
	var problems []error
	refuse := func(when bool, format string, args ...any) {
		if when {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	anyStore := c.plays(Runtime) || c.plays(Supervise) || c.plays(Audit)
	allStores := c.plays(Runtime) && c.plays(Supervise) && c.plays(Audit)
	refuse(anyStore && !allStores && (c.Postgres == "" || c.Redis == ""), "--postgres and --redis are required when runtime, supervise and audit do not share a process")
	refuse(allStores && c.Redis != "" && c.Postgres == "", "--redis needs --postgres")
	refuse(c.RedisCA != "" && c.Redis == "", "--redis-ca needs --redis")
	for _, role := range []string{Runtime, Supervise, Audit} {
		refuse(c.calls(role) && c.addrOf(role) == "", "--%s-addr is required, since this process does not play the %[1]s role", role)
	}
	for _, service := range [][2]string{{Supervise, c.SuperviseSecret}, {Audit, c.AuditSecret}} {
		role, secret := service[0], service[1]
		refuse((c.plays(Runtime) || c.plays(role)) && (len(secret) < shortestSecret || !fitsHeader(secret)),
			"%s must hold at least %d visible ASCII characters, the same for the runtime and %s roles; make it with: openssl rand -hex 32",
			Variable(role+"-secret"), shortestSecret, role)
		refuse(secret != "" && secret == c.AdminToken, "%s must differ from REINS_ADMIN_TOKEN", Variable(role+"-secret"))
	}
	refuse(c.SuperviseSecret != "" && c.SuperviseSecret == c.AuditSecret, "REINS_SUPERVISE_SECRET must differ from REINS_AUDIT_SECRET")
	refuse(c.AuditKeyFile != "" && c.AuditKey != "", "give --audit-key-file or REINS_AUDIT_KEY, not both")
	refuse(c.plays(Audit) && !c.plays(Runtime) && c.AuditKeyFile+c.AuditKey == "",
		"--audit-key-file or REINS_AUDIT_KEY is required, the same for every audit replica; make it with: reins audit keygen")
	refuse(!fitsHeader(c.AdminToken), "REINS_ADMIN_TOKEN must hold only visible ASCII characters")
	refuse((c.TLSCert == "") != (c.TLSKey == ""), "--tls-cert and --tls-key go together")
	refuse(c.TLSClientCA != "" && c.TLSCert == "", "--tls-client-ca needs --tls-cert and --tls-key")
	return errors.Join(problems...)
}

func fitsHeader(secret string) bool {
	return !strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' })
}

// fileSettings is the file that --config names. The runtime uses Tenants, and supervise Inboxes.
type fileSettings struct {
	Tenants map[string]plan.Grants        `yaml:"tenants"`
	Inboxes map[string]supervise.Settings `yaml:"inboxes"`
}

func readSettings(file string) (settings fileSettings, _ error) {
	if file == "" {
		return settings, nil
	}
	text, err := usertext.ReadFile(file)
	if err != nil {
		return settings, fmt.Errorf("--config: %w", err)
	}
	if err := yamlfile.Decode(text, &settings); err != nil {
		return settings, fmt.Errorf("--config %s: %w", file, err)
	}
	for tenant, grants := range settings.Tenants {
		if tenant == auth.DefaultTenant {
			return settings, fmt.Errorf("--config %s: tenants.%s: this tenant is the operator's, and cannot be limited", file, tenant)
		}
		if err := grants.Check(); err != nil {
			return settings, fmt.Errorf("--config %s: tenants.%s.%w", file, tenant, err)
		}
	}
	return settings, nil
}
