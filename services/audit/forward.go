package audit

import (
	"context"
	"log/slog"
	"time"

	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/internal/sqldb"
)

const (
	forwardEvery = time.Second
	// longestRest is the pause after a collector has failed many times.
	longestRest = 30 * time.Second
)

// forwarder sends every entry to a collector at least once, in order. One replica does so at a time.
type forwarder struct {
	*Service
	to     *collector
	logger *slog.Logger
}

// newForwarder returns nil if there is no collector.
func newForwarder(s *Service, config Collector) (*forwarder, error) {
	if config.URL == "" {
		return nil, nil
	}
	to, err := newCollector(config)
	return &forwarder{s, to, s.projector.Log}, err
}

func (f *forwarder) run(ctx context.Context) {
	defer f.to.client.CloseIdleConnections()
	for rest := forwardEvery; ; rest = min(2*rest, longestRest) {
		err := f.db.Lead(ctx, "forwarder", func(ctx context.Context) error {
			for {
				sent, err := f.round(ctx)
				if err != nil {
					return err
				}
				if rest = forwardEvery; !sent && pause.For(ctx, forwardEvery) != nil {
					return ctx.Err()
				}
			}
		})
		if ctx.Err() != nil {
			return
		}
		f.logger.Warn("audit entries were not sent to the collector; will try again", "error", err)
		if pause.For(ctx, rest) != nil {
			return
		}
	}
}

// backlog is the part of a tenant's log that the collector lacks.
type backlog struct {
	tenant      string
	after, upTo int64
}

// round sends one request for each tenant that is behind, so that none starves another.
func (f *forwarder) round(ctx context.Context) (sent bool, _ error) {
	backlogs, err := sqldb.All(ctx, f.db, func(scan sqldb.Scan) (b backlog, err error) {
		err = scan(&b.tenant, &b.after, &b.upTo)
		return b, err
	}, `SELECT trees.tenant, COALESCE(seq, 0), size FROM trees LEFT JOIN forwarded ON forwarded.tenant = trees.tenant WHERE size > COALESCE(seq, 0)`)
	if err != nil {
		return false, err
	}
	for _, b := range backlogs {
		records, err := f.lines(ctx, b.tenant, b.after, b.upTo)
		if err != nil {
			return false, err
		}
		if len(records) == 0 {
			continue
		}
		rejected, err := f.to.send(ctx, f.signer.store, records)
		if err != nil {
			return false, err
		}
		last := records[len(records)-1].Seq
		if rejected.GetRejectedLogRecords() > 0 {
			f.logger.Error("the collector rejected audit entries for good", "tenant", b.tenant, "after", b.after, "upTo", last,
				"count", rejected.GetRejectedLogRecords(), "reason", rejected.GetErrorMessage())
		}
		if err := f.db.Write(ctx, func(tx sqldb.Tx) error {
			tx.Exec(`INSERT INTO forwarded VALUES ($1, $2) ON CONFLICT (tenant) DO UPDATE SET seq = excluded.seq WHERE forwarded.seq < excluded.seq`, b.tenant, last)
			return nil
		}); err != nil {
			return false, err
		}
		sent = true
	}
	return sent, nil
}
