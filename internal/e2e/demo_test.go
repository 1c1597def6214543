package e2e

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// demoOf returns "reins demo", and checks at the end of the test that it left nothing behind.
func demoOf(t *testing.T, program string, flags ...string) *exec.Cmd {
	home, temp := t.TempDir(), t.TempDir()
	t.Cleanup(func() {
		left, err := os.ReadDir(temp)
		require.NoError(t, err)
		assert.Empty(t, left)
	})
	return withEnv(newcomer(t, program, home, append([]string{"demo"}, flags...)...), "TMPDIR="+temp)
}

func TestDemoAtATerminal(t *testing.T) {
	t.Parallel()
	terminal := atTerminal(t, demoOf(t, program(t)))
	terminal.Expect("scripted")
	terminal.Answer("y")
	terminal.Answer("n")
	terminal.Expect("Note for the agent.*: ")
	terminal.Type("It is the only copy\n")
	terminal.Expect(`Files after: +TODO.txt +backup.sql\r`)
	terminal.Expect(`request.decided +reject note: It is the only copy`)
	terminal.Exits(0)
}

func TestDemoWithNoTerminalIsApprovedFromAnotherShell(t *testing.T) {
	t.Parallel()
	output := unattended(t, demoOf(t, program(t)))
	approve := output.Expect(`(REINS_ADDR=.* inbox approve \w+)\n`)
	run(t, newcomer(t, "sh", t.TempDir(), "-c", approve)).OK()
	output.Expect("removed|build.log")
	output.PendingID()
	require.NoError(t, output.command.Process.Signal(os.Interrupt))
	output.Exits(130)
}
