package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/fold/replay"
)

const mostReplayBytes = 512 << 20

func foldCommand() *cobra.Command {
	return group("fold", "Measure context folding", foldReplayCommand())
}

func foldReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Price a recorded conversation under a fold policy, offline",
		Long: `Run a pi session or OpenAI chat messages through the fold engine, and price the
requests that it would have sent. FILE may be - for standard input.

Cost is in plain input tokens: 0.1 for a cached token and 1.25 for any other.
Misses is the share of the paths and identifiers that calls reused which were
then only in folded text. A replay does not measure whether a task succeeds.`,
		Example: `  reins fold replay session.jsonl --policy default --json
  reins fold replay session.jsonl --policy all --svg context.svg`,
		Args: asUsed,
	}
	var options replay.Options
	flags := cmd.Flags()
	names := flags.StringSlice("policy", []string{"default"}, "default, ladder, mask, none, several of them, or all")
	flags.IntVar(&options.Window, "window", 200_000, "the model's context window, in tokens")
	flags.BoolVar(&options.BoundThinking, "bound-thinking", false, "treat thinking as signed over everything before it")
	chart := flags.String("svg", "", "also draw each call's size in this `file`")
	asJSON := flags.Bool("json", false, "print JSON, one line for each policy")
	completeFlag(cmd, "policy", "default", "ladder", "mask", "none", "all")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		policies, err := foldPolicies(*names)
		if err != nil {
			return misused(cmd, "--policy: %v", err)
		}
		if options.Window < 1 || options.Window > math.MaxInt32 {
			return misused(cmd, "--window must be from 1 to %d", math.MaxInt32)
		}
		results, err := replayFile(args[0], policies, options)
		if err != nil {
			return err
		}
		if *chart != "" {
			if err := writeChart(*chart, args[0], results); err != nil {
				return err
			}
		}
		return printReplay(cmd, results, *asJSON)
	}
	return cmd
}

func foldPolicies(names []string) ([]fold.Policy, error) {
	if slices.Equal(names, []string{"all"}) {
		return fold.Policies(), nil
	}
	if len(names) == 0 {
		return nil, errors.New("name at least one")
	}
	var policies []fold.Policy
	for _, name := range names {
		policy, err := fold.Named(name)
		if err != nil {
			return nil, err
		}
		policies = append(policies, policy)
	}
	return policies, nil
}

func replayFile(path string, policies []fold.Policy, options replay.Options) ([]replay.Result, error) {
	text, err := readText(path, mostReplayBytes)
	if err != nil {
		return nil, err
	}
	conversations, err := replay.Read(text)
	results := make([]replay.Result, len(policies))
	for i := 0; i < len(policies) && err == nil; i++ {
		results[i], err = replay.Run(conversations, policies[i], options)
		results[i].Cost = math.Round(results[i].Cost*100) / 100
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return results, nil
}

func writeChart(path, input string, results []replay.Result) error {
	existing, _ := os.Stat(path)
	if read, _ := os.Stat(input); os.SameFile(existing, read) {
		return fmt.Errorf("--svg: %s is the conversation itself; name another file", path)
	}
	return os.WriteFile(path, []byte(replay.Chart(results)), 0o644)
}

func printReplay(cmd *cobra.Command, results []replay.Result, asJSON bool) error {
	out := view.New(cmd.OutOrStdout())
	var rows [][]string
	for _, r := range results {
		if asJSON {
			out.Say(view.Plain, "%s", string(exactjson.Encode(r)))
		}
		rows = append(rows, []string{
			r.Policy, strconv.Itoa(r.Calls), strconv.Itoa(r.Tokens), fmt.Sprintf("%.0f", r.Cost), strconv.Itoa(r.Peak),
			fmt.Sprintf("%.2f%% (%d of %d)", 100*r.Misses, r.Missed, r.Reused), strconv.Itoa(r.Layers),
		})
	}
	if !asJSON {
		out.Table("POLICY,CALLS,TOKENS,COST,PEAK,MISSES,FOLDS", rows)
	}
	return out.Err()
}
