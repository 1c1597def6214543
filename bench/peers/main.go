// Command peers measures the approval cycle on Reins and on its peers, in turn, in one run. Each measurement is
// a new process with new servers, all on loopback, with fsync on and telemetry off.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/bench/usage"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

const (
	langGraph = "langgraph"
	parked    = 5000
)

func main() {
	names := flag.String("systems", "reins,reins-rest,restate,langgraph,reins-postgres,reins-cluster,dbos", "what to measure")
	length := flag.Duration("for", 10*time.Second, "the length of a run")
	repeats := flag.Int("repeats", 3, "how many runs give each median")
	chart := flag.String("chart", "", "write the rates with 64 clients to this SVG file")
	flag.Parse()
	var err error
	if flag.NArg() > 0 {
		err = contest(flag.Args())
	} else {
		err = compare(strings.Split(*names, ","), *length, *repeats, *chart)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// standing is all that was measured of one system.
type standing struct {
	name      string
	one, many []cycle.Result
	memory    int64
}

func compare(names []string, length time.Duration, repeats int, chart string) error {
	yard, err := servers.NewYard()
	if err != nil {
		return err
	}
	defer yard.Close()
	program, err := deployment.Build(yard.Dir)
	if err != nil {
		return err
	}
	standings := make([]standing, len(names))
	// The systems take turns, so that a slow minute of the machine does not fall on one of them.
	for round := range repeats {
		for i, name := range names {
			s := &standings[i]
			s.name = name
			for clients, results := range map[int]*[]cycle.Result{1: &s.one, 64: &s.many} {
				result, _, err := enter(name, program, clients, length)
				if err != nil {
					return fmt.Errorf("%s with %d clients: %w", name, clients, err)
				}
				*results = append(*results, result)
			}
			if round == 0 {
				if _, s.memory, err = enter(name, program, parked, 0); err != nil {
					return fmt.Errorf("%s with %d parked: %w", name, parked, err)
				}
			}
		}
	}
	report(standings)
	if chart == "" {
		return nil
	}
	return os.WriteFile(chart, draw(standings), 0o644)
}

// enter runs one contestant: count clients for a length of time or, if that is 0, count parked runs. It prints
// its result as a line of JSON, and lasts until its input ends.
func enter(name, program string, count int, length time.Duration) (result cycle.Result, memory int64, err error) {
	args := []string{strconv.Itoa(count), strconv.FormatInt(length.Milliseconds(), 10)}
	command := exec.Command(os.Args[0], append(args, name, program)...)
	if name == langGraph {
		command = exec.Command("node", append([]string{"langgraph.js"}, args...)...)
		command.Env = []string{"LANGSMITH_TRACING=false"}
	}
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	if err != nil {
		return result, 0, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return result, 0, err
	}
	if err := command.Start(); err != nil {
		return result, 0, err
	}
	err = json.NewDecoder(bufio.NewReader(output)).Decode(&result)
	// A peer's workflow code runs in the contestant's process. With Reins, that process is only a client.
	for _, pid := range usage.Tree(command.Process.Pid) {
		if pid != command.Process.Pid || !strings.HasPrefix(name, "reins") {
			memory += usage.Memory(pid)
		}
	}
	_ = input.Close()
	if waitErr := command.Wait(); waitErr != nil {
		err = waitErr
	}
	return result, memory, err
}
