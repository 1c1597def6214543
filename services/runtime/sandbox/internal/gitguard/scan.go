package gitguard

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/reins-dev/reins/services/runtime/sandbox/internal/realpath"
)

type kind string

const (
	hook   kind = "hook"
	config kind = "config"
	// pointer is a .git file, a commondir file, or a symbolic link on the way to a protected file.
	pointer kind = "pointer"
	// opaque is a file or folder that could not be examined, and so may hide any of the others.
	opaque kind = "opaque"
)

const (
	largestText = 1 << 20
	largestHook = 256 << 20
)

// file is the state of one protected file.
type file struct {
	Kind kind
	Mode fs.FileMode
	// Content is a config's text, a hook's digest, or where a pointer leads.
	Content string
}

// scan finds what git would read or run in a workspace.
type scan struct {
	workspace string
	files     map[string]file
	// reserved holds the protected files and folders, whether or not they exist.
	reserved []string
	seen     map[[2]string]bool
	began    time.Time
	stamps   stamps
	listed   int
}

func scanWorkspace(top *folder, now time.Time) *scan {
	s := &scan{workspace: top.path, files: map[string]file{}, seen: map[[2]string]bool{}, began: now, stamps: stamps{}}
	s.walk(top)
	// A repository around the workspace may keep its hooks inside it.
	for dir := top.path; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			s.checkout(dir)
			break
		}
	}
	return s
}

func (s *scan) list(dir string) (_ []fs.DirEntry, whole bool) {
	s.listed++
	entries, err := os.ReadDir(dir)
	if err != nil && !isAbsent(err) {
		s.record(dir, file{Kind: opaque})
	}
	return entries, err == nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (s *scan) checkout(tree string) {
	dir := s.follow(filepath.Join(tree, ".git"))
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		dir = s.pointer(dir, tree, "gitdir: ")
	}
	if dir == "" {
		return
	}
	s.repository(dir, tree)
	if home, err := os.UserHomeDir(); err == nil {
		s.config(filepath.Join(home, ".gitconfig"), tree)
		s.config(filepath.Join(home, ".config", "git", "config"), tree)
	}
}

func (s *scan) repository(dir, tree string) {
	s.config(filepath.Join(dir, "config.worktree"), tree)
	for _, dir := range []string{dir, s.pointer(s.follow(filepath.Join(dir, "commondir")), dir, "")} {
		if dir != "" {
			s.config(filepath.Join(dir, "config"), tree)
			s.hooks(filepath.Join(dir, "hooks"))
		}
	}
}

// pointer records a file that names a folder, and returns the folder.
func (s *scan) pointer(path, base, prefix string) string {
	text, ok := s.text(path)
	if !ok {
		return ""
	}
	text, _, _ = strings.Cut(text, "\x00") // git stops there
	target := s.follow(realpath.From(base, strings.TrimRight(strings.TrimPrefix(text, prefix), "\r\n")))
	s.record(path, file{Kind: pointer, Content: target})
	return target
}

func (s *scan) config(named, tree string) {
	path := s.follow(named)
	if s.seen[[2]string{path, tree}] {
		return
	}
	s.seen[[2]string{path, tree}] = true
	text, ok := s.text(path)
	if !ok {
		return
	}
	s.record(path, file{Kind: config, Content: text})
	for _, match := range pathLine.FindAllStringSubmatch(text, -1) {
		value := match[2] + strings.TrimSpace(match[3])
		if rest, ok := strings.CutPrefix(value, "~/"); ok {
			home, _ := os.UserHomeDir()
			value = filepath.Join(home, rest)
		}
		if strings.EqualFold(match[1], "path") {
			s.config(realpath.From(filepath.Dir(named), value), tree)
		} else {
			s.hooks(realpath.From(tree, value))
		}
	}
}

// hooks watches the names that git runs, and whatever lies beside them for those to call.
func (s *scan) hooks(dir string) {
	if dir = s.follow(dir); !realpath.Within(dir, s.workspace) {
		return
	}
	entries, _ := s.list(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".sample") || strings.Contains(entry.Name(), asideSuffix) {
			continue
		}
		path := s.follow(filepath.Join(dir, entry.Name()))
		digest := sha256.New()
		if mode, ok := s.read(path, digest, largestHook); ok {
			s.record(path, file{Kind: hook, Mode: mode, Content: fmt.Sprintf("%x", digest.Sum(nil))})
		}
	}
	s.reserved = append(s.reserved, filepath.Join(dir, "*"))
	if filepath.Base(dir) == "_" { // Husky's hooks run the scripts one folder up
		s.hooks(filepath.Dir(dir))
	}
}

// follow resolves a path, and watches the links on the way.
func (s *scan) follow(path string) string {
	resolved, links := realpath.Resolve(path)
	for _, link := range links {
		target, _ := realpath.Resolve(link)
		s.record(link, file{Kind: pointer, Mode: fs.ModeSymlink, Content: target})
	}
	s.reserved = append(s.reserved, resolved)
	return resolved
}

func (s *scan) text(path string) (string, bool) {
	var text strings.Builder
	_, ok := s.read(path, &text, largestText)
	return text.String(), ok
}

func (s *scan) read(path string, into io.Writer, limit int64) (fs.FileMode, bool) {
	info, err := os.Lstat(path)
	if isAbsent(err) || err == nil && info.IsDir() {
		return 0, false
	}
	if err == nil && info.Mode().IsRegular() && info.Size() <= limit && copyFile(into, path, limit) == nil {
		return info.Mode(), true
	}
	state := file{Kind: opaque}
	if err == nil {
		state.Mode, state.Content = info.Mode(), fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	}
	s.record(path, state)
	return 0, false
}

func copyFile(into io.Writer, path string, limit int64) error {
	source, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	if info, err := source.Stat(); err != nil || !info.Mode().IsRegular() {
		return fs.ErrInvalid // swapped since it was looked at
	}
	_, err = io.Copy(into, io.LimitReader(source, limit))
	return err
}

func (s *scan) record(path string, state file) {
	if !realpath.Within(path, s.workspace) {
		return
	}
	if other, seen := s.files[path]; seen && other.Kind != state.Kind {
		switch mode := state.Mode | other.Mode; {
		case mode&0o111 != 0 || other.Kind == opaque: // what is harmless as config need not be so as a hook
			state = file{Kind: opaque, Mode: mode, Content: other.Content + state.Content}
		case state.Kind == hook:
			return
		}
	}
	s.files[path] = state
}

// protects ignores case, as some file systems do.
func (s *scan) protects(path string) bool {
	return inGitFolder(s.workspace, path) || slices.ContainsFunc(s.reserved, func(reserved string) bool {
		return strings.EqualFold(reserved, path) || strings.EqualFold(reserved, filepath.Join(filepath.Dir(path), "*"))
	})
}

func inGitFolder(workspace, path string) bool {
	return slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(strings.TrimPrefix(path, workspace))), "/"), ".git")
}
