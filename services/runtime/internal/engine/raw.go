package engine

import (
	"encoding/json"
	"fmt"
	"sync"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
)

// maxRawBytes bounds the frames that are kept between two writes.
const maxRawBytes = 1 << 20

// rawFrames waits for the turn's next write, so that a chatty harness costs no commits.
type rawFrames struct {
	mu            sync.Mutex
	frames        []*runtimev1.RawFrame
	size, dropped int
}

func (r *run) Raw(frame json.RawMessage) {
	if !r.instance.plan.Harness.RawEvents {
		return
	}
	r.raw.mu.Lock()
	defer r.raw.mu.Unlock()
	text, err := exactjson.Compact("frame", string(frame), maxRawBytes-r.raw.size)
	if err != nil {
		r.raw.dropped++
		return
	}
	r.raw.frames, r.raw.size = append(r.raw.frames, &runtimev1.RawFrame{FrameJson: text}), r.raw.size+len(text)
}

func (raw *rawFrames) take() []*runtimev1.RawFrame {
	raw.mu.Lock()
	defer raw.mu.Unlock()
	frames := raw.frames
	if raw.dropped > 0 {
		frames = append(frames, &runtimev1.RawFrame{FrameJson: fmt.Sprintf(`{"framesLeftOut":%d}`, raw.dropped)})
	}
	raw.frames, raw.size, raw.dropped = nil, 0, 0
	return frames
}
