package sqldb

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

func TestAnotherMachineIsVerifiedUnlessTheURLSaysOtherwise(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	for url, want := range map[string]string{
		"postgres://db.example/reins":                 "db.example verified;",
		"host=a.example,b.example":                    "a.example verified;b.example verified;",
		"postgres://db.example/reins?sslmode=disable": "db.example plain;",
		"postgres://127.0.0.1/reins":                  "127.0.0.1 unverified;127.0.0.1 plain;",
		"host=/run/postgresql":                        "/run/postgresql plain;",
	} {
		config, err := pgconn.ParseConfig(url)
		require.NoError(t, err)
		verifyByDefault(config, url)
		got := ""
		for _, way := range append([]*pgconn.FallbackConfig{{Host: config.Host, TLSConfig: config.TLSConfig}}, config.Fallbacks...) {
			how := "unverified"
			if way.TLSConfig == nil {
				how = "plain"
			} else if !way.TLSConfig.InsecureSkipVerify && way.TLSConfig.ServerName == way.Host {
				how = "verified"
			}
			got += fmt.Sprintf("%s %s;", way.Host, how)
		}
		require.Equal(t, want, got, url)
	}
}
