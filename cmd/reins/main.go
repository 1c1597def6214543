// Reins runs background AI agents and keeps people in charge of them. This is its one program: the server and the CLI.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/reins-dev/reins/services/runtime/sandbox/local"
)

func main() {
	local.Main()

	// A command's context ends at the first signal. The second ends the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(report(os.Stderr, rootCommand().ExecuteContext(ctx)))
}
