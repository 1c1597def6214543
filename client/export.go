package client

import (
	"context"
	"io"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
)

// ExportAudit writes the audit log's first size entries, or all of them for 0, as package verify reads them.
func (c *Client) ExportAudit(ctx context.Context, to io.Writer, size int64) error {
	for request := (&auditv1.ExportEntriesRequest{Size: size}); ; {
		page, err := c.Audit.ExportEntries(ctx, request)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(to, page.GetLines()); err != nil || page.GetNext() == "" {
			return err
		}
		request.Cursor = page.GetNext()
	}
}
