package supervise

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/reins-dev/reins/internal/sqldb"
)

const instrumentation = "github.com/reins-dev/reins/services/supervise"

func newDecisionTime() (metric.Float64Histogram, error) {
	return otel.Meter(instrumentation).Float64Histogram("reins.decision.duration", metric.WithUnit("s"),
		metric.WithDescription("Time from a park to its decision."),
		metric.WithExplicitBucketBoundaries(1, 5, 15, 60, 300, 900, 3600, 4*3600, 24*3600, 7*24*3600))
}

// backlog is what waits in one tenant's inbox.
type backlog struct {
	tenant string
	count  int64
	oldest place
}

// measureBacklogs reports the same figures on every replica.
func (s *Service) measureBacklogs() (metric.Registration, error) {
	meter := otel.Meter(instrumentation)
	count, countErr := meter.Int64ObservableGauge("reins.pending.count", metric.WithUnit("{action}"),
		metric.WithDescription("Actions that wait for a decision."))
	age, ageErr := meter.Float64ObservableGauge("reins.pending.oldest_age", metric.WithUnit("s"),
		metric.WithDescription("How long the oldest pending action has waited."))
	if err := errors.Join(countErr, ageErr); err != nil {
		return nil, err
	}
	return meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		backlogs, err := s.backlogs(ctx)
		if err != nil {
			return err
		}
		for _, b := range backlogs {
			var waited time.Duration
			if b.oldest.seq > 0 {
				oldest, err := s.load(ctx, b.tenant, []row{{created: b.oldest}})
				if err != nil {
					return err
				}
				waited = time.Since(oldest[0].GetParkedAt().AsTime())
			}
			tenant := metric.WithAttributes(attribute.String("tenant", b.tenant))
			observer.ObserveInt64(count, b.count, tenant)
			observer.ObserveFloat64(age, waited.Seconds(), tenant)
		}
		return nil
	}, count, age)
}

func (s *Service) backlogs(ctx context.Context) ([]backlog, error) {
	const oldest = ` FROM actions WHERE actions.tenant = backlogs.tenant AND status = $1 ORDER BY seq LIMIT 1), 0)`
	return sqldb.All(ctx, s.db, func(scan sqldb.Scan) (b backlog, err error) {
		err = scan(&b.tenant, &b.count, &b.oldest.seq, &b.oldest.chunk)
		return b, err
	}, `SELECT tenant, pending, coalesce((SELECT seq`+oldest+`, coalesce((SELECT chunk`+oldest+` FROM backlogs`, int64(pending))
}
