package audit

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/reins-dev/reins/client/verify"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

// GetProof implements the RPC.
func (s *Service) GetProof(ctx context.Context, request *auditv1.GetProofRequest) (*auditv1.GetProofResponse, error) {
	seq := request.GetSeq()
	if seq < 1 {
		return nil, fault.Field("seq", "is required, and counts from 1")
	}
	head, err := s.signHead(ctx, request.GetExtends())
	if err != nil {
		return nil, err
	}
	caller := auth.From(ctx)
	entries, err := s.prove(ctx, head, search{caller: caller, tenant: caller.GetTenant(), after: seq - 1, upTo: min(seq, head.Size)})
	if err != nil || len(entries) == 0 {
		return nil, cmp.Or(err, error(fault.New(fault.NotFound, "the audit log has no entry %d", seq)))
	}
	receipt, err := s.seal(head, entries, nil)
	return &auditv1.GetProofResponse{Receipt: receipt}, err
}

// GetReceipt implements the RPC.
func (s *Service) GetReceipt(ctx context.Context, request *auditv1.GetReceiptRequest) (*auditv1.GetReceiptResponse, error) {
	caller, id := auth.From(ctx), request.GetPendingId()
	wanted, err := filterOf(caller, &auditv1.ListEntriesRequest{PendingId: id})
	if err := cmp.Or(limits.RequiredName("pendingId", id), err); err != nil {
		return nil, err
	}
	head, err := s.signHead(ctx, request.GetExtends())
	if err != nil {
		return nil, err
	}
	entries, err := s.prove(ctx, head, search{filter: wanted, tenant: caller.GetTenant(), upTo: head.Size})
	if err != nil || len(entries) == 0 {
		return nil, cmp.Or(err, error(fault.New(fault.NotFound, "the audit log has no pending action %q", id)))
	}
	summary, err := verify.Summarize(entries)
	if err != nil {
		return nil, err
	}
	receipt, err := s.seal(head, entries, summary)
	return &auditv1.GetReceiptResponse{Receipt: receipt}, err
}

// prove returns what a search finds, with inclusion proofs.
func (s *Service) prove(ctx context.Context, head signedHead, q search) (entries []*auditv1.ProvenEntry, _ error) {
	err := s.walk(ctx, q, func(entry *auditv1.Entry, line []byte) bool {
		entries = append(entries, &auditv1.ProvenEntry{Seq: entry.GetSeq(), Line: string(line)})
		return true
	})
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		proof, err := tlog.ProveRecord(head.Size, entry.Seq-1, head.hashes)
		if err != nil {
			return nil, err
		}
		if tlog.CheckRecord(proof, head.Size, head.Root, entry.Seq-1, tlog.RecordHash([]byte(entry.Line))) != nil {
			return nil, fmt.Errorf("audit entry %d of tenant %s is not the one that was hashed: the database has been changed", entry.Seq, q.tenant)
		}
		entry.Proof = proofBytes(proof)
	}
	return entries, nil
}

func (s *Service) seal(head signedHead, entries []*auditv1.ProvenEntry, summary *auditv1.Summary) (receipt *auditv1.Receipt, err error) {
	receipt = &auditv1.Receipt{Format: verify.ReceiptFormat, Summary: summary, Entries: entries, Checkpoint: head.note, Consistency: head.consistency}
	receipt.Contents, err = s.signer.sign(head.tenant, verify.Contents(head.Checkpoint, receipt))
	return receipt, err
}
