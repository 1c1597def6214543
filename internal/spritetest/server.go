//go:build unix

// Package spritetest stands in for the Sprites service on loopback. It follows the API's reference, and refuses what
// that does not allow. A sprite is a folder, and its commands run unconfined on this machine.
package spritetest

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reins-dev/reins/internal/rmtree"
)

// Token is the only one that the server takes.
const Token = "acme/made-up-sprites-token"

// Server is a running stand-in.
type Server struct {
	URL string
	dir string

	mu       sync.Mutex
	sprites  map[string]*sprite
	observer func(method, name string)
}

type sprite struct {
	home        string
	policy      string
	checkpoints []map[string]any
	versions    int
	sessions    map[int]bool
}

// Start runs a server until the test ends.
func Start(t *testing.T) *Server {
	s := &Server{dir: t.TempDir(), sprites: map[string]*sprite{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/sprites", s.create)
	for route, handle := range map[string]func(*sprite, http.ResponseWriter, *http.Request){
		"GET ":                           func(_ *sprite, w http.ResponseWriter, r *http.Request) { reply(w, described(r.PathValue("name"))) },
		"DELETE ":                        s.delete,
		"POST /policy/network":           s.setPolicy,
		"GET /exec":                      s.exec,
		"POST /exec/{id}/kill":           s.kill,
		"GET /fs/read":                   read,
		"PUT /fs/write":                  write,
		"GET /fs/list":                   list,
		"POST /checkpoint":               s.checkpoint,
		"GET /checkpoints":               s.listCheckpoints,
		"POST /checkpoints/{id}/restore": restore,
		"DELETE /checkpoints/{id}":       s.deleteCheckpoint,
	} {
		mux.HandleFunc(strings.Replace(route, " ", " /v1/sprites/{name}", 1), func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			found := s.sprites[r.PathValue("name")]
			s.mu.Unlock()
			if found == nil {
				refuse(w, http.StatusNotFound, "sprite not found")
				return
			}
			handle(found, w, r)
		})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+Token {
			refuse(w, http.StatusUnauthorized, "invalid token in "+r.Header.Get("Authorization"))
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Observe has a function called after a sprite is made ("POST") and before one is deleted ("DELETE"), while the
// caller waits. If the caller has gone by the time it returns, a deletion does not happen.
func (s *Server) Observe(observer func(method, name string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observer = observer
}

func (s *Server) observe(r *http.Request, name string) {
	s.mu.Lock()
	observer := s.observer
	s.mu.Unlock()
	if observer != nil {
		observer(r.Method, name)
	}
}

// Add makes a sprite, and returns its home folder.
func (s *Server) Add(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	home, _ := os.MkdirTemp(s.dir, "sprite")
	s.sprites[name] = &sprite{home: home, sessions: map[int]bool{}}
	return home
}

// Names lists the sprites.
func (s *Server) Names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.sprites))
}

// Policy returns a sprite's network rules, as "allow a.com, deny *".
func (s *Server) Policy(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sprites[name].policy
}

func reply(w http.ResponseWriter, body any) { _ = json.NewEncoder(w).Encode(body) }

func refuse(w http.ResponseWriter, status int, why string) {
	w.WriteHeader(status)
	reply(w, map[string]string{"error": why})
}

func described(name string) map[string]string {
	return map[string]string{"id": "sprite-" + name, "name": name, "organization": "acme", "status": "cold"}
}

func decode(w http.ResponseWriter, r *http.Request, into any) bool {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if r.Header.Get("Content-Type") != "application/json" || decoder.Decode(into) != nil {
		refuse(w, http.StatusBadRequest, "invalid request body")
		return false
	}
	return true
}

// hasQuery refuses a missing or an unknown parameter.
func hasQuery(w http.ResponseWriter, r *http.Request, required []string, optional ...string) bool {
	query := r.URL.Query()
	for _, name := range slices.Concat(required, slices.Collect(maps.Keys(query))) {
		if !query.Has(name) || !slices.Contains(slices.Concat(required, optional), name) {
			refuse(w, http.StatusBadRequest, "missing or unknown parameter "+name)
			return false
		}
	}
	return true
}

func (s *Server) create(w http.ResponseWriter, r *http.Request) {
	var body struct{ Name string }
	if !decode(w, r, &body) {
		return
	}
	if body.Name == "" || strings.Trim(body.Name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" || slices.Contains(s.Names(), body.Name) {
		refuse(w, http.StatusBadRequest, "the name is invalid or taken")
		return
	}
	s.Add(body.Name)
	s.observe(r, body.Name)
	w.WriteHeader(http.StatusCreated)
	reply(w, described(body.Name))
}

func (s *Server) delete(found *sprite, w http.ResponseWriter, r *http.Request) {
	if s.observe(r, r.PathValue("name")); r.Context().Err() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for pid := range found.sessions {
		killGroup(pid)
	}
	delete(s.sprites, r.PathValue("name"))
	_ = rmtree.Remove(found.home)
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) setPolicy(found *sprite, w http.ResponseWriter, r *http.Request) {
	var body struct {
		Rules []struct{ Domain, Action string }
	}
	if !decode(w, r, &body) {
		return
	}
	var rules []string
	for _, rule := range body.Rules {
		if rule.Action != "allow" && rule.Action != "deny" || rule.Domain == "" || strings.ContainsAny(rule.Domain, ":/") {
			refuse(w, http.StatusBadRequest, "invalid rule")
			return
		}
		rules = append(rules, rule.Action+" "+rule.Domain)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found.policy = strings.Join(rules, ", ")
	w.WriteHeader(http.StatusNoContent)
}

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

// progress answers in lines of JSON, with a failure after the status has been sent.
func progress(w http.ResponseWriter, script string, args ...string) {
	reply(w, map[string]string{"type": "info", "data": "Working..."})
	if said, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput(); err != nil {
		reply(w, map[string]string{"type": "error", "error": string(said)})
		return
	}
	reply(w, map[string]string{"type": "complete", "data": "Done"})
}

func (s *Server) checkpoint(found *sprite, w http.ResponseWriter, r *http.Request) {
	var body struct{ Comment string }
	if !decode(w, r, &body) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found.versions++
	id := fmt.Sprint("v", found.versions)
	found.checkpoints = slices.Insert(found.checkpoints, 0, map[string]any{"id": id, "comment": body.Comment, "create_time": time.Now()})
	progress(w, `tar -cf "$1.$2" -C "$1" .`, found.home, id)
}

func (s *Server) listCheckpoints(found *sprite, w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply(w, append([]map[string]any{{"id": "Current", "create_time": time.Now()}}, found.checkpoints...))
}

func (s *Server) deleteCheckpoint(found *sprite, w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(found.checkpoints, func(saved map[string]any) bool { return saved["id"] == r.PathValue("id") })
	if i < 0 {
		refuse(w, http.StatusNotFound, "checkpoint not found")
	} else if !failed(w, os.Remove(found.home+"."+r.PathValue("id"))) {
		found.checkpoints = slices.Delete(found.checkpoints, i, i+1)
		w.WriteHeader(http.StatusNoContent)
	}
}

func restore(found *sprite, w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	if _, err := os.Stat(found.home + "." + id); id == "Current" {
		progress(w, ":")
	} else if err != nil {
		reply(w, map[string]string{"type": "error", "error": "Failed to restore checkpoint: checkpoint with path checkpoints/" + id + " not found"})
	} else if !failed(w, rmtree.Remove(found.home)) {
		progress(w, `mkdir "$1"; tar -xpf "$1.$2" -C "$1"`, found.home, id)
	}
}
