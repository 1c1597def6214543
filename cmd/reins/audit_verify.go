package main

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/client/verify"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/safetext"
	"github.com/reins-dev/reins/internal/usertext"
)

// verification is one run of "reins audit verify".
type verification struct {
	cmd           *cobra.Command
	keys          verify.Keys
	checkpoint    *verify.Checkpoint
	lenient, json bool
}

func auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check an export or a receipt, offline",
		Long: `Check an export against a checkpoint, or check a receipt, with no server. FILE may
be "-". The exit status is 0 only if it holds. Entries that are newer than the
checkpoint are unproven, and so a failure.`,
		Example: `  reins audit verify audit.jsonl --key audit.pub --checkpoint checkpoint.txt
  reins audit verify receipt.json --key audit.pub`,
		Args: asUsed,
	}
	v := verification{cmd: cmd}
	flags := cmd.Flags()
	keyFile := flags.String("key", "", "`file` of the public keys to trust, from \"reins audit key\"")
	checkpointFile := flags.String("checkpoint", "", "`file` of a signed checkpoint, which an export needs")
	flags.BoolVar(&v.lenient, "allow-unproven", false, "only report entries that are newer than the checkpoint")
	flags.BoolVar(&v.json, "json", false, "print JSON")
	_ = cmd.MarkFlagRequired("key")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := v.trust(*keyFile, *checkpointFile); err != nil {
			return err
		}
		file, err := openFile(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		input := bufio.NewReaderSize(usertext.Reader(file), noteBytes)
		// A failure to read comes up again below.
		if start, _ := input.Peek(noteBytes); !bytes.HasPrefix(start, []byte(`{"kind":`)) && bytes.Contains(start, []byte(verify.ReceiptFormat)) {
			return v.receipt(input)
		}
		return v.export(input)
	}
	return cmd
}

func (v *verification) trust(keyFile, checkpointFile string) error {
	text, err := readText(keyFile, noteBytes)
	if err == nil {
		v.keys, err = verify.ParseKeys(text)
	}
	if err != nil {
		return fmt.Errorf("--key: %w", err)
	}
	if !v.cmd.Flags().Changed("checkpoint") {
		return nil
	}
	if text, err = readText(checkpointFile, noteBytes); err != nil {
		return fmt.Errorf("--checkpoint: %w", err)
	}
	checkpoint, err := v.keys.Checkpoint(text)
	v.checkpoint = &checkpoint
	return err
}

func (v *verification) export(input io.Reader) error {
	if v.checkpoint == nil {
		return misused(v.cmd, "this is no receipt, and an export needs --checkpoint, from `reins audit checkpoint`")
	}
	at := *v.checkpoint
	unproven, err := verify.Export(input, at)
	if err != nil {
		return err
	}
	caveat := fmt.Sprintf("%d later entries, from entry %d on, are unproven: the checkpoint does not cover them", unproven, at.Size+1)
	if unproven > 0 && !v.lenient {
		return advise(errors.New(caveat), "Export with --checkpoint, or give --allow-unproven to check only the earlier ones.")
	}
	if v.json {
		return v.printJSON(map[string]any{"origin": at.Origin, "size": at.Size, "unproven": unproven})
	}
	out := view.New(v.cmd.OutOrStdout())
	out.Line(view.Plain, "Verified: the %d entries of %s.", at.Size, at.Origin)
	if unproven > 0 {
		out.Line(view.Bold, "%s.", caveat)
	}
	return out.Err()
}

func (v *verification) receipt(input io.Reader) error {
	file, err := io.ReadAll(io.LimitReader(input, limits.Reply))
	if err != nil {
		return err
	}
	receipt, err := verify.ParseReceipt(file)
	if err != nil {
		return err
	}
	at, err := v.keys.Receipt(receipt)
	if err != nil {
		return err
	}
	if v.checkpoint != nil {
		if err := at.Extends(*v.checkpoint, receipt.GetConsistency()); err != nil {
			return advise(err, "The receipt holds by itself. To tie it to this checkpoint, make it again with the same --checkpoint.")
		}
	}
	if v.json {
		report := map[string]any{"origin": at.Origin, "size": at.Size, "unproven": 0}
		if receipt.GetSummary() != nil {
			summary, err := restjson.Marshal(receipt.GetSummary())
			if err != nil {
				return err
			}
			report["summary"] = jsontext.Value(summary)
		}
		return v.printJSON(report)
	}
	out := view.New(v.cmd.OutOrStdout())
	out.Line(view.Plain, "Verified: %d of the %d entries of %s.", len(receipt.GetEntries()), at.Size, at.Origin)
	out.Receipt(receipt)
	return out.Err()
}

func (v *verification) printJSON(report map[string]any) error {
	return writeExact(v.cmd, safetext.JSON(string(exactjson.Encode(report)))+"\n")
}
