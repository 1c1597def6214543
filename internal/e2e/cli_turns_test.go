package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCLISteersCancelsResetsAndFollowsTheLog(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("fixer", logs("a"))
	const session = "repo/issue#12"
	first := r.Submit("fixer", session, "one")
	firstAction := first.Parked()
	second, third := r.Submit("fixer", session, "two"), r.Submit("fixer", session, "three")

	log := unattended(t, r.Command("audit", "log", "--kind", "request", "--follow"))
	log.Expect(`request.created .*` + firstAction)
	story := unattended(t, r.Command("session", "follow", "fixer", session))
	story.Expect("Following")

	assert.Contains(t, r.CLI("turn", "steer", "fixer", session, first.ID, "Yes, approved").OK(), "parked")
	story.Expect("Yes, approved")
	assert.Equal(t, firstAction, first.Parked())
	r.CLI("turn", "steer", "fixer", session, second.ID, "Sooner").refused("queued")

	assert.Contains(t, r.CLI("turn", "cancel", "fixer", session, first.ID).OK(), "cancelled by admin")
	log.Expect(`request.retired .*` + firstAction + ` cancelled`)
	r.CLI("inbox", "approve", firstAction).refused("retired (cancelled)")
	r.CLI("turn", "steer", "fixer", session, first.ID, "Later").refused("over")

	secondAction := second.Parked()
	r.CLI("session", "reset", "fixer", "another").refused(`no session "another"`)
	r.CLI("session", "reset", "fixer", session).OK()
	log.Expect(`request.retired .*` + secondAction + ` reset`)
	dropped := r.CLI("turn", "show", "fixer", session, third.ID, "--wait")
	assert.Equal(t, 1, dropped.Code)
	assert.Contains(t, dropped.Stdout, "dropped: admin reset the session")
	assert.Empty(t, linesRun(t, workspace))

	for _, follower := range []*screen{log, story} {
		require.NoError(t, follower.command.Process.Signal(os.Interrupt))
		follower.Exits(0)
	}
}
