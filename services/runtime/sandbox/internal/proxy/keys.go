package proxy

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"strings"
	"sync"

	"github.com/reins-dev/reins/services/runtime/harness"
)

// keys are the made-up keys of the turns that are running. They are found by hash, so that a look-up's time tells nothing.
type keys struct {
	mu     sync.Mutex
	issued map[[sha256.Size]byte]*holder
}

// holder is the turn behind a key.
type holder struct {
	meter    harness.Meter
	life     context.Context
	requests sync.WaitGroup
}

func (k *keys) Issue(meter harness.Meter) (key string, revoke func()) {
	key = "sandbox-" + rand.Text()
	hash := sha256.Sum256([]byte(key))
	life, end := context.WithCancel(context.Background())
	h := &holder{meter: meter, life: life}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.issued[hash] = h
	return key, func() {
		k.mu.Lock()
		delete(k.issued, hash)
		k.mu.Unlock()
		end()
		h.requests.Wait()
	}
}

// enter returns the holder of the key that a request presents in any provider's way, or nil.
// The caller calls requests.Done.
func (k *keys) enter(r *http.Request) *holder {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, key := range []string{
		strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), r.URL.Query().Get("key"),
	} {
		if h := k.issued[sha256.Sum256([]byte(key))]; h != nil {
			h.requests.Add(1)
			return h
		}
	}
	return nil
}
