package proxy

import (
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"strings"
	"sync"
)

// served holds Reins's own handlers, by the hash of the secret that their paths begin with.
type served struct{ handlers sync.Map }

// Serve is that of sandbox.Host.
func (p *Proxy) Serve(handler http.Handler) (url string, stop func()) {
	secret := rand.Text()
	hash := sha256.Sum256([]byte(secret))
	p.served.handlers.Store(hash, http.StripPrefix("/"+secret, handler))
	return "http://" + p.address.String() + "/" + secret, func() { p.served.handlers.Delete(hash) }
}

func (s *served) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	secret, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if handler, found := s.handlers.Load(sha256.Sum256([]byte(secret))); found {
		handler.(http.Handler).ServeHTTP(w, r)
	} else {
		http.NotFound(w, r)
	}
}
