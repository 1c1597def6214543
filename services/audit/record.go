package audit

import (
	"context"
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/sqldb"
)

// RecordEvents implements the RPC.
func (s *Service) RecordEvents(ctx context.Context, request *auditv1.RecordEventsRequest) (*auditv1.RecordEventsResponse, error) {
	caller, events := auth.From(ctx), request.GetEvents()
	if len(events) == 0 {
		return nil, fault.Field("events", "is required")
	} else if len(events) > limits.Events {
		return nil, fault.New(fault.TooLarge, "events: %d is over the limit of %d", len(events), limits.Events)
	}
	// Catching up first puts the events after all that the caller has seen, and after a restore's new id.
	head, err := s.log.SyncedHead(ctx, caller.GetTenant())
	if err != nil {
		return nil, err
	}
	era, err := s.log.EraAt(ctx, caller.GetTenant(), head)
	if err != nil {
		return nil, err
	}
	b, err := batchOf(caller, events, era)
	if err != nil {
		return nil, err
	}
	if err := s.projector.WriteAside(ctx, func(tx sqldb.Tx) error { return b.write(ctx, tx, caller) }); err != nil {
		return nil, err
	}
	return &auditv1.RecordEventsResponse{Recorded: uint32(len(b.drafts)), Duplicates: uint32(len(events) - len(b.drafts))}, nil
}

// batch is the events of one call, each id once.
type batch struct {
	drafts []draft
	byID   map[string]sighting
	// digests is a JSON object from id to digest, which lets one statement take them all on either database.
	digests string
	at      time.Time
}

// sighting is where an id first came.
type sighting struct {
	event, draft int
	digest       int64
}

func batchOf(caller auth.Principal, events []*auditv1.Event, era string) (*batch, error) {
	b := &batch{drafts: make([]draft, 0, len(events)), byID: make(map[string]sighting, len(events))}
	now, digests := timestamppb.Now(), []byte{'{'}
	var scratch []byte
	for i, event := range events {
		entry, err := entryOfEvent(caller, event)
		if err != nil {
			return nil, inEvent(i, err)
		}
		sum, err := digest(event, &scratch)
		if err != nil {
			return nil, err
		}
		if first, repeated := b.byID[event.Id]; repeated {
			if first.digest != sum {
				return nil, reusedID(i)
			}
			continue
		}
		entry.At, entry.LogId = now, era
		d, err := draftOf(entry)
		if err != nil {
			return nil, err
		}
		b.byID[event.Id], b.drafts = sighting{i, len(b.drafts), sum}, append(b.drafts, d)
		digests, _ = jsontext.AppendQuote(digests, event.Id) // The id is valid UTF-8.
		digests = append(strconv.AppendInt(append(digests, ':'), sum, 10), ',')
	}
	digests[len(digests)-1] = '}'
	b.digests, b.at = string(digests), now.AsTime()
	return b, nil
}

func inEvent(index int, err error) error {
	refusal := fault.From(err)
	return fault.New(refusal.Code, "events.%d.%s", index, refusal.Message)
}

func reusedID(index int) error {
	return inEvent(index, fault.Field("id", "was already used for a different event"))
}

// write appends the events that are new, and keeps only their drafts.
func (b *batch) write(ctx context.Context, tx sqldb.Tx, caller auth.Principal) error {
	recorder, err := recorderNumber(ctx, tx, caller)
	if err == nil {
		err = forgetOldIDs(ctx, tx, b.at)
	}
	if err != nil {
		return err
	}
	err = tx.Query(ctx, func(scan sqldb.Scan) error {
		var id string
		var stored int64
		if err := scan(&id, &stored); err != nil {
			return err
		}
		if b.byID[id].digest != stored {
			return reusedID(b.byID[id].event)
		}
		b.drafts[b.byID[id].draft].text = nil
		return nil
	}, `SELECT key, digest FROM (SELECT key, (SELECT digest FROM events WHERE recorder = $1 AND events.id = given.key) AS digest
		FROM json_each($2) AS given) AS seen WHERE digest IS NOT NULL`, recorder, b.digests)
	if b.drafts = slices.DeleteFunc(b.drafts, func(d draft) bool { return d.text == nil }); err != nil || len(b.drafts) == 0 {
		return err
	}
	tx.Exec(`INSERT INTO events SELECT $1, key, CAST(CAST(value AS TEXT) AS BIGINT), $3 FROM json_each($2) WHERE TRUE ON CONFLICT DO NOTHING`,
		recorder, b.digests, b.at.UnixMicro())
	end, err := readEnd(ctx, tx, caller.GetTenant())
	if err == nil {
		end.append(tx, b.drafts)
	}
	return err
}

// forgetOldIDs drops up to two old batches for each new one, which bounds the table with no long pause.
func forgetOldIDs(ctx context.Context, tx sqldb.Tx, now time.Time) error {
	for range 2 {
		var oldest int64
		found, err := sqldb.One(ctx, tx, []any{&oldest}, `SELECT at FROM events ORDER BY at LIMIT 1`)
		if !found || err != nil || now.Sub(time.UnixMicro(oldest)) <= limits.Memory {
			return err
		}
		tx.Exec(`DELETE FROM events WHERE at = $1`, oldest)
	}
	return nil
}

// recorderNumber keeps each principal's ids apart, so that nobody can take another's in advance.
func recorderNumber(ctx context.Context, tx sqldb.Tx, caller auth.Principal) (number int64, err error) {
	found, err := sqldb.One(ctx, tx, []any{&number}, `SELECT number FROM recorders WHERE tenant = $1 AND principal = $2`, caller.GetTenant(), caller.GetName())
	if err == nil && !found {
		_, err = sqldb.One(ctx, tx, []any{&number}, `INSERT INTO recorders SELECT COALESCE(MAX(number), 0) + 1, $1, $2 FROM recorders RETURNING number`,
			caller.GetTenant(), caller.GetName())
	}
	return number, err
}
