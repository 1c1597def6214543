//go:build unix

package spritetest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/reins-dev/reins/internal/rmtree"
)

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
