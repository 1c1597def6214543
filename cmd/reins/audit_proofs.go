package main

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/client/verify"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/safetext"
	"github.com/reins-dev/reins/services/audit"
)

// noteBytes bounds a file of keys or a checkpoint.
const noteBytes = 64 << 10

func auditKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "key",
		Short:   "Print the public key that signs checkpoints",
		Long:    "Print the public key that signs this tenant's checkpoints. During a rotation there are two, one a line.",
		Example: "  reins audit key > audit.pub",
	}
	return clientCommand(cmd, func(ctx context.Context, c *call, _ []string) error {
		reply, err := c.Audit.GetKeys(ctx, &auditv1.GetKeysRequest{})
		if err != nil {
			return err
		}
		if c.json {
			return c.out.JSON(reply)
		}
		return writeExact(cmd, strings.Join(reply.GetKeys(), "\n")+"\n")
	})
}

func auditKeygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "keygen",
		Short:   "Print a new private key for signing checkpoints",
		Long:    "Print a new private key, for the server's --audit-key-file or REINS_AUDIT_KEY.\nEach tenant's key is derived from it, and \"reins audit key\" prints the public half.",
		Example: "  (umask 077; reins audit keygen >> /etc/reins/audit.key)",
		Args:    asUsed,
		RunE: func(cmd *cobra.Command, _ []string) error {
			private, err := audit.NewKey()
			if err != nil {
				return err
			}
			return writeExact(cmd, private+"\n")
		},
	}
}

func auditCheckpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Print a signed checkpoint of the log",
		Long: `Print a signed checkpoint: the log's name, size and root hash. Keep it where the
server's operator cannot change it, and no later rewrite of those entries will verify.`,
		Example: `  reins audit checkpoint > monday.txt
  reins audit checkpoint --checkpoint monday.txt > tuesday.txt`,
	}
	older := checkpointFlag(cmd, "fail unless the log has only grown since the checkpoint in this `file`")
	return clientCommand(cmd, func(ctx context.Context, c *call, _ []string) error {
		reply, err := c.Audit.GetCheckpoint(ctx, &auditv1.GetCheckpointRequest{Extends: older.Size})
		if err != nil {
			return err
		}
		if err := checkExtends(reply.GetCheckpoint(), *older, reply.GetConsistency()); err != nil {
			return err
		}
		if c.json {
			return c.out.JSON(reply)
		}
		return writeExact(cmd, reply.GetCheckpoint())
	})
}

func auditExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print the whole log, exactly as it is hashed",
		Long:  "Print the whole log, one JSON entry a line. Each line is exactly a leaf of the tree that checkpoints sign.",
		Example: `  reins audit checkpoint > checkpoint.txt
  reins audit export --checkpoint checkpoint.txt > audit.jsonl`,
	}
	upTo := checkpointFlag(cmd, "stop at the last entry that the checkpoint in this `file` covers")
	return clientCommand(cmd, func(ctx context.Context, c *call, _ []string) error {
		if upTo.Origin != "" && upTo.Size == 0 {
			return nil
		}
		return c.ExportAudit(ctx, exactOutput(cmd), upTo.Size)
	})
}

const tieUsage = "also prove that the log has only grown since the checkpoint in this `file`"

func auditReceiptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "receipt ID",
		Short: "Print the proof of who allowed one action, and what ran",
		Example: `  reins audit receipt p_01j9 > receipt.json
  reins audit verify receipt.json --key audit.pub`,
	}
	older := checkpointFlag(cmd, tieUsage)
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		id, err := c.auditedPending(ctx, args[0])
		if err != nil {
			return err
		}
		reply, err := c.Audit.GetReceipt(ctx, &auditv1.GetReceiptRequest{PendingId: id, Extends: older.Size})
		if err != nil {
			return err
		}
		return c.printReceipt(cmd, reply.GetReceipt(), *older)
	})
}

func auditProofCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "proof SEQ", Short: "Print the proof that one entry is in the log", Example: "  reins audit proof 42 > proof.json"}
	older := checkpointFlag(cmd, tieUsage)
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		seq, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil {
			return misused(cmd, "SEQ must be an entry's number, as `reins audit log` shows it")
		}
		reply, err := c.Audit.GetProof(ctx, &auditv1.GetProofRequest{Seq: seq, Extends: older.Size})
		if err != nil {
			return err
		}
		return c.printReceipt(cmd, reply.GetReceipt(), *older)
	})
}

// auditedPending completes an action's id. A token that cannot read the inbox has to give the whole of it.
func (c *call) auditedPending(ctx context.Context, prefix string) (string, error) {
	pending, err := c.findPending(ctx, prefix)
	if errors.Is(err, client.Forbidden) {
		return prefix, nil
	}
	return pending.GetId(), err
}

func (c *call) printReceipt(cmd *cobra.Command, receipt *auditv1.Receipt, older verify.Checkpoint) error {
	if err := checkExtends(receipt.GetCheckpoint(), older, receipt.GetConsistency()); err != nil {
		return err
	}
	if c.json {
		return c.out.JSON(receipt)
	}
	text, err := restjson.Marshal(receipt)
	indented := jsontext.Value(text)
	if err := cmp.Or(err, indented.Indent(jsontext.WithIndent("  "))); err != nil {
		return err
	}
	return writeExact(cmd, safetext.JSON(string(indented))+"\n")
}

func checkExtends(signed string, older verify.Checkpoint, proof [][]byte) error {
	newer, err := verify.ParseCheckpoint(signed)
	if err != nil {
		return err
	}
	if err := newer.Extends(older, proof); err != nil {
		return advise(err, "The log was rewritten or wound back, or the checkpoint is another log's.")
	}
	return nil
}

// checkpointFlag returns the checkpoint that --checkpoint names. Without the flag it stays that of an empty log.
func checkpointFlag(cmd *cobra.Command, usage string) *verify.Checkpoint {
	var checkpoint verify.Checkpoint
	cmd.Flags().Func("checkpoint", usage, func(path string) error {
		text, err := readText(path, noteBytes)
		if err == nil {
			checkpoint, err = verify.ParseCheckpoint(text)
		}
		return err
	})
	return &checkpoint
}

func writeExact(cmd *cobra.Command, text string) error {
	_, err := io.WriteString(exactOutput(cmd), text)
	return err
}

// exactOutput takes bytes that are hashed or signed. Only a terminal gets their hidden characters spelled out.
func exactOutput(cmd *cobra.Command) io.Writer {
	if file, ok := cmd.OutOrStdout().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return spelledOut{file}
	}
	return cmd.OutOrStdout()
}

// spelledOut must be given whole lines.
type spelledOut struct{ terminal io.Writer }

func (s spelledOut) Write(lines []byte) (int, error) {
	_, err := io.WriteString(s.terminal, safetext.JSON(string(lines)))
	return len(lines), err
}
