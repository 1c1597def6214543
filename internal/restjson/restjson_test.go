package restjson_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/restjson"
)

func approve(input string) *supervisev1.Decision {
	return &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{InputJson: input}}}
}

func TestForms(t *testing.T) {
	at := timestamppb.New(time.Date(2030, 1, 31, 9, 0, 0, 5e8, time.UTC))
	for want, message := range map[string]proto.Message{
		`{"kind":"approve","forSession":false}`:               approve(""),
		`{"kind":"approve","input":null,"forSession":false}`:  approve("null"),
		`{"kind":"approve","input":false,"forSession":false}`: approve("false"),
		`{"kind":"approve","input":{"z": 12345678901234567890, "a":1.10,"s":"\u0041<"},"forSession":false}`: approve(
			`{"z": 12345678901234567890, "a":1.10,"s":"\u0041<"}`),
		`{"items":[],"feedCursor":""}`:       &supervisev1.ListPendingResponse{},
		`{"id":"u","attested":false}`:        &supervisev1.OriginUser{Id: "u", Attested: new(false)},
		`{"turnId":"t","status":"parked"}`:   &runtimev1.Turn{TurnId: "t", Status: runtimev1.TurnStatus_TURN_STATUS_PARKED},
		`{"id":"p","wait":"24h"}`:            &supervisev1.GetPendingRequest{Id: "p", Wait: durationpb.New(24 * time.Hour)},
		`{"id":"p","wait":"1m30s"}`:          &supervisev1.GetPendingRequest{Id: "p", Wait: durationpb.New(90 * time.Second)},
		`{"policy":"ops","scope":["a"]}`:     &supervisev1.Answerers{Policy: "ops", ScopeJson: `["a"]`},
		`{"position":9007199254740993}`:      &runtimev1.GetHeadResponse{Position: 9007199254740993},
		`{"error":"e","message":"a\n\"b\""}`: &supervisev1.SuperviseError{Error: "e", Message: "a\n\"b\""},
		`{"kind":"pending.updated","cursor":"7","at":"2030-01-31T09:00:00.5Z","pendingId":"p","queued":0}`: &supervisev1.InboxEvent{
			Cursor: "7", At: at, Change: &supervisev1.InboxEvent_PendingUpdated{PendingUpdated: &supervisev1.PendingUpdated{PendingId: "p"}},
		},
	} {
		got, err := restjson.Marshal(message)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
		back := message.ProtoReflect().New().Interface()
		require.NoError(t, restjson.Unmarshal([]byte("\uFEFF "+want+"\n"), back))
		assert.True(t, proto.Equal(message, back), want)
	}
}

func TestRawValuesStayInTheirPlace(t *testing.T) {
	got, err := restjson.Marshal(approve("{\r\n \"a\": 1.0\n}"))
	require.NoError(t, err)
	assert.Equal(t, `{"kind":"approve","input":{"a":1.0},"forSession":false}`, string(got))

	_, err = restjson.Marshal(approve(`1,"kind":"reject"`))
	assert.ErrorContains(t, err, "input")
}

func TestTheTagMayComeLast(t *testing.T) {
	var got supervisev1.Decision
	require.NoError(t, restjson.Unmarshal([]byte(`{ "input" : [1, 2] , "kind" : "approve" }`), &got))
	assert.Equal(t, "[1, 2]", got.GetApprove().GetInputJson())
}

func TestBadInputNamesTheField(t *testing.T) {
	decision, ask, token := &supervisev1.Decision{}, &runtimev1.CreateAskRequest{}, &runtimev1.CreateTokenRequest{}
	for _, c := range []struct {
		into       proto.Message
		body, want string
	}{
		{decision, ``, "body: is empty"},
		{decision, `null`, "body: must be an object"},
		{decision, `{"kind":"approve"} {}`, "body: has more"},
		{decision, `{"kind":"approve"`, "body: is not valid JSON"},
		{decision, `{}`, "kind: is required"},
		{decision, `{"kind":"maybe"}`, "kind: must be one of approve, reject"},
		{decision, `{"kind":1}`, "kind: must be one of"},
		{decision, `{"kind":"approve","imput":1}`, "imput: is not a known field; the fields are kind, input, forSession"},
		{decision, `{"kind":"approve","inputJson":"1"}`, "inputJson: is not a known"},
		{decision, `{"kind":"approve","note":"x"}`, "note: is not a known"},
		{decision, `{"kind":"reject","kind":"approve"}`, "kind: appears twice"},
		{decision, `{"kind":"approve","input":{"a":1,"\u0061":2}}`, "input.a: appears twice"},
		{decision, `{"kind":"approve","forSession":"true"}`, "forSession: must be true or false"},
		{decision, `{"kind":"reject","note":null}`, "note: must be a string"},
		{decision, "{\"kind\":\"reject\",\"note\":\"\xff\"}", "note: is not valid JSON: invalid UTF-8"},
		{decision, `{"kind":"reject","note":"\ud800"}`, "note: is not valid JSON"},
		{decision, `{"kind":"approve","input":` + strings.Repeat("[", 100_000), "input.0.0"},
		{ask, `{"origin":{"principal":{}}}`, "origin.principal: is not a known"},
		{ask, `{"origin":{"raw":null}}`, "origin.raw: is not a known"},
		{ask, `{"origin":{"user":{"id":7}}}`, "origin.user.id: must be a string"},
		{ask, `{"answerers":{}}`, "answerers: must be either"},
		{ask, `{"answerers":{"user":""}}`, "answerers: must be either"},
		{ask, `{"answerers":{"user":"a","policy":"b"}}`, "answerers: must be either"},
		{ask, `{"answerers":{"user":"","policy":"b"}}`, "answerers: must be either"},
		{ask, `{"answerers":{"user":"a","scope":1}}`, "answerers: must be either"},
		{token, `{"scopes":"ask"}`, "scopes: must be an array"},
		{token, `{"scopes":["ask",1]}`, "scopes[1]: must be a string"},
		{token, `{"ttl":30}`, "ttl: must be a duration"},
		{&runtimev1.ListAgentsRequest{}, `{"limit":4294967296}`, "limit: must be a whole number from 0 to 4294967295"},
		{&runtimev1.Turn{}, `{"status":"unspecified"}`, "status: must be one of queued,"},
	} {
		err := restjson.Unmarshal([]byte(c.body), c.into)
		require.True(t, fault.Is(err, fault.Invalid), "%.80s: %v", c.body, err)
		assert.True(t, strings.HasPrefix(err.Error(), c.want), "%.80s: %v", c.body, err)
		assert.Less(t, len(err.Error()), 400)
	}
}
