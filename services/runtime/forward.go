package runtime

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/internal/engine"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// passedOnKey marks a call that has been passed on once, so that it cannot go round.
const passedOnKey = "reins-passed-on"

func passedOn(ctx context.Context) bool {
	return len(metadata.ValueFromIncomingContext(ctx, passedOnKey)) > 0
}

// Peer is a connection to another replica.
type Peer interface {
	grpc.ClientConnInterface
	// Ready waits briefly for the replica to take calls.
	Ready(context.Context) error
	Close() error
}

// passOn returns err, unless that says which replica must answer: then it makes the call there. The call carries the
// caller's own token, so that replica guards and audits it like any other. If it is out of reach, err stands.
func (s *Service) passOn(ctx context.Context, err error, idempotencyKey string, call func(context.Context, Peer) error) error {
	elsewhere, ok := errors.AsType[*engine.Elsewhere](err)
	if !ok || s.dial == nil || passedOn(ctx) {
		return err
	}
	leases, listErr := s.journal.Leases(ctx)
	if listErr != nil {
		return listErr
	}
	for _, lease := range leases {
		if lease.Replica != elsewhere.Replica || !lease.Alive {
			continue
		}
		peer, cause := s.dial(lease.Address)
		if cause == nil {
			defer peer.Close()
			cause = peer.Ready(ctx)
		}
		if cause != nil {
			s.engine.Log.WarnContext(ctx, "another replica is out of reach; check its --advertise", "replica", lease.Replica, "address", lease.Address, "error", cause)
			return err
		}
		headers := metadata.Pairs("authorization", "Bearer "+auth.Secret(ctx), passedOnKey, "1")
		if idempotencyKey != "" {
			headers.Set("idempotency-key", idempotencyKey)
		}
		if err := call(metadata.NewOutgoingContext(ctx, headers), peer); err != nil {
			return fault.From(err)
		}
		return nil
	}
	return err
}

// orElsewhere is passOn for the unary call that is being served.
func (s *Service) orElsewhere(ctx context.Context, method string, request, reply proto.Message, err error) error {
	return s.passOn(ctx, err, auth.IdempotencyKey(ctx), func(ctx context.Context, peer Peer) error {
		return peer.Invoke(ctx, method, request, reply)
	})
}

// ensureStarted starts an agent here, or on the replica that keeps its durable files.
func (s *Service) ensureStarted(ctx context.Context, key journal.Key) error {
	_, err := s.engine.StartAgent(ctx, key, callerName(ctx))
	return s.passOn(ctx, err, "", func(ctx context.Context, peer Peer) error {
		_, err := runtimev1.NewRuntimeServiceClient(peer).StartAgent(ctx, &runtimev1.StartAgentRequest{Agent: key.Agent})
		return err
	})
}
