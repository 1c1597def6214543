package main

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText reads a file, or standard input for "-", and refuses more than most bytes.
func readText(path string, most int) (string, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return "", err
		}
		defer file.Close()
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), int64(most)+1))
	if len(text) > most {
		return "", fmt.Errorf("%s is over the limit of %d bytes", file.Name(), most)
	}
	return string(text), err
}

// textArg returns an argument, or standard input if it is "-".
func textArg(arg string, most int) (string, error) {
	if arg == "-" {
		return readText(arg, most)
	}
	return arg, nil
}
