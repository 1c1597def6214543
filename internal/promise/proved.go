package promise

import (
	"context"
	"fmt"
	"strings"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/client/verify"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// mostReceipts keeps a long history's check short.
const mostReceipts = 25

// proved has the offline verifier judge a tenant's whole log, and the receipts of its latest actions.
func proved(ctx context.Context, admin *client.Client, inbox []*supervisev1.PendingAction) error {
	public, err := admin.Audit.GetKeys(ctx, &auditv1.GetKeysRequest{})
	if err != nil {
		return err
	}
	keys, err := verify.ParseKeys(strings.Join(public.GetKeys(), "\n"))
	if err != nil {
		return err
	}
	signed, err := admin.Audit.GetCheckpoint(ctx, &auditv1.GetCheckpointRequest{})
	if err != nil {
		return err
	}
	checkpoint, err := keys.Checkpoint(signed.GetCheckpoint())
	if err != nil {
		return err
	}
	var export strings.Builder
	if err := admin.ExportAudit(ctx, &export, 0); err != nil {
		return err
	}
	if _, err := verify.Export(strings.NewReader(export.String()), checkpoint); err != nil {
		return fmt.Errorf("the audit log: %w", err)
	}
	for _, action := range inbox[:min(len(inbox), mostReceipts)] {
		reply, err := admin.Audit.GetReceipt(ctx, &auditv1.GetReceiptRequest{PendingId: action.GetId()})
		if err == nil {
			_, err = keys.Receipt(reply.GetReceipt())
		}
		if err != nil {
			return fmt.Errorf("the receipt of %s: %w", action.GetId(), err)
		}
	}
	return nil
}
