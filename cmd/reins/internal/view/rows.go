package view

import (
	"math"
	"strings"
)

// Rows returns what write prints, coloured and wrapped for a screen that scrolls it by itself.
func Rows(columns int, write func(*Printer)) []string {
	var text strings.Builder
	write(&Printer{out: &text, color: true, size: func() (int, int) { return columns, math.MaxInt }})
	if text.Len() == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}

// Paint styles text that is already safe.
func Paint(style Style, safe string) string { return (&Printer{color: true}).paint(style, safe) }
