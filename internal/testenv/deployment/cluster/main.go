// Cluster runs PostgreSQL, Redis and two processes of each role on loopback, until it is interrupted.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	yard, err := servers.NewYard()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, yard.Close()) }()
	program, err := deployment.Build(yard.Dir)
	if err != nil {
		return err
	}
	cluster, err := deployment.New(yard, deployment.Options{Program: program, Replicas: 2, Env: passedOn()})
	if err != nil {
		return err
	}
	if err := cluster.Start(); err != nil {
		return err
	}
	for _, node := range cluster.Nodes {
		fmt.Printf("%-12s pid %-8d gRPC %s  http://%s\n", node.Name, node.PID(), node.GRPC, node.HTTP)
	}
	fmt.Printf(`%-12s %s
%-12s %s

In another terminal:

  export PATH=%s:$PATH REINS_ADDR=%s REINS_TOKEN=%s
  reins inbox pending

The logs are %[5]s/*.log. Ctrl-C stops everything and deletes its data.
`, "postgres", cluster.Database, "redis", cluster.Redis.URL(), yard.Dir, cluster.GRPC, cluster.AdminToken)
	<-ctx.Done()
	return cluster.Stop()
}

// passedOn picks the telemetry settings and the models' keys from our environment.
func passedOn() (env []string) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "OTEL_") || strings.HasSuffix(name, "_API_KEY") {
			env = append(env, setting)
		}
	}
	return env
}
