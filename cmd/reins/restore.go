package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	"github.com/reins-dev/reins/internal/backup"
	"github.com/reins-dev/reins/internal/datadir"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty data folder from a backup",
		Long: `Fill an empty data folder from a backup, and record that in every tenant's audit log.

Whatever the backup caught unfinished may have run since. So pending actions are retired, approvals that
were not yet used are closed, and running, parked and held turns fail. Tokens revoked since the backup
work again.`,
		Example: `  reins restore reins-2030-01-31.tar.gz --data /var/lib/reins`,
	}
	keep := cmd.Flags().Bool("keep-pending", false, "let unfinished work go on; for a move, when the old server stopped before the backup and stays stopped")
	return folderCommand(cmd, func(dir datadir.Dir, args []string, out *view.Printer) error {
		restored, err := backup.Restore(cmd.Context(), args[0], dir, *keep)
		if err != nil {
			return err
		}
		out.Line(view.Plain, "Restored %s as it was at %s.", dir, view.Time(timestamppb.New(restored.TakenAt)))
		work := fmt.Sprintf("pending actions %d, approved asks %d, turns %d", restored.Pending, restored.Approved, restored.Turns)
		if *keep {
			out.Line(view.Plain, "Kept: %s. Never start the old server again: they would run in both.", work)
		} else {
			out.Line(view.Plain, "Ended, since they may have run after the backup: %s.", work)
		}
		if *keep && restored.Live {
			out.Line(view.Bold, "The old server was running during the backup. What it did afterwards can now run again.")
		}
		if now, _ := filepath.Abs(string(dir)); now != restored.Dir {
			out.Line(view.Plain, "The folder was %s. Full paths in the agents' files still lead there.", restored.Dir)
		}
		out.Line(view.Bold, "Tokens revoked since the backup work again: check `reins token list` in each tenant.")
		return out.Err()
	})
}
