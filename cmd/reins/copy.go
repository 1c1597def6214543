package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	"github.com/reins-dev/reins/internal/backup"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/usertext"
)

func copyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "copy",
		Short: "Move a stopped server's databases from SQLite to an empty PostgreSQL database",
		Long: `Move a stopped server's databases from SQLite to an empty PostgreSQL database, all or nothing.
Ids, cursors, tokens and parked turns carry over. The data folder keeps the agents' files, and from then on
works only with --postgres.`,
		Example: `  reins copy --data /var/lib/reins --postgres postgres://reins@db/reins`,
	}
	given := cmd.Flags().String("postgres", "", "`URL` of the database (default REINS_POSTGRES)")
	return folderCommand(cmd, func(dir datadir.Dir, _ []string, out *view.Printer) error {
		postgres := cmp.Or(*given, usertext.Getenv("REINS_POSTGRES"))
		if postgres == "" {
			return misused(cmd, "--postgres is missing")
		}
		rows, err := backup.Copy(cmd.Context(), dir, postgres)
		if err != nil {
			return err
		}
		out.Line(view.Plain, "Copied %d rows. Start Reins with the same --data, which holds the agents' files, and with --postgres.", rows)
		out.Line(view.Plain, "The SQLite files are in %s, barred from use. Delete it once all is well.", dir.Path(backup.CopiedFolder))
		return out.Err()
	})
}
