package runtime

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/limits"
)

// ListReplicas implements RuntimeService.
func (s *Service) ListReplicas(ctx context.Context, _ *runtimev1.ListReplicasRequest) (*runtimev1.ListReplicasResponse, error) {
	leases, err := s.journal.Leases(ctx)
	reply := &runtimev1.ListReplicasResponse{}
	for _, lease := range leases {
		reply.Items = append(reply.Items, &runtimev1.Replica{Id: lease.Replica, Alive: lease.Alive, LeaseUntil: timestamppb.New(lease.Until)})
	}
	return reply, err
}

// ForgetReplica implements RuntimeService.
func (s *Service) ForgetReplica(ctx context.Context, request *runtimev1.ForgetReplicaRequest) (*runtimev1.ForgetReplicaResponse, error) {
	if err := limits.RequiredName("id", request.Id); err != nil {
		return nil, err
	}
	reply := &runtimev1.ForgetReplicaResponse{}
	return reply, s.actOnce(ctx, request, reply, func() error { return s.engine.ForgetReplica(ctx, request.Id, callerName(ctx), reply) })
}
