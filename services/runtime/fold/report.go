package fold

// Report tells what is folded in a conversation, and what that saves. Tokens are estimates, without the system prompt
// and the tools.
type Report struct {
	Policy string `json:"policy"`
	Status Status `json:"status,omitzero"`
	Layers int    `json:"layers"`
	Blocks int    `json:"blocks"`
	// WholeTokens is the size of the request with nothing folded, and LiveTokens its size now. Every call saves the
	// difference.
	WholeTokens int           `json:"wholeTokens"`
	LiveTokens  int           `json:"liveTokens"`
	Folded      []FoldedBlock `json:"folded"`
}

// State says what became of a block.
type State string

// The states.
const (
	Frozen    State = "folded"
	Compacted State = "compacted"
	Held      State = "unfolded"
)

// FoldedBlock is a block that is, or once was, folded.
type FoldedBlock struct {
	ID    string `json:"id"`
	Code  string `json:"code"`
	Kind  Kind   `json:"kind"`
	Tool  string `json:"tool,omitempty"`
	State State  `json:"state"`
	// Tokens is its full size, and LiveTokens its size in the request now.
	Tokens     int `json:"tokens"`
	LiveTokens int `json:"liveTokens"`
}

// Report describes the conversation as it stands.
func (e *Engine) Report() Report {
	report := Report{Layers: e.layers, Blocks: len(e.blocks), WholeTokens: e.whole, LiveTokens: e.live, Folded: []FoldedBlock{}}
	e.guarded(func() { report.Policy = e.policy.ID() })
	report.Status = e.status
	for i := range e.blocks {
		b := &e.blocks[i]
		var state State
		switch {
		case b.compacted:
			state = Compacted
		case b.frozen:
			state = Frozen
		case b.held:
			state = Held
		default:
			continue
		}
		report.Folded = append(report.Folded, FoldedBlock{b.id, code(i), b.Kind, b.Tool, state, b.tokens, b.size()})
	}
	return report
}
