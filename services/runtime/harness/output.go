package harness

import (
	"fmt"
	"sync"
)

// Output keeps the beginning and the end of what a tool prints, in bounded memory, and says what it left out.
// It is safe for concurrent use.
type Output struct {
	mu         sync.Mutex
	half       int
	head, tail []byte
	total      int
}

// NewOutput returns an Output that keeps about limit bytes.
func NewOutput(limit int) *Output { return &Output{half: limit / 2} }

// Write never fails.
func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total += len(p)
	room := min(o.half-len(o.head), len(p))
	o.head = append(o.head, p[:room]...)
	o.tail = append(o.tail, p[max(room, len(p)-o.half):]...)
	if len(o.tail) > 2*o.half {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-o.half:]...)
	}
	return len(p), nil
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	tail := o.tail[max(0, len(o.tail)-o.half):]
	if cut := o.total - len(o.head) - len(tail); cut > 0 {
		return fmt.Sprintf("%s\n[cut: %d bytes]\n%s", o.head, cut, tail)
	}
	return string(o.head) + string(tail)
}
