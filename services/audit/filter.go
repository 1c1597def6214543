package audit

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/restjson/shape"
)

// term is something that entries are found by. Its field is a letter of the stored index.
type term struct {
	field byte
	value string
}

const (
	byPending = 'p'
	bySession = 's'
	byActor   = 'u'
	byAgent   = 'a'
	byKind    = 'k'
	bySource  = 'o'
)

// The sources of entries.
const (
	fromRuntime = "runtime"
	fromCaller  = "recorded"
)

func (t term) key() []byte { return append([]byte{t.field}, t.value...) }

// terms holds one term of each field, and the kind's family. Those that do not apply have no value.
type terms [7]term

func termsOf(entry *auditv1.Entry) terms {
	kind := kindOf(entry)
	return terms{
		{byPending, entry.GetPendingId()}, {bySession, entry.GetSession()}, {byActor, entry.GetActor()},
		{byAgent, entry.GetAgent()}, {byKind, kind}, {byKind, family(kind)}, {bySource, sourceOf(entry)},
	}
}

func sourceOf(entry *auditv1.Entry) string {
	if entry.GetRecorded() != nil {
		return fromCaller
	}
	return fromRuntime
}

func kindOf(entry *auditv1.Entry) string {
	if variant := variantOf(entry.ProtoReflect()); variant != nil {
		return variant.Name
	}
	return ""
}

// variantOf returns the kind that an entry or an event has, or nil.
func variantOf(message protoreflect.Message) *shape.Field {
	form := restjson.Shape(message.Descriptor())
	set := message.WhichOneof(form.Oneof)
	for _, variant := range form.Variants {
		if variant.Desc == set {
			return variant
		}
	}
	return nil
}

func family(kind string) string {
	name, _, _ := strings.Cut(kind, ".")
	return name
}

func checkKind(wanted string) error {
	kinds := shape.Names(restjson.Shape((*auditv1.Entry)(nil).ProtoReflect().Descriptor()).Variants)
	if wanted == "" || slices.ContainsFunc(kinds, func(kind string) bool { return wanted == kind || wanted == family(kind) }) {
		return nil
	}
	return fault.Field("kind", "must be one of these, or its part before the dot: %s", strings.Join(kinds, ", "))
}

func checkSource(wanted string) error {
	if wanted != "" && wanted != fromRuntime && wanted != fromCaller {
		return fault.Field("source", "must be %s or %s", fromRuntime, fromCaller)
	}
	return nil
}

// filtered is what the two RPCs' requests share.
type filtered interface {
	GetAgent() string
	GetSession() string
	GetActor() string
	GetKind() string
	GetPendingId() string
	GetSource() string
	GetSince() *timestamppb.Timestamp
	GetUntil() *timestamppb.Timestamp
}

// filter picks entries for a caller.
type filter struct {
	caller auth.Principal
	// terms must all hold. The rarest kinds come first.
	terms        []term
	since, until *timestamppb.Timestamp
	// needles are in the line of every entry that matches.
	needles [][]byte
}

func filterOf(caller auth.Principal, request filtered) (filter, error) {
	f := filter{caller: caller, since: request.GetSince(), until: request.GetUntil()}
	f.terms = slices.DeleteFunc([]term{
		{byPending, request.GetPendingId()}, {bySession, request.GetSession()}, {byActor, request.GetActor()},
		{byAgent, request.GetAgent()}, {byKind, request.GetKind()}, {bySource, request.GetSource()},
	}, func(t term) bool { return t.value == "" })
	for _, t := range f.terms {
		if t.field != bySource && !strings.ContainsFunc(t.value, mayBeEscaped) {
			f.needles = append(f.needles, []byte(`"`+t.value))
		}
	}
	return f, cmp.Or(limits.OptionalName("agent", request.GetAgent()), limits.OptionalName("session", request.GetSession()),
		limits.OptionalName("actor", request.GetActor()), limits.OptionalName("pendingId", request.GetPendingId()),
		checkKind(request.GetKind()), checkSource(request.GetSource()), checkTime("since", f.since), checkTime("until", f.until))
}

func mayBeEscaped(r rune) bool { return r > '~' || strings.ContainsRune(`"\<>&`, r) }

func checkTime(field string, at *timestamppb.Timestamp) error {
	if at != nil && !at.IsValid() {
		return fault.Field(field, "is not a valid time")
	}
	return nil
}

// mayMatch spares decoding most of the lines that do not match.
func (f filter) mayMatch(line []byte) bool {
	return !slices.ContainsFunc(f.needles, func(needle []byte) bool { return !bytes.Contains(line, needle) })
}

func (f filter) matches(entry *auditv1.Entry) bool {
	at := entry.GetAt().AsTime()
	if !f.caller.Sees(entry.GetAgent()) || f.since != nil && at.Before(f.since.AsTime()) || f.until != nil && !at.Before(f.until.AsTime()) {
		return false
	}
	held := termsOf(entry)
	return !slices.ContainsFunc(f.terms, func(t term) bool { return !slices.Contains(held[:], t) })
}
