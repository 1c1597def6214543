package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reins-dev/reins/bench/cycle"
)

func (s standing) ours() bool { return strings.HasPrefix(s.name, "reins") }

func (s standing) onPostgres() bool {
	return slices.Contains([]string{"reins-postgres", "reins-cluster", "dbos"}, s.name)
}

func (s standing) figures() []float64 {
	one, many := cycle.Median(s.one), cycle.Median(s.many)
	return []float64{many.Rate, one.Rate, one.P50.Seconds() * 1000, float64(s.memory) / (1 << 20)}
}

// report prints the medians. Beside each of Reins's is its ratio to the best peer's: for a shape on PostgreSQL,
// the best on PostgreSQL.
func report(standings []standing) {
	formats := []string{"%.0f", "%.0f", "%.2f", "%.0f"}
	best := []func([]float64) float64{slices.Max[[]float64], slices.Max[[]float64], slices.Min[[]float64], slices.Min[[]float64]}
	fmt.Printf("| System | Cycles/s, 64 clients | Cycles/s, 1 client | Approval to completion, p50 ms | MiB with %d parked |\n|---|---|---|---|---|\n", parked)
	for _, s := range standings {
		fmt.Print("| ", s.name, " |")
		for column, figure := range s.figures() {
			fmt.Printf(" "+formats[column], figure)
			var rivals []float64
			for _, peer := range standings {
				if !peer.ours() && (peer.onPostgres() || !s.onPostgres()) {
					rivals = append(rivals, peer.figures()[column])
				}
			}
			if s.ours() && len(rivals) > 0 {
				fmt.Printf(" (%.2f×)", figure/best[column](rivals))
			}
			fmt.Print(" |")
		}
		fmt.Println()
	}
}

// draw returns a bar chart of the rates with 64 clients.
func draw(standings []standing) []byte {
	const left, span, step = 130, 440, 28
	var fastest float64
	for _, s := range standings {
		fastest = max(fastest, s.figures()[0])
	}
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="640" height="%d" font-family="sans-serif" font-size="14">
<rect width="100%%" height="100%%" fill="white"/>
<text x="%d" y="22" font-weight="bold">Approval cycles a second, 64 clients</text>
`, 46+step*len(standings), left)
	for i, s := range standings {
		colour, rate, y := "#9aa3ad", s.figures()[0], 36+step*i
		if s.ours() {
			colour = "#2563eb"
		}
		width := int(span * rate / fastest)
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%d" height="20" fill="%s"/><text x="%d" y="%[2]d">%.0[9]f</text>`+"\n",
			left-8, y+15, s.name, left, y, width, colour, left+width+6, rate)
	}
	return append(svg, "</svg>\n"...)
}
