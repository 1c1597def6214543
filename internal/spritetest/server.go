//go:build unix

// Package spritetest stands in for the Sprites service on loopback. It follows the API's reference, and refuses what
// that does not allow. A sprite is a folder, and its commands run unconfined on this machine.
package spritetest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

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
