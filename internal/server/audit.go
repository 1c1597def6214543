package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/services/audit"
)

// openAudit completes the audit service's config and opens it.
func (c *Config) openAudit(ctx context.Context, config audit.Config) (service, error) {
	config.Keys, config.Collector = c.AuditKey, audit.Collector{URL: c.AuditOTLP, Headers: c.AuditOTLPHeaders}
	if c.plays(Runtime) {
		config.Dir = datadir.Dir(c.Data)
	}
	if c.AuditKeyFile != "" {
		keys, err := usertext.ReadFile(c.AuditKeyFile)
		if err != nil {
			return nil, fmt.Errorf("--audit-key-file: %w", err)
		}
		if config.Keys = strings.TrimSpace(string(keys)); config.Keys == "" {
			return nil, errors.New("--audit-key-file: the file is empty; fill it with `reins audit keygen`")
		}
	}
	return audit.Open(ctx, config)
}
