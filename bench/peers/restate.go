package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

// One partition is Restate's fastest setting on two cores.
const restateConfig = `disable-telemetry = true
listen-mode = "tcp"
bind-ip = "127.0.0.1"
advertised-host = "127.0.0.1"
default-num-partitions = 1
log-filter = "warn"
base-dir = %q
bind-address = %q
[ingress]
bind-address = %q
[admin]
bind-address = %q
`

// restateSystem is a Restate server, with the workflow's service in the client's process.
type restateSystem struct {
	ingress cycle.JSONClient
	// parks holds, for each run, the channel on which its client hears the id of its awakeable.
	parks sync.Map
}

func startRestate(ctx context.Context, yard *servers.Yard) (cycle.System, error) {
	programs, _ := filepath.Glob("node_modules/@restatedev/restate-server-*/bin/restate-server")
	if len(programs) == 0 {
		return nil, fmt.Errorf("restate-server is not installed; run: make bench-peers")
	}
	program, err := filepath.Abs(programs[0])
	var fabric, ingress, admin, service string
	for _, addr := range []*string{&fabric, &ingress, &admin, &service} {
		if err == nil {
			*addr, err = yard.Addr()
		}
	}
	config := filepath.Join(yard.Dir, "restate.toml")
	if err := cmp.Or(err, os.WriteFile(config, fmt.Appendf(nil, restateConfig, filepath.Join(yard.Dir, "restate"), fabric, ingress, admin), 0o600)); err != nil {
		return nil, err
	}
	if err := yard.Add(servers.Program{Name: "restate", Path: program, Args: []string{"--config-file", config}, Dir: yard.Dir}).Start(); err != nil {
		return nil, err
	}

	r := &restateSystem{ingress: cycle.NewJSONClient("http://"+ingress, "")}
	// Without the timeout, parked runs keep their connections and parking stalls at 1,000.
	workflow := restate.NewWorkflow("Agent", restate.WithInactivityTimeout(time.Second)).Handler("run", restate.NewWorkflowHandler(r.workflow))
	go func() {
		_ = server.NewRestate().WithLogger(slog.DiscardHandler, true).Bind(workflow).Start(ctx, service)
	}() // A failure shows below.

	registry := cycle.NewJSONClient("http://"+admin, "")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if err = registry.Call(ctx, http.MethodPost, "/deployments", `{"uri":"http://`+service+`"}`, nil); err == nil {
			err = r.ingress.Call(ctx, http.MethodGet, "/restate/health", "", nil)
		}
		if err == nil || time.Now().After(deadline) {
			return r, err
		}
	}
}

func (r *restateSystem) workflow(ctx restate.WorkflowContext, prompt string) (string, error) {
	if _, err := restate.Run(ctx, func(restate.RunContext) (string, error) { return callTool(prompt) }); err != nil {
		return "", err
	}
	decision, id := restate.Awakeable[bool](ctx), restate.Key(ctx)
	awakeable := decision.Id()
	if err := restate.RunVoid(ctx, func(restate.RunContext) error {
		if client, waiting := r.parks.LoadAndDelete(id); waiting {
			client.(chan string) <- awakeable
		}
		return nil
	}); err != nil {
		return "", err
	}
	approved, err := decision.Result()
	if err != nil {
		return "", err
	}
	result, err := restate.Run(ctx, func(restate.RunContext) (string, error) { return runTool(approved) })
	if err != nil {
		return "", err
	}
	text, err := restate.Run(ctx, func(restate.RunContext) (string, error) { return conclude(result) })
	if err != nil {
		return "", err
	}
	return text, nil
}

func (r *restateSystem) Park(ctx context.Context, id string) (func(context.Context) error, error) {
	parked := make(chan string, 1)
	r.parks.Store(id, parked)
	prompt, _ := json.Marshal(cycle.Prompt)
	if err := r.ingress.Call(ctx, http.MethodPost, "/Agent/"+id+"/run/send", string(prompt), nil); err != nil {
		return nil, err
	}
	awakeable := <-parked
	return func(ctx context.Context) error {
		if err := r.ingress.Call(ctx, http.MethodPost, "/restate/awakeables/"+awakeable+"/resolve", "true", nil); err != nil {
			return err
		}
		var text string
		err := r.ingress.Call(ctx, http.MethodGet, "/restate/workflow/Agent/"+id+"/attach", "", &text)
		return cmp.Or(err, expect(text, cycle.LastWords))
	}, nil
}

func (*restateSystem) Settle(context.Context) error { return nil }
