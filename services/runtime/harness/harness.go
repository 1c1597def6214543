// Package harness defines the loop that talks to a model, and what the engine offers such a loop.
// A harness proposes calls; only the engine decides whether one may run.
package harness

import (
	"context"
	"encoding/json"
	"errors"
)

// ErrParked is what Run returns when the turn waits for a person and the harness keeps nothing in memory.
// Run is called again once the turn can go on.
var ErrParked = errors.New("the turn is parked")

// Harness serves one started agent, and runs turns of different sessions concurrently.
type Harness interface {
	// Run drives a turn from wherever the journal says it stands, which may be in the middle after a
	// restart. A nil error completes the turn and any other but ErrParked fails it. When ctx ends, Run
	// stops all that the turn is running and returns: the engine then settles the turn's open steps.
	// If notes are undelivered when Run returns nil, it is called again.
	Run(ctx context.Context, turn Turn) error
	// Close ends the harness's processes.
	Close() error
}

// Turn is a harness's handle on one turn. It is safe for concurrent use. Each write is durable when it returns.
type Turn interface {
	Meter
	Info() TurnInfo
	// Steps returns the steps that have no result yet, oldest first. A step that was begun before this
	// Run has already been closed as "outcome unknown", unless it is read-only, and is in Info().Interrupted.
	Steps() []Step
	// Reply records a model message, gates its calls, and returns their steps in order. A call identical to
	// an approved step left from an earlier Run is given that step: the approval is a one-use grant.
	Reply(ctx context.Context, text string, calls ...Call) ([]Step, error)
	// Conclude records the model's last message and completes the turn in one write, unless notes are
	// undelivered. It is optional: Run returns nil next either way.
	Conclude(ctx context.Context, text string) error
	// Await blocks until the step is no longer StepPending. It is for harnesses that must keep a process
	// alive meanwhile; the engine ends ctx after a long wait, and calls Run again after the decision.
	Await(ctx context.Context, stepID string) (Step, error)
	// Begin must succeed before the step runs. It succeeds once, and only for a StepPermitted.
	Begin(ctx context.Context, stepID string) error
	// Finish records the result of a step that was begun. For a StepRefused it records the refusal, and
	// result is ignored.
	Finish(ctx context.Context, stepID string, result Result) error
	// Notes returns what people have said since the model last heard from them: steering and reject notes.
	// The channel is closed at the next change to the turn.
	Notes() ([]Note, <-chan struct{})
	// Delivered records that the model has been given the first count notes.
	Delivered(ctx context.Context, count int) error
	// Raw passes on a message of a child harness's own protocol, if the plan asks for those. It is recorded with
	// the turn's next write.
	Raw(frame json.RawMessage)
	// Save keeps a small value for the session's later turns, as TurnInfo.Saved. A reset forgets it.
	Save(ctx context.Context, value string) error
}

// TurnInfo is a turn as it stood when Run was called.
type TurnInfo struct {
	// Conversation is the same for all turns of a session until it is reset, and is safe in a file name.
	Conversation string
	TurnID       string
	Prompt       string
	// By names who seeded a proactive turn.
	By string
	// Cwd, Model and SystemPrompt are the session's own, where it has set them. Cwd is relative to the workspace,
	// Model replaces the plan's, and SystemPrompt follows the plan's instructions.
	Cwd, Model, SystemPrompt string
	// Subagents names the sub-agents from the outermost to the one whose turn this is, if it is one's.
	Subagents []string
	// Saved is the last value given to Save.
	Saved string
	// Replies counts the model messages that this turn has recorded.
	Replies int
	// Interrupted lists the steps that were cut off in mid-run and just closed as "outcome unknown".
	Interrupted []Step
}

// Call is a tool call that a model has proposed.
type Call struct {
	// Tool is the name that people and the policy see: "shell", "apply_patch", "ask_user", "mcp:SERVER:TOOL".
	Tool string
	// Input is all that decides what will run, such as the folder and the command, and nothing that changes
	// between two identical requests. Two calls are identical when Tool and Input are.
	Input json.RawMessage
	// Prompt is what the approver is asked.
	Prompt string
	// ReadOnly declares that the call only reads the workspace.
	ReadOnly bool
	// Question marks a call that a person answers rather than permits. It always parks.
	Question bool
	// Schema is the JSON Schema of a question's answer, or of an edited input.
	Schema json.RawMessage
	// Editable says that the harness can run an input that the approver wrote.
	Editable bool
	// Preview, if set, is called when a person must decide. It returns a diff for them, and a name for what the
	// diff was made from, which comes back as the step's Basis.
	Preview func() (diff, basis string)
	// Invalid, when set, says why the call cannot run at all. It is refused without asking anyone.
	Invalid string
}

// StepState is where an open step stands.
type StepState int

// The states of an open step.
const (
	StepPending   StepState = iota + 1 // waiting for a person
	StepPermitted                      // allowed, approved or answered, and not yet begun
	StepRefused                        // denied by policy or rejected by a person
	StepBegun                          // running
)

// Step is a call that the engine has recorded.
type Step struct {
	ID    string
	Tool  string
	State StepState
	// Input is what runs: the model's input, or the approver's edit of it.
	Input json.RawMessage
	// Answer is a person's answer to a question.
	Answer json.RawMessage
	// Basis is what the call's Preview returned, if it was called.
	Basis string
	// Refusal says why a StepRefused may not run.
	Refusal string
}

// Result is how a step ended.
type Result struct {
	// Output is JSON. For a failure it is an object with an "error" string.
	Output json.RawMessage
	Failed bool
	// Unknown says that the step was cut off, so that no one knows what it did.
	Unknown bool
	// Kind classifies a failure. Without one it is ErrorInternal.
	Kind ErrorKind
	// Confidential keeps the output out of the audit log, which then has only its hash.
	Confidential bool
	// Images are for a model that can be shown them. They are not recorded.
	Images []Image
}

// Image is a picture and its media type.
type Image struct {
	Type string
	Data []byte
}

// Note is a person's words for the model.
type Note struct {
	By   string
	Text string
	// StepID names the rejected step that the note explains. It is empty for steering.
	StepID string
}

// Usage is what one call of a model consumed, as its provider reported it.
type Usage struct {
	Model string
	// InputTokens counts all of the input, the tokens read from and written to the cache too.
	InputTokens      int64
	CacheReadTokens  int64
	CacheWriteTokens int64
	OutputTokens     int64
}
