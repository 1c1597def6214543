package server

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/services/runtime"
)

// Flags adds the flags that set the config.
func (c *Config) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&c.Data, "data", "", "the runtime's data `DIR` (default ~/.local/share/reins)")
	flags.StringVar(&c.HTTP, "http", DefaultHTTP, "`ADDR` for the web inbox, REST and the probes")
	flags.StringVar(&c.GRPC, "grpc", DefaultGRPC, "`ADDR` for gRPC")
	flags.StringVar(&c.File, "config", "", "YAML `FILE` with each tenant's grants, policies and notifications")
	flags.IntVar(&c.MaxHarnesses, "max-harnesses", runtime.DefaultMaxHarnesses, "most harness processes, such as Codex, to run at once, as a `NUMBER`")
	flags.IntVar(&c.MaxRate, "max-rate", limits.Rate, "most writes, reads and decisions a second, each, that a tenant may make at this process, as a `NUMBER`")
	flags.DurationVar(&c.SleepAfter, "sleep-after", runtime.DefaultSleepAfter, "`TIME` that a parked turn keeps its harness process")
	flags.StringVar(&c.OIDC, "oidc", "", "YAML `FILE` that names an OpenID Connect provider, and who may sign in through it")
	flags.StringVar(&c.Postgres, "postgres", "", "`URL` of PostgreSQL, to use in place of SQLite")
	flags.StringVar(&c.Redis, "redis", "", "`URL` of Redis or its Sentinels, to carry events between processes")
	flags.StringVar(&c.RedisCA, "redis-ca", "", "PEM `FILE` of the authorities that vouch for Redis (default the system's)")
	flags.StringVar(&c.RuntimeAddr, "runtime-addr", "", "comma-separated `ADDRS` of the runtime's replicas, when it runs elsewhere")
	flags.StringVar(&c.SuperviseAddr, "supervise-addr", "", "comma-separated `ADDRS` of supervise's replicas, when it runs elsewhere")
	flags.StringVar(&c.AuditAddr, "audit-addr", "", "comma-separated `ADDRS` of audit's replicas, when it runs elsewhere")
	flags.StringVar(&c.Advertise, "advertise", "", "`ADDR` at which other runtime replicas reach this one's gRPC port (default its own IP address)")
	flags.StringVar(&c.AuditKeyFile, "audit-key-file", "", "`FILE` of the private keys that sign the audit log (default audit.key in the data folder)")
	flags.StringVar(&c.AuditOTLP, "audit-otlp", "", "`URL` of an OTLP/HTTP endpoint for logs, to send every tenant's audit entries to")
	flags.BoolVar(&c.Plaintext, "plaintext", false, "listen beyond loopback without TLS, where a proxy or a mesh adds it")
	flags.StringVar(&c.TLSCert, "tls-cert", "", "PEM `FILE` of the certificate to serve with, and to show to other roles")
	flags.StringVar(&c.TLSKey, "tls-key", "", "PEM `FILE` of that certificate's key")
	flags.StringVar(&c.TLSCA, "tls-ca", "", "PEM `FILE` of the authorities that vouch for other roles (default the system's)")
	flags.StringVar(&c.TLSClientCA, "tls-client-ca", "", "PEM `FILE` of authorities; callers must show a certificate from one")
}

// Variable returns the environment variable of a setting.
func Variable(flag string) string {
	return "REINS_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// ReadEnvironment sets each flag that was not given from its variable, and reads the secrets. These have no flags,
// since every user of a machine can see a command line.
func (c *Config) ReadEnvironment(flags *pflag.FlagSet) (err error) {
	c.AdminToken = usertext.Getenv(Variable("admin-token"))
	c.SuperviseSecret = usertext.Getenv(Variable("supervise-secret"))
	c.AuditSecret = usertext.Getenv(Variable("audit-secret"))
	c.AuditKey = usertext.Getenv(Variable("audit-key"))
	c.AuditOTLPHeaders = usertext.Getenv(Variable("audit-otlp-headers"))
	c.OIDCClientSecret = usertext.Getenv(Variable("oidc-client-secret"))
	flags.VisitAll(func(flag *pflag.Flag) {
		if value := usertext.Getenv(Variable(flag.Name)); value != "" && !flag.Changed {
			if problem := flag.Value.Set(value); problem != nil {
				err = fmt.Errorf("%s: %w", Variable(flag.Name), problem)
			}
		}
	})
	if err == nil && (c.MaxHarnesses < 1 || c.MaxRate < 1 || c.SleepAfter <= 0) {
		err = errors.New("--max-harnesses, --max-rate and --sleep-after must be above zero")
	}
	return err
}
