package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/services/runtime/plan"
)

func example(path string) string { return filepath.Join(testenv.Root(), "examples", path) }

func TestEveryExamplePlanParses(t *testing.T) {
	t.Parallel()
	files, err := fs.Glob(os.DirFS(example(".")), "*/*.yaml")
	require.NoError(t, err)
	require.Subset(t, files, []string{"fixer/plan.yaml", "lead/plan.yaml", "support/plan.yaml", "acp/claude.yaml"})
	for _, file := range files {
		if filepath.Base(file) == "buf.gen.yaml" {
			continue
		}
		_, err := plan.Parse([]byte(contentOf(t, example(file))))
		require.NoError(t, err, file)
	}
}

// TestTheSupportExample runs the third.
func TestTheFixerAndTheLeadRunAsTheirCommentsSay(t *testing.T) {
	t.Parallel()
	r := start(t)
	runApproving := func(name, folder string) string {
		command := r.Command("run", "-f", example(name+"/plan.yaml"), "Go")
		command.Dir = folder
		output := unattended(t, command)
		r.Approve(output.PendingID())
		output.Exits(0)
		return output.String()
	}
	project := r.scratch()
	require.NoError(t, os.CopyFS(project, os.DirFS(example("fixer/project"))))
	require.Contains(t, runApproving("fixer", project), "+add() { echo $(($1 + $2)); }")
	runs := r.audited("kind=execution.finished&agent=fixer")
	require.Contains(t, string(runs[0].Body), "add 2 3 gave -1")
	require.Equal(t, "done", runs[len(runs)-1].String("outcome"))

	notes := r.scratch()
	require.Contains(t, runApproving("lead", notes), "The notes are written and reviewed.")
	require.Equal(t, "# Release notes\n", contentOf(t, filepath.Join(notes, "NOTES.md")))
}
