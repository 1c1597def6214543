package native

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// The bounds of the cache. A transcript in memory takes a few times the bytes of its entries.
const (
	mostTranscripts     = 128
	mostTranscriptBytes = 64 << 20
)

// Transcripts keeps the latest conversations between runs, so that each step reads only what is new.
type Transcripts struct {
	mu     sync.Mutex
	recent *simplelru.LRU[string, *transcript]
	size   int
}

// NewTranscripts returns an empty cache, which the harnesses of one journal may share.
func NewTranscripts() *Transcripts {
	all := &Transcripts{}
	all.recent, _ = simplelru.NewLRU(mostTranscripts, func(_ string, t *transcript) { all.size -= t.size })
	return all
}

// take gives a transcript to one run alone, since a run that was cancelled may still be ending as the next begins.
func (all *Transcripts) take(key string) *transcript {
	all.mu.Lock()
	defer all.mu.Unlock()
	found, _ := all.recent.Peek(key)
	all.recent.Remove(key)
	return found
}

// put keeps the newest transcript whatever its size, since it is the dearest to read again at every step.
func (all *Transcripts) put(key string, t *transcript) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.recent.Remove(key)
	all.recent.Add(key, t)
	for all.size += t.size; all.size > mostTranscriptBytes && all.recent.Len() > 1; {
		all.recent.RemoveOldest()
	}
}
