// Package limits states how much Reins accepts, and checks input against it.
package limits

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins/internal/fault"
)

// Sizes are in bytes. An action with its input, an edit and its prompt fits gRPC's default 4 MiB.
const (
	Request   = 4 << 20
	Input     = 1536 << 10
	Text      = 1 << 20
	Prompt    = 256 << 10
	Result    = 1 << 20
	Schema    = 64 << 10
	Note      = 64 << 10
	Plan      = 1 << 20
	File      = 2 << 20
	Command   = 64 << 10
	Path      = 4 << 10
	Headers   = 64 << 10
	Name      = 256
	PageBytes = 2 << 20
	JSONDepth = 200

	// Reply is what Reins's own clients accept, since a trace holds a whole turn.
	Reply = 256 << 20

	DefaultPage = 50
	MaxPage     = 500
	Events      = 5_000
	HeldTurns   = 20_000
	Steers      = 1_000
	TokenList   = 1_000
	MaxWait     = 5 * time.Minute
)

// What one tenant may have of one process at a time. Rate, Calls and CallBytes hold for writes, reads and decisions apart.
const (
	Rate         = 50_000
	Calls        = 1_024
	CallBytes    = 128 << 20
	Streams      = 4_000
	Waits        = 10_000
	RunningTurns = 5_000
)

// What a JSON Schema may cost to compile, and to check one value against.
const (
	SchemaSteps  = 1_000_000
	SchemaTime   = 5 * time.Second
	SchemaDigits = 1_000
)

// The bounds of one CEL condition. Cost is CEL's own count of the work done.
const (
	Condition     = 4 << 10
	ConditionCost = 1_000_000
	ConditionTime = 2 * time.Second
)

// Memory is how long Reins remembers an idempotency key, a recorded event's id and an expired token.
const Memory = 7 * 24 * time.Hour

// Size refuses a value longer than most bytes.
func Size(field, value string, most int) error {
	if len(value) > most {
		return fault.New(fault.TooLarge, "%s: %d bytes is over the limit of %d", field, len(value), most)
	}
	return nil
}

// RequiredText refuses a value that is blank or longer than most bytes.
func RequiredText(field, value string, most int) error {
	if strings.TrimSpace(value) == "" {
		return fault.Field(field, "is required")
	}
	return Size(field, value, most)
}

// RequiredName refuses what cannot serve as a key or a path segment: nothing, too much, or control characters.
func RequiredName(field, value string) error {
	if value == "" {
		return fault.Field(field, "is required")
	}
	return OptionalName(field, value)
}

// OptionalName is RequiredName for a field that may be empty.
func OptionalName(field, value string) error {
	switch {
	case len(value) > Name:
		return fault.Field(field, "is longer than %d bytes", Name)
	case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
		return fault.Field(field, "must be text with no control characters")
	}
	return nil
}

// PageSize returns how many items a page holds.
func PageSize(limit uint32) (int, error) {
	switch {
	case limit == 0:
		return DefaultPage, nil
	case limit > MaxPage:
		return 0, fault.Field("limit", "must be at most %d", MaxPage)
	}
	return int(limit), nil
}

// Wait returns how long a long poll lasts.
func Wait(wait *durationpb.Duration) (time.Duration, error) {
	d := wait.AsDuration()
	if d < 0 || d > MaxWait {
		return 0, fault.Field("wait", "must be between 0s and %s", MaxWait)
	}
	return d, nil
}

// WaitOf returns how long any request may be held, which is 0 unless it is a long poll.
func WaitOf(request any) time.Duration {
	if poll, ok := request.(interface{ GetWait() *durationpb.Duration }); ok {
		return min(max(poll.GetWait().AsDuration(), 0), MaxWait)
	}
	return 0
}

// The bounds of an approval's rules.
const (
	Quorum = 20
	Timer  = 366 * 24 * time.Hour
)
