// Reins runs background AI agents and keeps people in charge of them. This is its one program: the server and the CLI.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/services/runtime/sandbox/local"
)

func main() {
	local.Main()

	// A command's context ends at the first signal. The second ends the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "reins:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "reins",
		Short:         "Run background AI agents, and stay in charge of them",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand()
	return root
}
