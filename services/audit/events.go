package audit

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/restjson/shape"
)

// entryOfEvent checks a caller's event, and returns its entry without the time, the log's id and the seq.
func entryOfEvent(caller auth.Principal, event *auditv1.Event) (*auditv1.Entry, error) {
	reflected := event.ProtoReflect()
	variant := variantOf(reflected)
	if variant == nil {
		return nil, fault.Field("kind", "is required, and must be one that a program can record")
	}
	body := reflected.Get(variant.Desc).Message()
	if err := cmp.Or(limits.RequiredName("id", event.GetId()), checkTime("at", event.GetAt()), limits.OptionalName("agent", event.GetAgent()),
		limits.OptionalName("session", event.GetSession()), limits.OptionalName("turnId", event.GetTurnId()),
		limits.OptionalName("callId", event.GetCallId()), checkBody(variant.Message, body, event.GetTurnResumed() != nil)); err != nil {
		return nil, err
	}
	// A count of dropped events may be of several agents.
	if !caller.Sees(event.GetAgent()) && (event.GetEventsDropped() == nil || event.GetAgent() != "") {
		return nil, fault.New(fault.Forbidden, "agent: must be one of those that this token is limited to")
	}
	entry := &auditv1.Entry{
		Tenant: caller.GetTenant(), Actor: caller.GetName(), Agent: event.GetAgent(), Session: event.GetSession(), TurnId: event.GetTurnId(), CallId: event.GetCallId(),
		Recorded: &auditv1.Recorded{By: caller.GetName(), TokenId: caller.GetId(), EventId: event.GetId(), At: event.GetAt()},
	}
	if pause := event.GetTurnInterrupted(); pause != nil {
		payload, err := exactjson.Optional("payload", pause.GetPayloadJson(), limits.Input)
		entry.Kind = &auditv1.Entry_TurnInterrupted{TurnInterrupted: &auditv1.Interrupted{
			Type: pause.GetType(), Checkpoint: pause.GetCheckpoint(), Payload: content(payload),
		}}
		return entry, err
	}
	into := entry.ProtoReflect()
	into.Set(into.Descriptor().Fields().ByName(variant.Desc.Name()), protoreflect.ValueOfMessage(body))
	return entry, nil
}

// checkBody holds the fields of any kind to its proto: each text is a name, and no count is negative.
func checkBody(form *shape.Message, body protoreflect.Message, mayBeEmpty bool) error {
	for _, field := range form.Fields {
		switch value := body.Get(field.Desc); field.Kind {
		case shape.String:
			if value.String() == "" && field.Required && !mayBeEmpty {
				return fault.Field(field.Name, "is required")
			}
			if err := limits.OptionalName(field.Name, value.String()); err != nil {
				return err
			}
		case shape.Enum:
			if _, known := field.Values[value.Enum()]; !known {
				return fault.Field(field.Name, "must be one of %v", field.EnumNames())
			}
		case shape.Int:
			if value.Int() < 0 {
				return fault.Field(field.Name, "must not be negative")
			}
		default:
		}
	}
	return nil
}

// digest tells a retry from another event that has its id by mistake. scratch is reused between calls.
func digest(event *auditv1.Event, scratch *[]byte) (_ int64, err error) {
	*scratch, err = proto.MarshalOptions{Deterministic: true}.MarshalAppend((*scratch)[:0], event)
	hash := sha256.Sum256(*scratch)
	return int64(binary.BigEndian.Uint64(hash[:]) >> 17), err
}
