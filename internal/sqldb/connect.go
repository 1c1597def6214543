package sqldb

import (
	"context"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// verifyByDefault makes sslmode=verify-full the default for other machines. The driver's own, "prefer", believes any
// certificate and falls back to no encryption. It reports whether it changed anything.
func verifyByDefault(config *pgconn.Config, url string) (changed bool) {
	if strings.Contains(url, "sslmode") || os.Getenv("PGSSLMODE") != "" {
		return false
	}
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	var kept []*pgconn.FallbackConfig
	for _, way := range slices.Insert(config.Fallbacks, 0, first) {
		network, _ := pgconn.NetworkAddress(way.Host, way.Port)
		switch {
		case network == "unix" || way.Host == "localhost" || net.ParseIP(way.Host).IsLoopback():
		case way.TLSConfig == nil:
			continue
		default:
			way.TLSConfig.InsecureSkipVerify, way.TLSConfig.ServerName, changed = false, way.Host, true
		}
		kept = append(kept, way)
	}
	if changed {
		config.Host, config.Port, config.TLSConfig, config.Fallbacks = kept[0].Host, kept[0].Port, kept[0].TLSConfig, kept[1:]
	}
	return changed
}

// syncCommits overrules a server, database or role that is set to acknowledge a commit before it is on disk.
// Stricter settings stand.
func syncCommits(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT set_config('synchronous_commit', 'on', FALSE) WHERE current_setting('synchronous_commit') = 'off'`)
	return err
}
