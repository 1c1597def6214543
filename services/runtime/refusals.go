package runtime

import (
	"cmp"
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// RecordRefusal implements JournalService. Repeats add nothing, so neither a retry nor a flood grows the journal.
// The entry is the tenant's, since a refusal changes no session.
func (s *Service) RecordRefusal(ctx context.Context, request *runtimev1.RecordRefusalRequest) (*runtimev1.RecordRefusalResponse, error) {
	refusal := request.Refusal
	if err := cmp.Or(limits.RequiredName("pendingId", refusal.GetPendingId()), limits.RequiredName("by", refusal.GetBy()),
		limits.RequiredName("cause", refusal.GetCause())); err != nil {
		return nil, err
	}
	_, err := s.journal.Append(ctx, journal.Key{Tenant: request.Tenant}, func(tx *journal.Tx) error {
		if !tx.Refused(refusal) {
			tx.Emit(refusal)
		}
		return nil
	})
	return &runtimev1.RecordRefusalResponse{}, err
}
