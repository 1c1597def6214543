package audit

import (
	"context"
	"net/url"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/reins-dev/reins/client/verify"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
)

// GetKeys implements the RPC.
func (s *Service) GetKeys(ctx context.Context, _ *auditv1.GetKeysRequest) (*auditv1.GetKeysResponse, error) {
	return &auditv1.GetKeysResponse{Keys: s.signer.publicKeys(auth.From(ctx).GetTenant())}, s.signer.check(ctx)
}

// GetCheckpoint implements the RPC.
func (s *Service) GetCheckpoint(ctx context.Context, request *auditv1.GetCheckpointRequest) (*auditv1.GetCheckpointResponse, error) {
	head, err := s.signHead(ctx, request.GetExtends())
	if err != nil {
		return nil, err
	}
	return &auditv1.GetCheckpointResponse{Checkpoint: head.note, Size: head.Size, Consistency: head.consistency}, nil
}

// signedHead is the caller's log as it stands.
type signedHead struct {
	verify.Checkpoint
	tenant      string
	note        string
	consistency [][]byte
	hashes      tlog.HashReader
}

// signHead signs the caller's log, and proves that it extends an older size. Only the head of a log that has caught
// up is ever signed: after a restore that is past the entry that changes the origin.
func (s *Service) signHead(ctx context.Context, extends int64) (head signedHead, err error) {
	tenant := auth.From(ctx).GetTenant()
	if err := s.signer.check(ctx); err != nil {
		return head, err
	}
	if err := s.projector.Sync(ctx); err != nil {
		return head, err
	}
	tree, err := readTree(ctx, s.db, tenant)
	if err != nil {
		return head, err
	}
	if extends < 0 || extends > tree.Size {
		return head, fault.Field("extends", "the log has %d entries, so it does not extend one of %d", tree.Size, extends)
	}
	head.tenant, head.Size, head.Root, head.hashes = tenant, tree.Size, tree.Root(), s.hashReader(ctx, tenant)
	if head.Origin, err = s.origin(ctx, tenant, tree.Size); err != nil {
		return head, err
	}
	if extends > 0 {
		proof, err := tlog.ProveTree(tree.Size, extends, head.hashes)
		if err != nil {
			return head, err
		}
		head.consistency = proofBytes(proof)
	}
	head.note, err = s.signer.sign(tenant, head.Text())
	return head, err
}

// origin names a log of some size. No two histories have the same one.
func (s *Service) origin(ctx context.Context, tenant string, size int64) (string, error) {
	era, err := s.log.EraAt(ctx, tenant, size)
	if err != nil {
		return "", err
	}
	logID, err := s.logID(ctx, era)
	return "reins/" + s.signer.store + "/" + logID + "/" + url.PathEscape(tenant), err
}
