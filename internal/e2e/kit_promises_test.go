package e2e

import (
	"context"
	"errors"
	"slices"

	"github.com/stretchr/testify/assert"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/promise"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

// checkPromises judges the default tenant's inbox, feed and audit log as a scenario has left them, unless it has
// left them unreadable: by stopping a process, or by replacing the admin's token.
func (r *reins) checkPromises() {
	if r.t.Failed() || r.t.Skipped() || slices.ContainsFunc(r.Nodes, func(node *deployment.Node) bool { return !node.Running() }) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	logs, err := promise.Collect(ctx, r.Client)
	if !errors.Is(err, client.Unauthorized) && assert.NoError(r.t, err) {
		assert.NoError(r.t, promise.Check(&promise.History{Tenants: []*promise.Tenant{{Name: auth.DefaultTenant, Logs: logs}}}))
	}
}
