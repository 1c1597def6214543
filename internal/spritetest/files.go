//go:build unix

package spritetest

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// fileOf returns the file that a call names, which must be in the sprite.
func fileOf(found *sprite, w http.ResponseWriter, r *http.Request, optional ...string) (string, bool) {
	path := r.URL.Query().Get("path")
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.URL.Query().Get("workingDir"), path)
	}
	if !strings.HasPrefix(filepath.Clean(path)+"/", found.home+"/") {
		refuse(w, http.StatusNotFound, "no such file")
		return "", false
	}
	return path, hasQuery(w, r, []string{"path", "workingDir"}, optional...)
}

func failed(w http.ResponseWriter, err error) bool {
	if os.IsNotExist(err) {
		refuse(w, http.StatusNotFound, err.Error())
	} else if err != nil {
		refuse(w, http.StatusInternalServerError, err.Error())
	}
	return err != nil
}

func read(found *sprite, w http.ResponseWriter, r *http.Request) {
	if path, ok := fileOf(found, w, r); ok {
		if content, err := os.ReadFile(path); !failed(w, err) {
			_, _ = w.Write(content)
		}
	}
}

func write(found *sprite, w http.ResponseWriter, r *http.Request) {
	path, ok := fileOf(found, w, r, "mode", "mkdir", "mkdirParents")
	if !ok {
		return
	}
	mode, err := strconv.ParseUint(r.URL.Query().Get("mode"), 8, 32)
	if err != nil {
		mode = 0o644
	}
	if r.URL.Query().Get("mkdir") == "true" && failed(w, os.MkdirAll(filepath.Dir(path), 0o755)) {
		return
	}
	content, _ := io.ReadAll(r.Body)
	if !failed(w, os.WriteFile(path, content, 0o600)) && !failed(w, os.Chmod(path, fs.FileMode(mode))) {
		reply(w, map[string]any{"path": path, "size": len(content), "mode": fmt.Sprintf("%04o", mode)})
	}
}

func list(found *sprite, w http.ResponseWriter, r *http.Request) {
	path, ok := fileOf(found, w, r)
	if !ok {
		return
	}
	names, err := os.ReadDir(path)
	if failed(w, err) {
		return
	}
	entries := []any{}
	for _, name := range slices.Backward(names) { // The reference promises no order.
		if info, err := name.Info(); err == nil {
			entries = append(entries, map[string]any{
				"name": name.Name(), "path": filepath.Join(path, name.Name()), "type": map[bool]string{true: "directory", false: "file"}[info.IsDir()],
				"size": info.Size(), "mode": fmt.Sprintf("%04o", info.Mode().Perm()), "modTime": info.ModTime(), "isDir": info.IsDir(),
			})
		}
	}
	reply(w, map[string]any{"path": path, "entries": entries, "count": len(entries)})
}
