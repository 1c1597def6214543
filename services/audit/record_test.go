package audit

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/projector/journaltest"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

func handoffs(prefix string, count int) *auditv1.RecordEventsRequest {
	request := &auditv1.RecordEventsRequest{}
	for i := range count {
		request.Events = append(request.Events, &auditv1.Event{
			Id: fmt.Sprintf("%s-%05d", prefix, i), Agent: "triage", Session: fmt.Sprint("s-", i/50), At: timestamppb.New(time.Unix(1896080400, 0)),
			Kind: &auditv1.Event_AgentHandoff{AgentHandoff: &auditv1.AgentHandoff{From: "triage", To: "billing"}},
		})
	}
	return request
}

func eventsOf(t *testing.T, events ...string) *auditv1.RecordEventsRequest {
	request := &auditv1.RecordEventsRequest{}
	require.NoError(t, restjson.Unmarshal([]byte(`{"events":[`+strings.Join(events, ",")+`]}`), request))
	return request
}

func TestAnEventIsRecordedOnceAndAsItsCallers(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		ctx := w.as("acme")
		s, _ := w.start(at)
		follower := s
		if at.Postgres != "" {
			follower, _ = w.start(at)
		}
		w.Append(&runtimev1.Entry{Tenant: "acme", Era: "e_1", Events: []*runtimev1.Event{{Kind: &runtimev1.Event_Restored{Restored: &runtimev1.Restored{}}}}})
		stream := journaltest.Open(ctx, follower.WatchEntries, &auditv1.WatchEntriesRequest{Source: "recorded"})
		defer stream.Close()

		const pause = `{"id":"é\"\\1","kind":"turn.interrupted","agent":"a","at":"2030-01-31T09:00:00Z","type":"custom","payload":{"seq":0,"a":1.10}}`
		const resume = `{"id":"2","kind":"turn.resumed","agent":"a"}`
		reply, err := s.RecordEvents(ctx, eventsOf(t, pause, pause))
		require.NoError(t, err)
		assert.Equal(t, []uint32{1, 1}, []uint32{reply.GetRecorded(), reply.GetDuplicates()})
		entry := stream.Next().GetEntry()
		entry.At = nil
		line, err := restjson.Marshal(entry)
		require.NoError(t, err)
		assert.Regexp(t, `^\Q{"kind":"turn.interrupted","seq":2,"tenant":"acme","actor":"auditor","agent":"a","logId":"e_1",`+
			`"recorded":{"by":"auditor","tokenId":"k_1","eventId":"é\"\\1","at":"2030-01-31T09:00:00Z"},"type":"custom",\E.*"value":{"seq":0,"a":1.10}}}$`, string(line))

		_, err = s.RecordEvents(ctx, eventsOf(t, resume, strings.Replace(pause, "1.10", "1.1", 1)))
		assert.ErrorContains(t, err, "events.1.id: was already used")
		reply, err = follower.RecordEvents(ctx, eventsOf(t, pause, resume))
		require.NoError(t, err)
		assert.Equal(t, []uint32{1, 1}, []uint32{reply.GetRecorded(), reply.GetDuplicates()})

		for _, token := range []*runtimev1.Token{{Name: "bo", Tenant: "acme"}, {Name: "auditor", Tenant: "other"}} {
			reply, err = s.RecordEvents(journaltest.As(t, token), eventsOf(t, resume))
			require.NoError(t, err)
			assert.EqualValues(t, 1, reply.GetRecorded())
		}
		assert.Len(t, listAll(ctx, t, s, &auditv1.ListEntriesRequest{Source: "recorded", Kind: "turn"}), 3)
		assert.Len(t, listAll(ctx, t, s, &auditv1.ListEntriesRequest{Source: "runtime"}), 1)
	})
}

func TestABadEventNamesItsFieldAndSpoilsItsBatch(t *testing.T) {
	w := newWorld(t)
	s, _ := w.start(sqldb.Location{Dir: t.TempDir()})
	const good = `{"id":"1","kind":"turn.resumed","agent":"a"}`
	for bad, field := range map[string]string{
		`{"kind":"turn.resumed","agent":"a"}`:                                                   "id",
		`{"id":"1","kind":"turn.resumed","agent":"a","session":"s"}`:                            "id",
		`{"id":"2","kind":"turn.resumed","agent":"b"}`:                                          "agent",
		`{"id":"2","kind":"turn.resumed"}`:                                                      "agent",
		`{"id":"2","kind":"turn.resumed","agent":"a","session":"\u0000"}`:                       "session",
		`{"id":"2","kind":"turn.interrupted","agent":"a"}`:                                      "type",
		`{"id":"2","kind":"agent.handoff","agent":"a"}`:                                         "to",
		`{"id":"2","kind":"agent.handoff","agent":"a","to":"` + strings.Repeat("x", 257) + `"}`: "to",
	} {
		_, err := s.RecordEvents(w.as("acme", "a"), eventsOf(t, good, bad))
		assert.ErrorContains(t, err, "events.1."+field+":", bad)
	}
	_, err := s.RecordEvents(w.as("acme"), &auditv1.RecordEventsRequest{Events: []*auditv1.Event{{Id: "1"}}})
	assert.ErrorContains(t, err, "events.0.kind:")
	_, err = s.RecordEvents(w.as("acme"), handoffs("e", limits.Events+1))
	assert.ErrorContains(t, err, "over the limit")
	assert.Empty(t, listAll(w.as("acme"), t, s, &auditv1.ListEntriesRequest{}))
}

func TestEveryKindOfEventIsAKindOfEntry(t *testing.T) {
	entry := restjson.Shape((&auditv1.Entry{}).ProtoReflect().Descriptor())
	for _, kind := range restjson.Shape((&auditv1.Event{}).ProtoReflect().Descriptor()).Variants {
		require.NotNil(t, entry.Variant(kind.Name), kind.Name)
		if kind.Name != "turn.interrupted" {
			assert.Equal(t, entry.Variant(kind.Name).Message.Desc, kind.Message.Desc)
		}
	}
}

func TestAnIDIsForgottenOnlyOnceItIsOld(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		ctx := w.as("acme")
		s, _ := w.start(at)
		record := func(prefix string) uint32 {
			reply, err := s.RecordEvents(ctx, handoffs(prefix, 3))
			require.NoError(t, err)
			return reply.GetRecorded()
		}
		age := func(by time.Duration) {
			require.NoError(t, s.db.Write(ctx, func(tx sqldb.Tx) error {
				tx.Exec(`UPDATE events SET at = at - $1`, by.Microseconds())
				return nil
			}))
		}
		record("old")
		record("older")
		age(2 * time.Hour)
		record("young")
		age(limits.Memory - time.Hour)
		assert.Zero(t, record("young"))
		var kept int64
		_, err := sqldb.One(ctx, s.db, []any{&kept}, `SELECT COUNT(*) FROM events`)
		require.NoError(t, err)
		assert.EqualValues(t, 3, kept)
	})
}
