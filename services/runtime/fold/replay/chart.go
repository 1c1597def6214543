package replay

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Chart draws the size of each request under each policy, as an SVG image.
func Chart(results []Result) string {
	const width, height, left, right, top, bottom = 880, 460, 64, 856, 84, 408
	calls, peak := 2, 1
	for _, result := range results {
		calls, peak = max(calls, result.Calls), max(peak, result.Peak)
	}
	tokenStep := tick(peak)
	ceiling := (peak + tokenStep - 1) / tokenStep * tokenStep
	x := func(call int) float64 { return left + float64(right-left)*float64(call)/float64(calls) }
	y := func(tokens int) float64 { return bottom - float64(bottom-top)*float64(tokens)/float64(ceiling) }

	var svg strings.Builder
	write := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	text := func(x, y float64, anchor, content string) {
		write(`<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`, x, y, anchor, html.EscapeString(content))
	}
	const title = "Input tokens of each model call"
	write(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="sans-serif" font-size="13" fill="#333">`, width, height)
	write(`<title>%s</title><rect width="%d" height="%d" fill="#fff"/>`, title, width, height)
	write(`<text x="%d" y="28" font-size="17" font-weight="bold">%s</text>`, left, title)
	for tokens := 0; tokens <= ceiling; tokens += tokenStep {
		write(`<path d="M%d %.1fH%d" stroke="#ddd"/>`, left, y(tokens), right)
		text(left-8, y(tokens)+4, "end", short(float64(tokens)))
	}
	for call := 0; call <= calls; call += tick(calls) {
		text(x(call), bottom+20, "middle", strconv.Itoa(call))
	}
	text((left+right)/2, bottom+42, "middle", "Model call")
	colours := []string{"#0072b2", "#d55e00", "#009e73", "#777777"} // Told apart with any colour vision.
	// The first result is drawn last, so that it is on top.
	for i, result := range slices.Backward(results) {
		var points strings.Builder
		for call, size := range result.Sizes {
			fmt.Fprintf(&points, "%.1f,%.1f ", x(call+1), y(size))
		}
		colour, legend := colours[i%len(colours)], float64(left+i*(right-left)/max(len(results), len(colours)))
		write(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2" stroke-linejoin="round"/>`, points.String(), colour)
		write(`<rect x="%.1f" y="52" width="20" height="4" fill="%s"/>`, legend, colour)
		text(legend+26, 58, "start", fmt.Sprintf("%s: cost %s", result.Policy, short(result.Cost)))
	}
	write(`</svg>`)
	return svg.String()
}

// tick returns a round step that divides most into at most eight parts.
func tick(most int) int {
	for unit := 1; ; unit *= 10 {
		for _, factor := range []int{1, 2, 5} {
			if unit*factor*8 >= most {
				return unit * factor
			}
		}
	}
}

func short(n float64) string {
	switch {
	case n >= 1e6:
		return fmt.Sprintf("%gM", math.Round(n/1e4)/100)
	case n >= 1e3:
		return fmt.Sprintf("%gk", math.Round(n/1e2)/10)
	}
	return fmt.Sprintf("%.0f", n)
}
