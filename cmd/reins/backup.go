package main

import (
	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	"github.com/reins-dev/reins/internal/backup"
	"github.com/reins-dev/reins/internal/datadir"
)

// folderCommand is a command that works on a data folder itself, and not through its server.
func folderCommand(cmd *cobra.Command, run func(dir datadir.Dir, args []string, out *view.Printer) error) *cobra.Command {
	given := cmd.Flags().String("data", "", "the data `DIR` (default REINS_DATA, or else ~/.local/share/reins)")
	cmd.Args = asUsed
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		dir := datadir.Dir(*given)
		if dir == "" && cmd.Flags().Changed("data") {
			return misused(cmd, "--data is empty")
		} else if dir == "" {
			if dir, err = datadir.Default(); err != nil {
				return misused(cmd, "--data is required: %v", err)
			}
		}
		return run(dir, args, view.New(cmd.OutOrStdout()))
	}
	return cmd
}

// mostWarnings keeps an agent from flooding the terminal.
const mostWarnings = 50

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a server's data folder to a new file, even while it runs",
		Long: `Save the SQLite databases, the admin's token and the agents' own folders to a new file.
Workspaces that a plan attaches are yours, and are not in it. For PostgreSQL, use pg_dump.`,
		Example: `  reins backup reins-$(date +%F).tar.gz`,
	}
	return folderCommand(cmd, func(dir datadir.Dir, args []string, out *view.Printer) error {
		warnings, stderr := 0, view.New(cmd.ErrOrStderr())
		_, err := backup.Save(cmd.Context(), dir, args[0], func(path, problem string) {
			if warnings++; warnings <= mostWarnings {
				stderr.Line(view.Plain, "warning: %s: %s", path, problem)
			}
		})
		if warnings > mostWarnings {
			stderr.Line(view.Plain, "warning: and %d more of the agents' files", warnings-mostWarnings)
		}
		if err != nil {
			return err
		}
		out.Line(view.Plain, "Saved %s to %s.", dir, args[0])
		out.Line(view.Plain, "Keep it private: it holds every tenant's data, and the admin's token if the folder does.")
		return out.Err()
	})
}
