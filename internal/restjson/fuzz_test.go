package restjson_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/restjson"
)

func FuzzAnAcceptedBodyLosesNothing(f *testing.F) {
	kinds := []proto.Message{
		&supervisev1.Decision{}, &runtimev1.CreateAskRequest{}, &runtimev1.CreateTokenRequest{}, &supervisev1.InboxEvent{},
		&runtimev1.AgentEvent{}, &auditv1.Entry{}, &auditv1.Receipt{},
	}
	f.Add(uint8(6), []byte(`{"entries":[{"seq":1,"line":"{}","proof":["AAE="]}]}`))
	f.Add(uint8(5), []byte(`{"kind":"token.revoked","at":"9999-12-31T23:59:59-01:00"}`))
	f.Add(uint8(5), []byte(`{"kind":"token.revoked","at":"0000-01-01T00:00:00+01:00"}`))
	for i, kind := range kinds[:6] {
		for seed := range 5 {
			text, err := restjson.Marshal(rapid.Custom(func(r *rapid.T) proto.Message {
				message := kind.ProtoReflect().New()
				fill(r, message)
				return message.Interface()
			}).Example(seed))
			require.NoError(f, err)
			f.Add(uint8(i), text)
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, body []byte) {
		blank := kinds[int(kind)%len(kinds)].ProtoReflect().New
		message, back := blank().Interface(), blank().Interface()
		if err := restjson.Unmarshal(body, message); err != nil {
			require.True(t, fault.Is(err, fault.Invalid), "%v", err)
			return
		}
		_, err := proto.Marshal(message)
		require.NoError(t, err, "it cannot travel over gRPC")
		written, err := restjson.Marshal(message)
		require.NoError(t, err)
		require.False(t, bytes.ContainsAny(written, "\r\n"))
		requireKept(t, byStandardLibrary(t, bytes.TrimPrefix(body, []byte("\ufeff"))), byStandardLibrary(t, written))

		require.NoError(t, restjson.Unmarshal(written, back), "%s", written)
		again, err := restjson.Marshal(back)
		require.NoError(t, err)
		require.Equal(t, string(written), string(again))
	})
}

func byStandardLibrary(t *testing.T, text []byte) (value any) {
	require.True(t, json.Valid(text), "%s", text)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value))
	return value
}

// requireKept allows only for an empty value that is left out, and for another spelling of the same value.
func requireKept(t *testing.T, given, written any) {
	switch given := given.(type) {
	case map[string]any:
		object, _ := written.(map[string]any)
		for key, value := range given {
			requireKept(t, value, object[key])
		}
	case []any:
		list, _ := written.([]any)
		require.Len(t, list, len(given))
		for i := range given {
			requireKept(t, given[i], list[i])
		}
	case string:
		if text, _ := written.(string); text != given {
			require.Equal(t, meaning(given), meaning(text))
		}
	default:
		if given != json.Number("-0") {
			require.Equal(t, given, written)
		}
	}
}

func meaning(text string) any {
	if at, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return at.UTC()
	} else if length, err := time.ParseDuration(text); err == nil {
		return length
	} else if data, err := base64.StdEncoding.DecodeString(text); err == nil {
		return data
	}
	return text
}
