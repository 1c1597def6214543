package restjson_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/restjson/schematest"
	"github.com/reins-dev/reins/internal/restjson/shape"
)

// fill makes a message that keeps the contract's rules.
func fill(t *rapid.T, message protoreflect.Message) {
	form := restjson.Shape(message.Descriptor())
	for _, field := range form.Fields {
		switch {
		case field.Desc.IsList():
			for range rapid.IntRange(0, 2).Draw(t, "length") {
				list := message.Mutable(field.Desc).List()
				list.Append(anyValue(t, field, list.NewElement()))
			}
		case field.Required || rapid.Bool().Draw(t, "set"):
			message.Set(field.Desc, anyValue(t, field, message.NewField(field.Desc)))
		}
	}
	if form.Oneof != nil {
		fill(t, message.Mutable(rapid.SampledFrom(form.Variants).Draw(t, "variant").Desc).Message())
	}
	switch m := message.Interface().(type) {
	case *supervisev1.Answerers:
		if m.GetPolicy() == "" {
			m.User, m.ScopeJson = "ana", ""
		} else {
			m.User = ""
		}
	case *supervisev1.PendingAction:
		m.Status = supervisev1.PendingStatus_PENDING_STATUS_PENDING
		if m.GetResolution() != nil {
			m.Status = supervisev1.PendingStatus_PENDING_STATUS_ANSWERED
		}
	}
}

func anyValue(t *rapid.T, field *shape.Field, blank protoreflect.Value) protoreflect.Value {
	nanos := rapid.Int64Min(0)
	switch field.Kind {
	case shape.Object:
		fill(t, blank.Message())
		return blank
	case shape.Raw:
		return protoreflect.ValueOf(rapid.SampledFrom([]string{`null`, `false`, `""`, `9007199254740993`, `{"b": 1.0,"a":["\u0041"]}`}).Draw(t, field.Name))
	case shape.Bool:
		return protoreflect.ValueOf(rapid.Bool().Draw(t, field.Name))
	case shape.Int:
		return protoreflect.ValueOf(rapid.Int64().Draw(t, field.Name))
	case shape.Uint:
		return protoreflect.ValueOf(rapid.Uint32().Draw(t, field.Name))
	case shape.Enum:
		return protoreflect.ValueOf(field.Desc.Enum().Values().Get(rapid.IntRange(1, len(field.Values)).Draw(t, field.Name)).Number())
	case shape.Timestamp:
		return protoreflect.ValueOf(timestamppb.New(time.Unix(0, nanos.Draw(t, field.Name))).ProtoReflect())
	case shape.Duration:
		return protoreflect.ValueOf(durationpb.New(time.Duration(nanos.Draw(t, field.Name))).ProtoReflect())
	}
	return protoreflect.ValueOf(rapid.String().Draw(t, field.Name))
}

func TestAnyMessageMatchesItsSchemaAndComesBack(t *testing.T) {
	for name, kind := range map[string]proto.Message{
		"PendingPage": &supervisev1.ListPendingResponse{}, "InboxEvent": &supervisev1.InboxEvent{}, "Decision": &supervisev1.Decision{},
		"TurnTrace": &supervisev1.TurnTrace{}, "SuperviseError": &supervisev1.SuperviseError{},
		"AgentEvent": &runtimev1.AgentEvent{}, "Session": &runtimev1.Session{}, "CreateAskRequest": &runtimev1.CreateAskRequest{},
		"CreateTokenRequest": &runtimev1.CreateTokenRequest{}, "AuditEntry": &auditv1.Entry{},
	} {
		messages := rapid.Custom(func(r *rapid.T) proto.Message {
			message := kind.ProtoReflect().New()
			fill(r, message)
			return message.Interface()
		})
		for seed := range 200 {
			message, back := messages.Example(seed), kind.ProtoReflect().New().Interface()
			text, err := restjson.Marshal(message)
			require.NoError(t, err)
			require.NotContains(t, string(text), "\n")
			schematest.Check(t, name, text)
			require.NoError(t, restjson.Unmarshal(text, back))
			require.True(t, proto.Equal(message, back), "%s", text)

			text[rapid.IntRange(0, len(text)-1).Example(seed)] = byte(seed)
			if err := restjson.Unmarshal(text, back); err != nil {
				require.True(t, fault.Is(err, fault.Invalid), "%v", err)
			}
		}
	}
}
