package verify

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
)

// verifyLog checks the receipt that an honest signer would make of a log with just these entries.
func verifyLog(t *testing.T, lines ...string) error {
	var stored []tlog.Hash
	hashes := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, index := range indexes {
			found = append(found, stored[index])
		}
		return found, nil
	})
	for i, line := range lines {
		more, err := tlog.StoredHashes(int64(i), []byte(line), hashes)
		require.NoError(t, err)
		stored = append(stored, more...)
	}
	at, receipt := Checkpoint{Origin: "test", Size: int64(len(lines))}, &auditv1.Receipt{Format: ReceiptFormat}
	for i, line := range lines {
		proof, err := tlog.ProveRecord(at.Size, int64(i), hashes)
		require.NoError(t, err)
		entry := &auditv1.ProvenEntry{Seq: int64(i + 1), Line: line}
		for _, hash := range proof {
			entry.Proof = append(entry.Proof, hash[:])
		}
		receipt.Entries = append(receipt.Entries, entry)
	}
	private, public, err := note.GenerateKey(rand.Reader, "test")
	require.NoError(t, err)
	sign := func(text string) string {
		signer, err := note.NewSigner(private)
		require.NoError(t, err)
		signed, err := note.Sign(&note.Note{Text: text}, signer)
		require.NoError(t, err)
		return string(signed)
	}
	at.Root, err = tlog.TreeHash(at.Size, hashes)
	require.NoError(t, err)
	receipt.Summary, err = Summarize(receipt.Entries)
	require.NoError(t, err)
	receipt.Checkpoint, receipt.Contents = sign(at.Text()), sign(Contents(at, receipt))
	keys, err := ParseKeys(public)
	require.NoError(t, err)
	_, err = keys.Receipt(receipt)
	return err
}

func TestAnApprovalIsHeldToTheRulesOfItsRequest(t *testing.T) {
	const (
		needsOne = `{"kind": "request.created", "excluded": ["eve"]}`
		needsTwo = `{"kind": "request.created", "quorum": 2, "excluded": ["eve"]}`
		approved = `{"kind": "request.decided", "decision": "approve", "actor": "bob"}`
		begun    = `{"kind": "execution.begun", "inputSha256": "00"}`
	)
	voted := func(names string) string { return `{"kind": "request.voted", "approvers": [` + names + `]}` }
	require.NoError(t, verifyLog(t, needsOne, approved, begun))
	require.NoError(t, verifyLog(t, needsTwo, voted(`"ann"`), voted(`"ann", "bob"`), approved, begun))
	require.NoError(t, verifyLog(t, needsTwo, voted(`"ann"`), `{"kind": "request.decided", "decision": "reject", "actor": "eve"}`))

	require.ErrorContains(t, verifyLog(t, needsTwo, approved), "0 of the 2")
	require.ErrorContains(t, verifyLog(t, needsTwo, voted(`"bob", "bob"`), approved), "1 of the 2")
	require.ErrorContains(t, verifyLog(t, needsTwo, voted(`"bob"`), approved, voted(`"bob", "ann"`)), "1 of the 2")
	require.ErrorContains(t, verifyLog(t, needsTwo, voted(`"eve", "bob"`), approved), "excluded")
	require.ErrorContains(t, verifyLog(t, needsOne, `{"kind": "request.decided", "decision": "approve", "actor": "eve"}`), "excluded")
	require.ErrorContains(t, verifyLog(t, needsOne, begun, approved), "before it was approved")
}
