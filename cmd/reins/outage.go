package main

import (
	"context"
	"os"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
)

// tellingOutages is for a command that outlasts the server, whose silence would otherwise look like a slow approver.
func (c *call) tellingOutages(ctx context.Context) context.Context {
	// A feed reports from its own goroutine, which must not share a printer.
	aside := view.New(os.Stderr)
	return client.OnOutage(ctx, func(cause error) {
		if cause != nil {
			aside.Say(view.Alert, "Waiting for the server at %s to come back. Ctrl-C gives up. (%v)", c.server.Addr, cause)
		} else {
			aside.Say(view.Dim, "The server is back.")
		}
	})
}
