package runtime

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/site"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

func checkpointer(box sandbox.Sandbox) (sandbox.Checkpointer, error) {
	return able[sandbox.Checkpointer](box, "make checkpoints")
}

func (s *Service) withCheckpoints(ctx context.Context, key journal.Key, use func(sandbox.Checkpointer) error) error {
	return s.engine.InSandbox(ctx, key, func(box sandbox.Sandbox) error {
		saver, err := checkpointer(box)
		if err != nil {
			return err
		}
		return use(saver)
	})
}

func checkpointOf(saved sandbox.Checkpoint) *runtimev1.SandboxCheckpoint {
	return &runtimev1.SandboxCheckpoint{Id: saved.ID, Comment: saved.Comment, CreatedAt: timestamppb.New(saved.Created)}
}

// CheckpointSandbox implements RuntimeService.
func (s *Service) CheckpointSandbox(ctx context.Context, request *runtimev1.CheckpointSandboxRequest) (*runtimev1.CheckpointSandboxResponse, error) {
	key, err := agentKey(ctx, request)
	if err := cmp.Or(err, limits.OptionalName("comment", request.Comment)); err != nil {
		return nil, err
	}
	reply := &runtimev1.CheckpointSandboxResponse{}
	err = s.actOnce(ctx, request, reply, func() error {
		return s.withCheckpoints(ctx, key, func(saver sandbox.Checkpointer) error {
			return s.audited(ctx, key, request, "checkpoint", map[string]string{"comment": request.Comment}, func() (string, error) {
				saved, err := saver.Checkpoint(ctx, request.Comment)
				reply.Checkpoint = checkpointOf(saved)
				return "made " + saved.ID, site.Blame(ctx, "sandbox", err)
			})
		})
	})
	return reply, s.orElsewhere(ctx, runtimev1.RuntimeService_CheckpointSandbox_FullMethodName, request, reply, err)
}

// ListSandboxCheckpoints implements RuntimeService.
func (s *Service) ListSandboxCheckpoints(ctx context.Context, request *runtimev1.ListSandboxCheckpointsRequest) (*runtimev1.ListSandboxCheckpointsResponse, error) {
	key, err := agentKey(ctx, request)
	if err != nil {
		return nil, err
	}
	reply := &runtimev1.ListSandboxCheckpointsResponse{}
	err = s.withCheckpoints(ctx, key, func(saver sandbox.Checkpointer) error {
		all, err := saver.Checkpoints(ctx)
		for _, saved := range all {
			reply.Items = append(reply.Items, checkpointOf(saved))
		}
		return site.Blame(ctx, "sandbox", err)
	})
	return reply, s.orElsewhere(ctx, runtimev1.RuntimeService_ListSandboxCheckpoints_FullMethodName, request, reply, err)
}

// RestoreSandbox implements RuntimeService.
func (s *Service) RestoreSandbox(ctx context.Context, request *runtimev1.RestoreSandboxRequest) (*runtimev1.RestoreSandboxResponse, error) {
	key, err := agentKey(ctx, request)
	if err := cmp.Or(err, limits.RequiredName("id", request.Id)); err != nil {
		return nil, err
	}
	reply := &runtimev1.RestoreSandboxResponse{}
	err = s.actOnce(ctx, request, reply, func() error {
		return s.engine.Alone(ctx, key, func(box sandbox.Sandbox, attached bool) error {
			saver, err := checkpointer(box)
			if err != nil {
				return err
			}
			if attached && !request.Force {
				return fault.Field("force", "is required, since the files are attached: a restore deletes all that was added since the checkpoint, by anyone")
			}
			return s.audited(ctx, key, request, "restore", map[string]string{"id": request.Id}, func() (string, error) {
				return "", blame(ctx, "id", saver.Restore(ctx, request.Id))
			})
		})
	})
	return reply, s.orElsewhere(ctx, runtimev1.RuntimeService_RestoreSandbox_FullMethodName, request, reply, err)
}

// DeleteSandboxCheckpoint implements RuntimeService.
func (s *Service) DeleteSandboxCheckpoint(ctx context.Context, request *runtimev1.DeleteSandboxCheckpointRequest) (*runtimev1.DeleteSandboxCheckpointResponse, error) {
	key, err := agentKey(ctx, request)
	if err := cmp.Or(err, limits.RequiredName("id", request.Id)); err != nil {
		return nil, err
	}
	reply := &runtimev1.DeleteSandboxCheckpointResponse{}
	err = s.actOnce(ctx, request, reply, func() error {
		return s.withCheckpoints(ctx, key, func(saver sandbox.Checkpointer) error {
			return s.audited(ctx, key, request, "delete-checkpoint", map[string]string{"id": request.Id}, func() (string, error) {
				return "", blame(ctx, "id", saver.DeleteCheckpoint(ctx, request.Id))
			})
		})
	})
	return reply, s.orElsewhere(ctx, runtimev1.RuntimeService_DeleteSandboxCheckpoint_FullMethodName, request, reply, err)
}
