package runtime

import (
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// GetSessionContext implements RuntimeService.
func (s *Service) GetSessionContext(ctx context.Context, request *runtimev1.GetSessionContextRequest) (*runtimev1.GetSessionContextResponse, error) {
	_, state, err := s.knownSession(ctx, request)
	if err != nil {
		return nil, err
	}
	report, err := s.engine.Context(ctx, state)
	return &runtimev1.GetSessionContextResponse{Context: report}, err
}
