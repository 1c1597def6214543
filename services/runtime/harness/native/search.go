package native

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"time"

	"github.com/reins-dev/reins/services/runtime/harness"
)

const (
	mostMatches = 200
	// matchRoom is how many bytes of a long line are shown, from a little before the match.
	matchRoom  = 300
	searchTime = 30 * time.Second
)

type search struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
	Glob    string `json:"glob"`
}

func (s search) describe(_ context.Context, _ workspace, call *harness.Call) {
	call.Prompt, call.ReadOnly = "Search the workspace", true
	if _, err := s.compile(); err != nil {
		call.Invalid = err.Error()
	}
}

func (s search) compile() (*regexp.Regexp, error) {
	if _, err := path.Match(s.Glob, ""); err != nil || path.Dir(s.Glob) != "." {
		return nil, errors.New("input.glob: must be a pattern for a file's name alone, such as *.go")
	}
	pattern, err := regexp.Compile(s.Pattern)
	if err != nil {
		return nil, fmt.Errorf("input.pattern: %w", err)
	}
	return pattern, nil
}

// searching is one search under way, and its result.
type searching struct {
	in      workspace
	pattern *regexp.Regexp
	glob    string

	Matches []string `json:"matches"`
	// Unread counts the files and folders that could not be read, and Denied the files that the policy withholds.
	Unread  int    `json:"unread,omitzero"`
	Denied  int    `json:"denied,omitzero"`
	Stopped string `json:"stopped,omitempty"`
}

func (s search) run(ctx context.Context, w workspace, _ harness.Step) (any, error) {
	pattern, err := s.compile()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithTimeout(ctx, searchTime)
	defer stop()
	found, start := &searching{in: w, pattern: pattern, glob: s.Glob}, path.Clean(s.Path)
	if err = found.inFolder(ctx, start); err != nil {
		if asFile := found.inFile(ctx, start); asFile == nil || errors.Is(asFile, errDenied) {
			err = asFile
		}
	}
	if ctx.Err() != nil {
		found.Stopped = fmt.Sprintf("after %s; narrow the path", searchTime)
	}
	return found, err
}

// inFolder follows no links, so it ends and sees no file twice.
func (s *searching) inFolder(ctx context.Context, folder string) error {
	files, err := s.in.list(ctx, folder)
	for _, file := range files {
		if s.Stopped != "" || ctx.Err() != nil {
			break
		}
		var failure error
		switch wanted, _ := path.Match(s.glob, file.Name); {
		case file.Mode.IsDir() && file.Name != ".git" && file.Name != "node_modules":
			failure = s.inFolder(ctx, path.Join(folder, file.Name))
		case file.Mode.IsRegular() && (wanted || s.glob == ""):
			failure = s.inFile(ctx, path.Join(folder, file.Name))
		}
		if errors.Is(failure, errDenied) {
			s.Denied++
		} else if failure != nil {
			s.Unread++
		}
	}
	return err
}

func (s *searching) inFile(ctx context.Context, name string) error {
	content, err := s.in.read(ctx, readFile{Path: name})
	if err != nil || bytes.IndexByte(content, 0) >= 0 {
		return err
	}
	number := 0
	for line := range bytes.Lines(content) {
		number++
		line = bytes.TrimRight(line, "\r\n")
		match := s.pattern.FindIndex(line)
		if match == nil {
			continue
		}
		if len(s.Matches) == mostMatches {
			s.Stopped = fmt.Sprintf("at %d matches; narrow the pattern or the path", mostMatches)
			break
		}
		if len(line) > matchRoom {
			from := max(0, match[0]-matchRoom/3)
			line = fmt.Appendf(nil, "%s [part of a line of %d bytes]", line[from:min(from+matchRoom, len(line))], len(line))
		}
		s.Matches = append(s.Matches, fmt.Sprintf("%s:%d:%s", name, number, line))
	}
	return nil
}
