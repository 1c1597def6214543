// Command wide times each feature through each interface, on a small input and a large one, and prints a Markdown table.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"

	"github.com/reins-dev/reins/bench/reins"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

// scene is a server that holds so many of one thing, and what is timed on it.
type scene struct {
	name, unit   string
	small, large int
	play         func(*stage)
}

func scenes() []scene {
	return []scene{
		{"steps", "steps in a turn", 10, 5000, steps},
		{"calls", "calls in one reply", 10, 1000, calls},
		{"input", "bytes of input", 1000, 1_000_000, input},
		{"held", "held turns", 10, 10_000, held},
		{"inbox", "pending requests", 10, 20_000, inbox},
		{"agents", "agents and tokens", 10, 1000, agents},
		{"tenants", "tenants", 1, 100, tenants},
		{"files", "files under watch", 100, 100_000, files},
		{"memory", "facts", 10, 5000, memory},
		{"offline", "rules or steps", 10, 5000, offline},
		{"codex", "Codex", 1, 0, codex},
	}
}

type settings struct {
	program     string
	shared, cpu bool
}

func main() {
	var s settings
	only := flag.String("only", "", "run the scenes whose names match this expression")
	flag.BoolVar(&s.shared, "postgres", false, "use PostgreSQL and Redis")
	flag.BoolVar(&s.cpu, "cpu", false, "give the CPU time of the clients and the server, which a busy machine disturbs less")
	flag.StringVar(&s.program, "program", "", "the absolute path of a reins to time, in place of a new build")
	flag.Parse()
	if err := run(s, *only); err != nil {
		log.Fatal(err)
	}
}

func run(s settings, only string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	yard, err := servers.NewYard()
	if err != nil {
		return err
	}
	defer yard.Close()
	if s.program == "" {
		if s.program, err = deployment.Build(yard.Dir); err != nil {
			return err
		}
	}
	printHeader(os.Stdout)
	played := false
	for _, scene := range scenes() {
		if !wanted.MatchString(scene.name) {
			continue
		}
		var times table
		for _, size := range []int{scene.small, scene.large} {
			if size > 0 {
				err = errors.Join(err, perform(s, scene, size, &times))
			}
		}
		times.print(os.Stdout, scene)
		played = true
	}
	if !played {
		return fmt.Errorf("-only: no scene's name matches %q", only)
	}
	return err
}

// perform plays a scene on a server of its own.
func perform(s settings, scene scene, size int, times *table) error {
	yard, err := servers.NewYard()
	if err != nil {
		return err
	}
	defer yard.Close()
	ctx, end := context.WithCancel(context.Background())
	defer end()
	st := &stage{settings: s, ctx: ctx, size: size, yard: yard, times: times}
	defer st.clear()
	options := deployment.Options{Program: s.program, Shared: s.shared, Env: []string{"OPENAI_API_KEY=" + modelKey}}
	if st.Server, err = reins.Deploy(ctx, yard, options); err == nil {
		defer st.Close()
		scene.play(st)
	}
	if err := cmp.Or(err, st.err); err != nil {
		return fmt.Errorf("%s, with %d %s: %w", scene.name, size, scene.unit, err)
	}
	return nil
}
