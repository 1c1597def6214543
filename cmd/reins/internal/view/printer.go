// Package view is how the CLI shows things. All text passes through safetext on its way out.
package view

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"golang.org/x/term"
	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/safetext"
)

// Style is an SGR parameter.
type Style string

// The styles of a line.
const (
	Plain Style = ""
	Bold  Style = "1"
	Dim   Style = "2"
	Bad   Style = "31"
	Good  Style = "32"
	Alert Style = "1;33"
	Voice Style = "36"
)

// Printer writes to a terminal, where it wraps and colours, or to anything else, where it does neither.
type Printer struct {
	out   io.Writer
	size  func() (columns, rows int)
	color bool
	rows  int
	err   error
}

// New returns a printer. NO_COLOR turns its colours off.
func New(out io.Writer) *Printer {
	p := &Printer{out: out, size: func() (int, int) { return math.MaxInt, math.MaxInt }}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		p.size = func() (int, int) {
			if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 && rows > 0 {
				return columns, rows
			}
			return 80, 24
		}
	}
	return p
}

// Err is the first failure to write.
func (p *Printer) Err() error { return p.err }

func (p *Printer) write(text string) {
	p.rows += strings.Count(text, "\n")
	if p.err == nil {
		_, p.err = io.WriteString(p.out, text)
	}
}

// together makes few writes of what is printed until the function that it returns is called, and asks once for the
// terminal's size.
func (p *Printer) together() (flush func()) {
	out, size := p.out, p.size
	if _, already := out.(*bufio.Writer); already {
		return func() {}
	}
	columns, rows := size()
	buffer := bufio.NewWriter(out)
	p.out, p.size = buffer, func() (int, int) { return columns, rows }
	return func() { p.out, p.size, p.err = out, size, cmp.Or(p.err, buffer.Flush()) }
}

func (p *Printer) paint(style Style, safe string) string {
	if !p.color || style == Plain || safe == "" {
		return safe
	}
	return "\x1b[" + string(style) + "m" + safe + "\x1b[0m"
}

// hang writes a safe line after a margin, and marks the rows that it wraps onto.
func (p *Printer) hang(style Style, margin, safe string) {
	columns, _ := p.size()
	indent := max(utf8.RuneCountInString(margin), 2)
	for _, row := range safetext.Wrap(safe, max(columns-max(indent, 4), 10)) {
		p.write(p.paint(Dim, margin) + p.paint(style, row) + "\n")
		margin = strings.Repeat(" ", max(indent-2, 2)) + "┆"
	}
}

// Blank writes an empty line.
func (p *Printer) Blank() { p.write("\n") }

// Line writes one line, whose arguments may be hostile.
func (p *Printer) Line(style Style, format string, args ...any) {
	p.hang(style, "", safetext.Line(fmt.Sprintf(format, args...)))
}

// Say writes a line of the CLI's own. It is never wrapped, so that it can be copied.
func (p *Printer) Say(style Style, format string, args ...any) {
	p.write(p.paint(style, safetext.Line(fmt.Sprintf(format, args...))) + "\n")
}

// Prompt writes the start of a line that the user will finish.
func (p *Printer) Prompt(text string) { p.write(p.paint(Bold, safetext.Line(text)) + " ") }

// Quote writes all of a text behind a margin.
func (p *Printer) Quote(style Style, text string) {
	defer p.together()()
	for _, line := range safetext.Lines(text) {
		p.hang(style, "  │ ", line)
	}
}

// Field writes a labelled value, unless it is empty.
func (p *Printer) Field(label, value string) {
	const labelWidth = 11
	switch {
	case value == "":
	case strings.Contains(value, "\n") || len(label) > 2*labelWidth:
		p.hang(Dim, "  ", safetext.Line(label))
		p.Quote(Plain, value)
	default:
		p.hang(Plain, fmt.Sprintf("  %-*s ", labelWidth, safetext.Line(label)), safetext.Line(value))
	}
}

// Table writes rows in columns, under a header whose names are separated by commas.
func (p *Printer) Table(header string, rows [][]string) {
	defer p.together()()
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ReplaceAll(header, ",", "\t"))
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = safetext.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
	style := Dim
	for line := range strings.Lines(text.String()) {
		p.hang(style, "", strings.TrimRight(line, " \n"))
		style = Plain
	}
}

// JSON writes a message on one line, as REST would send it.
func (p *Printer) JSON(message proto.Message) error {
	text, err := restjson.Marshal(message)
	if err != nil {
		return err
	}
	p.write(safetext.JSON(strings.TrimSpace(string(text))) + "\n")
	return p.err
}
