package schematest_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reins-dev/reins/internal/restjson/schematest"
)

type recorder struct {
	testing.TB
	ours, others int
}

func (r *recorder) Errorf(_ string, args ...any) {
	if len(args) > 1 && args[1] == "our schema" {
		r.ours++
	} else {
		r.others++
	}
}

func TestOurSchemaKeepsTheContractsRules(t *testing.T) {
	const pending = `{"id":"p","agent":"a","session":"s","turnId":"t","inputId":"i","prompt":"?","queued":0,"parkedAt":"2030-01-31T09:00:00Z","status":"pending"}`
	const resolution = `{"outcome":"answered","at":"2030-01-31T09:00:00Z"}`
	with := func(old, replacement string) string { return strings.Replace(pending, old, replacement, 1) }
	schematest.Check(t, "PendingAction", []byte(pending))
	schematest.Check(t, "PendingPage", []byte(`{"items":[`+with(`"pending"`, `"answered","resolution":`+resolution)+`],"feedCursor":"1"}`))
	schematest.Check(t, "InboxEvent", []byte(`{"kind":"pending.later","cursor":"1","at":"2030-01-31T09:00:00Z"}`))
	schematest.Check(t, "Decision", []byte(`{"kind":"approve","input":null}`))

	for body, name := range map[string]string{
		with(`"queued":0`, `"queued":"0"`):                                    "PendingAction",
		with(`"queued":0`, `"queued":-1`):                                     "PendingAction",
		with(`"queued":0,`, ``):                                               "PendingAction",
		with(`T09:00:00Z`, ``):                                                "PendingAction",
		with(`"pending"`, `"answered"`):                                       "PendingAction",
		with(`"pending"`, `"pending","resolution":`+resolution):               "PendingAction",
		`{"source":"s","kind":"k","channelId":"c","raw":{}}`:                  "PendingOrigin",
		`{"user":"a","policy":"b"}`:                                           "Answerers",
		`{"kind":"approve","imput":1}`:                                        "Decision",
		`{"kind":"maybe"}`:                                                    "Decision",
		`{"kind":"pending.updated","cursor":"1","at":"2030-01-31T09:00:00Z"}`: "InboxEvent",
		`{"code":3,"message":"m"}`:                                            "SuperviseError",
	} {
		seen := &recorder{TB: t}
		schematest.Check(seen, name, []byte(body))
		assert.Equal(t, 1, seen.ours, body)
	}
}

func TestRepliesAreCheckedByTheirRoute(t *testing.T) {
	failures := func(path, body string) int {
		seen := &recorder{TB: t}
		schematest.CheckReply(seen, &http.Response{
			StatusCode: http.StatusOK,
			Header:     http.Header{"Content-Type": {"application/json"}},
			Request:    httptest.NewRequest(http.MethodGet, path, nil),
		}, []byte(body))
		return seen.ours + seen.others
	}
	const turn = "/v1/agents/a/sessions/x%2Fy/turns/t"
	assert.Zero(t, failures(turn, `{"turnId":"t","status":"parked"}`))
	assert.NotZero(t, failures(turn, `{"turnId":"t","status":"TURN_STATUS_PARKED"}`))
	assert.NotZero(t, failures("/v1/undocumented", `{}`))
}
