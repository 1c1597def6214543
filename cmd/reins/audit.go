package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/limits"
)

func auditCommand() *cobra.Command {
	return group("audit", "Read and prove who asked for, allowed and ran what", auditLogCommand(), auditKeyCommand(), auditCheckpointCommand(),
		auditExportCommand(), auditReceiptCommand(), auditProofCommand(), auditVerifyCommand(), auditKeygenCommand())
}

func auditLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Print the audit log, oldest first",
		Long:  "Print the audit log, oldest first. Filters combine. With --json, each line is one whole entry.",
		Example: `  reins audit log --agent fixer --since 24h
  reins audit log --kind request.decided --actor ana --json
  reins audit log --limit 10 --follow
  reins audit log --since 2027-01-01 --csv > audit.csv`,
	}
	var request auditv1.ListEntriesRequest
	agentFlag(cmd, &request.Agent)
	flags := cmd.Flags()
	flags.StringVar(&request.Session, "session", "", "only this session's")
	flags.StringVar(&request.Actor, "actor", "", "only what this principal did")
	flags.StringVar(&request.Kind, "kind", "", "only this kind, such as request.decided, or this family, such as request")
	flags.StringVar(&request.PendingId, "pending", "", "only those about this pending action")
	flags.StringVar(&request.Source, "source", "", "only the runtime's own entries (runtime), or only those of programs (recorded)")
	flags.Func("since", "only from this `time` on: 2h (ago), 2027-01-31 or 2027-01-31T09:00:00Z", timeFlag(&request.Since))
	flags.Func("until", "only before this `time`", timeFlag(&request.Until))
	last := flags.Uint32("limit", 0, "only the last so many (default all)")
	follow := flags.BoolP("follow", "f", false, "go on printing entries as they come")
	asCSV := flags.Bool("csv", false, "print CSV for a spreadsheet")
	completeFlag(cmd, "source", "runtime", "recorded")
	completeFlag(cmd, "kind", "request", "decision", "call", "execution", "sandbox", "turn", "session", "plan", "agent", "token", "backup")
	_ = cmd.RegisterFlagCompletionFunc("pending", completing("ID"))
	return clientCommand(cmd, func(ctx context.Context, c *call, _ []string) error {
		show, err := c.entryPrinter(cmd, *asCSV)
		if err == nil && request.GetPendingId() != "" {
			request.PendingId, err = c.auditedPending(ctx, request.GetPendingId())
		}
		if err != nil {
			return err
		}
		cursor := "0"
		switch {
		case *last > 0:
			request.NewestFirst = true
			page, err := collect(ctx, c.Audit.ListEntries, &request, paging{limit: *last})
			if err != nil {
				return err
			}
			for _, entry := range slices.Backward(page.GetItems()) {
				if err := show(entry); err != nil {
					return err
				}
			}
			cursor = page.GetFeedCursor()
		case !*follow:
			return c.printLog(ctx, &request, show)
		}
		if !*follow {
			return nil
		}
		feed, err := c.WatchAudit(c.tellingOutages(ctx), &auditv1.WatchEntriesRequest{
			Agent: request.GetAgent(), Session: request.GetSession(), Actor: request.GetActor(), Kind: request.GetKind(),
			PendingId: request.GetPendingId(), Since: request.GetSince(), Until: request.GetUntil(), Source: request.GetSource(), Cursor: cursor,
		})
		if err != nil {
			return err
		}
		return streamTo(feed.Events(), show)
	})
}

func (c *call) entryPrinter(cmd *cobra.Command, asCSV bool) (func(*auditv1.Entry) error, error) {
	if !asCSV {
		return func(entry *auditv1.Entry) error { return c.show(entry, func() { c.out.Entry(entry) }) }, nil
	}
	if c.json {
		return nil, misused(cmd, "--csv and --json do not go together")
	}
	sheet, err := view.NewSheet(cmd.OutOrStdout())
	return sheet.Entry, err
}

// printLog holds one page at a time, however long the log is.
func (c *call) printLog(ctx context.Context, request *auditv1.ListEntriesRequest, show func(*auditv1.Entry) error) error {
	request.Limit = limits.MaxPage
	empty := true
	for entry, err := range client.All(ctx, c.Audit.ListEntries, request) {
		if err == nil {
			err = show(entry)
		}
		if err != nil {
			return err
		}
		empty = false
	}
	if empty && !c.json {
		c.aside.Say(view.Plain, "No entry matches.")
	}
	return nil
}

func timeFlag(into **timestamppb.Timestamp) func(string) error {
	return func(text string) error {
		if ago, err := parseDuration(text); err == nil {
			*into = timestamppb.New(time.Now().Add(-ago))
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
			if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
				*into = timestamppb.New(at)
				return nil
			}
		}
		return errors.New("write how long ago, such as 2h, or a time, such as 2027-01-31 or 2027-01-31T09:00:00Z")
	}
}
