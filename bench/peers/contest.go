package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/bench/reins"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

const (
	warmUp = time.Second
	// settleFor lets a system put its parked runs to rest before its memory is read.
	settleFor = 3 * time.Second
)

// contest is one measurement of one system, with the arguments that enter gives.
func contest(args []string) error {
	count, _ := strconv.Atoi(args[0])
	milliseconds, _ := strconv.Atoi(args[1])
	ctx := context.Background()
	if milliseconds > 0 {
		// This heap is so small that collecting it would take a tenth of the cores from any system.
		debug.SetGCPercent(800)
	}
	yard, err := servers.NewYard()
	if err != nil {
		return err
	}
	defer yard.Close()
	system, verify, err := open(ctx, yard, args[2], args[3])
	if err != nil {
		return err
	}
	var result cycle.Result
	if milliseconds == 0 {
		err = cycle.ParkMany(ctx, system, count)
		time.Sleep(settleFor)
	} else if _, err = cycle.Measure(ctx, system, count, cycle.For(warmUp)); err == nil {
		result, err = cycle.Measure(ctx, system, count, cycle.For(time.Duration(milliseconds)*time.Millisecond))
	}
	if err == nil && verify != nil {
		err = verify(ctx)
	}
	if err != nil {
		return err
	}
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// open starts a system. verify, if there is one, checks what its clients could not see.
func open(ctx context.Context, yard *servers.Yard, name, program string) (system cycle.System, verify func(context.Context) error, err error) {
	options := deployment.Options{Program: program}
	switch name {
	case "restate":
		system, err = startRestate(ctx, yard)
		return system, nil, err
	case "dbos":
		system, err = startDBOS(ctx, yard)
		return system, nil, err
	case "reins", "reins-rest":
	case "reins-postgres":
		options.Shared = true
	case "reins-cluster":
		options.Replicas = 2
	default:
		return nil, nil, fmt.Errorf("there is no system %q", name)
	}
	server, err := reins.Deploy(ctx, yard, options)
	if err != nil {
		return nil, nil, err
	}
	if name == "reins-rest" {
		return server.OverREST(), server.Verify, nil
	}
	return server, server.Verify, nil
}

// The three steps that every peer's workflow takes: the model calls a tool, the tool runs, the model concludes.

func callTool(prompt string) (string, error) { return "read_file", expect(prompt, cycle.Prompt) }

func runTool(approved bool) (string, error) { return cycle.ToolResult, expect(approved, true) }

func conclude(result string) (string, error) {
	return cycle.LastWords, expect(result, cycle.ToolResult)
}

func expect[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}
