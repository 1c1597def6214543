package main

import (
	"fmt"
	"io"
	"os"

	"github.com/reins-dev/reins/internal/usertext"
)

// openFile opens a file, or standard input for "-".
func openFile(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(path)
}

// readText reads what openFile opens, and refuses more than most bytes.
func readText(path string, most int) (string, error) {
	file, err := openFile(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(usertext.Reader(file), int64(most)+1))
	if len(text) > most {
		if path == "-" {
			path = "standard input"
		}
		return "", fmt.Errorf("%s is over the limit of %d bytes", path, most)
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
