package main

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

// dbosSystem is DBOS as a library in the client's process, on a PostgreSQL with its default settings.
type dbosSystem struct{ app dbos.Context }

func startDBOS(ctx context.Context, yard *servers.Yard) (cycle.System, error) {
	postgres, err := yard.Postgres()
	if err != nil {
		return nil, err
	}
	app, err := dbos.NewContext(ctx, dbos.Config{AppName: "bench", DatabaseURL: postgres.URL("postgres"), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	dbos.RegisterWorkflow(app, dbosWorkflow)
	return dbosSystem{app}, dbos.Launch(app)
}

func dbosWorkflow(ctx dbos.Context, prompt string) (string, error) {
	call, err := dbos.RunAsStep(ctx, func(context.Context) (string, error) { return callTool(prompt) })
	if err != nil {
		return "", err
	}
	if err := dbos.SetEvent(ctx, "parked", call); err != nil {
		return "", err
	}
	approved, err := dbos.Recv[bool](ctx, "decision", time.Hour)
	if err != nil {
		return "", err
	}
	result, err := dbos.RunAsStep(ctx, func(context.Context) (string, error) { return runTool(approved) })
	if err != nil {
		return "", err
	}
	return dbos.RunAsStep(ctx, func(context.Context) (string, error) { return conclude(result) })
}

func (d dbosSystem) Park(_ context.Context, id string) (func(context.Context) error, error) {
	run, err := dbos.RunWorkflow(d.app, dbosWorkflow, cycle.Prompt, dbos.WithWorkflowID(id))
	if err != nil {
		return nil, err
	}
	call, err := dbos.GetEvent[string](d.app, id, "parked", time.Minute)
	return func(context.Context) error {
		if err := dbos.Send(d.app, id, true, "decision"); err != nil {
			return err
		}
		text, err := run.GetResult()
		return cmp.Or(err, expect(text, cycle.LastWords))
	}, cmp.Or(err, expect(call, "read_file"))
}

func (dbosSystem) Settle(context.Context) error { return nil }
