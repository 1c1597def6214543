package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// way is an interface, and a column of the table.
type way int

const (
	overGRPC way = iota
	overREST
	overCLI
	onPage
	overMCP
	ways
)

func (w way) String() string { return [ways]string{"gRPC", "REST", "CLI", "Page", "MCP"}[w] }

type row struct {
	feature string
	cells   [ways][]string
}

// table holds one scene's times: in each cell the small input's, and then the large one's.
type table []*row

func (t *table) add(feature string, by way, took time.Duration) {
	i := slices.IndexFunc(*t, func(r *row) bool { return r.feature == feature })
	if i < 0 {
		i, *t = len(*t), append(*t, &row{feature: feature})
	}
	decimals := 0
	if took.Abs() < 10*time.Millisecond {
		decimals = 1
	}
	cell := &(*t)[i].cells[by]
	*cell = append(*cell, fmt.Sprintf("%.*f", decimals, took.Seconds()*1000))
}

func printHeader(out io.Writer) {
	fmt.Fprint(out, "| Milliseconds, small → large |")
	for by := range ways {
		fmt.Fprintf(out, " %s |", by)
	}
	fmt.Fprintf(out, "\n|%s\n", strings.Repeat("---|", int(ways)+1))
}

func (t table) print(out io.Writer, of scene) {
	title := of.name
	if of.large > 0 {
		title = fmt.Sprintf("%s: %s → %s %s", of.name, grouped(of.small), grouped(of.large), of.unit)
	}
	fmt.Fprintf(out, "| **%s** |%s\n", title, strings.Repeat(" |", int(ways)))
	for _, r := range t {
		fmt.Fprintf(out, "| %s |", r.feature)
		for _, cell := range r.cells {
			fmt.Fprint(out, strings.TrimRight(" "+strings.Join(cell, " → "), " "), " |")
		}
		fmt.Fprintln(out)
	}
}

func grouped(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
