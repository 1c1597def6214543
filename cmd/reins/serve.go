package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/telemetry"
)

func serveCommand() *cobra.Command {
	var config server.Config
	var logFormat, logLevel string
	command := &cobra.Command{
		Use:   "serve [ROLE…]",
		Short: "Run the server, or some of its roles",
		Long: `Run the server. The roles are runtime, supervise, audit and gateway; with none named, one process plays all.

A first start writes the admin's token to admin.token in the data folder, unless REINS_ADMIN_TOKEN supplies one.
Every flag has a variable: --tls-cert is REINS_TLS_CERT. Roles in separate processes prove themselves to the
runtime with REINS_SUPERVISE_SECRET and REINS_AUDIT_SECRET. The standard OTEL_* variables turn telemetry on.`,
		Example: `  reins serve
  reins serve --postgres postgres://reins@db/reins --redis redis://cache
  reins serve gateway --runtime-addr runtime:7421 --supervise-addr supervise:7421 --audit-addr audit:7421`,
		ValidArgs: server.Roles(),
		RunE: func(command *cobra.Command, roles []string) (err error) {
			config.Roles = roles
			if err := config.ReadEnvironment(command.LocalNonPersistentFlags()); err != nil {
				return err
			}
			if config.Log, err = serverLog(command.ErrOrStderr(), logFormat, logLevel); err != nil {
				return err
			}
			return serve(command.Context(), config, command.OutOrStdout())
		},
	}
	config.Flags(command.Flags())
	command.Flags().StringVar(&logFormat, "log-format", "text", "`FORMAT` of the log: text or json")
	command.Flags().StringVar(&logLevel, "log-level", "info", "least `LEVEL` to log: debug, info, warn or error")
	return command
}

func serve(ctx context.Context, config server.Config, out io.Writer) error {
	go tendHeap(ctx)
	exporters, err := telemetry.Start(ctx, strings.Join(append([]string{"reins"}, config.Roles...), "-"), config.Log)
	if err != nil {
		return err
	}
	defer func() {
		if err := exporters.Close(); err != nil {
			config.Log.Warn("some telemetry was not sent", "error", err)
		}
	}()
	config.Instrument = exporters.On()
	running, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	if err := offerLink(ctx, running, out); err != nil {
		config.Log.Warn("there is no link to the web inbox", "error", err)
	}
	select {
	case <-ctx.Done():
		config.Log.Info("Reins is stopping")
	case err = <-running.Failed():
	}
	return errors.Join(err, running.Close())
}

func serverLog(to io.Writer, format, levelName string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, fmt.Errorf("--log-level: %q is not debug, info, warn or error", levelName)
	}
	options := &slog.HandlerOptions{Level: level}
	switch format {
	case "text":
		return slog.New(telemetry.WithTraceIDs(slog.NewTextHandler(to, options))), nil
	case "json":
		return slog.New(telemetry.WithTraceIDs(slog.NewJSONHandler(to, options))), nil
	}
	return nil, fmt.Errorf("--log-format: %q is neither text nor json", format)
}
