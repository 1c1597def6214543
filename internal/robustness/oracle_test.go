//go:build linux

package robustness

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
)

// keepCheckpoint is an auditor who looks in before a fault, and does not wait long.
func (tr *trial) keepCheckpoint() {
	ctx, cancel := context.WithTimeout(tr.tenants[0].as(tr.ctx, robot), time.Second)
	defer cancel()
	if reply, err := tr.gateways[0].Audit.GetCheckpoint(ctx, &auditv1.GetCheckpointRequest{}); err == nil {
		tr.checkpoints = append(tr.checkpoints, reply.GetCheckpoint())
	}
}

// verifyOffline has "reins audit verify" judge each tenant's export: against the last checkpoint and, so that a log
// which a fault has forked cannot pass, against some of those from before the faults.
func (tr *trial) verifyOffline() {
	const samples = 5
	for i, tenant := range tr.tenants {
		save := func(name, text string) string {
			file := filepath.Join(tr.Yard.Dir, tenant.name+"."+name)
			require.NoError(tr.t, os.WriteFile(file, []byte(text), 0o600))
			return file
		}
		online := slices.Concat(tr.Env, []string{"REINS_ADDR=" + tr.GRPC, "REINS_TOKEN=" + tenant.secrets[robot]})
		key := "--key=" + save("key", tr.audit(online, "key"))
		last := "--checkpoint=" + save("checkpoint", tr.audit(online, "checkpoint"))
		export := save("export", tr.audit(online, "export", last))
		tr.audit([]string{}, "verify", export, key, last)
		if i > 0 {
			continue
		}
		for some := range slices.Chunk(tr.checkpoints, len(tr.checkpoints)/samples+1) {
			tr.audit([]string{}, "verify", export, key, "--allow-unproven", "--checkpoint="+save("earlier", some[len(some)-1]))
		}
	}
}

func (tr *trial) audit(env []string, args ...string) string {
	var complaint strings.Builder
	command := exec.CommandContext(tr.bounded(), tr.Nodes[0].Path, append([]string{"audit"}, args...)...)
	command.Env, command.Stderr = env, &complaint
	output, err := command.Output()
	require.NoError(tr.t, err, "reins audit %s: %s", args[0], &complaint)
	return string(output)
}
