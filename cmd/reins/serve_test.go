package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/server"
)

func TestTheManualListsServesFlags(t *testing.T) {
	table := "| Flag | Variable | Meaning |\n|---|---|---|\n"
	serveCommand().Flags().VisitAll(func(flag *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(flag)
		if flag.DefValue != "" && flag.DefValue != "false" {
			usage += " (default " + flag.DefValue + ")"
		}
		table += fmt.Sprintf("| `--%s` | `%s` | %s |\n", strings.TrimSpace(flag.Name+" "+value), server.Variable(flag.Name), strings.ToUpper(usage[:1])+usage[1:])
	})
	manual, err := os.ReadFile("../../docs/operating.md")
	require.NoError(t, err)
	require.True(t, strings.Contains(string(manual), table+"\n"), "docs/operating.md must hold this table:\n%s", table)
}
