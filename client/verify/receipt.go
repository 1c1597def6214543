package verify

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/proto"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/restjson"
)

// ReceiptFormat marks a receipt.
const ReceiptFormat = "reins-receipt/1"

// ParseReceipt reads a receipt's file, and checks nothing.
func ParseReceipt(file []byte) (*auditv1.Receipt, error) {
	receipt := &auditv1.Receipt{}
	if err := restjson.Unmarshal(file, receipt); err != nil {
		return nil, fmt.Errorf("this is not a receipt: %w", err)
	}
	return receipt, nil
}

// Receipt checks that a receipt's entries are in the log, that none about its action is left out, that its summary
// is theirs, that an approval met the request's rules, and that what ran is what was approved. It returns the
// checkpoint that this holds at.
func (k Keys) Receipt(receipt *auditv1.Receipt) (Checkpoint, error) {
	if receipt.GetFormat() != ReceiptFormat {
		return Checkpoint{}, fmt.Errorf("the receipt's format is not %s", ReceiptFormat)
	}
	at, err := k.Checkpoint(receipt.GetCheckpoint())
	if err != nil {
		return at, err
	}
	for _, entry := range receipt.GetEntries() {
		if tlog.CheckRecord(hashesOf(entry.GetProof()), at.Size, at.Root, entry.GetSeq()-1, tlog.RecordHash([]byte(entry.GetLine()))) != nil {
			return at, fmt.Errorf("entry %d is not in the log: it or its proof was changed", entry.GetSeq())
		}
	}
	switch contents, err := k.open(receipt.GetContents()); {
	case err != nil:
		return at, fmt.Errorf("the list of contents: %w", err)
	case contents != Contents(at, receipt):
		return at, errors.New("the receipt does not hold what its signed list of contents says: an entry was dropped, added or moved")
	case receipt.GetSummary() == nil:
		return at, nil
	}
	summary, err := Summarize(receipt.GetEntries())
	if err != nil {
		return at, err
	}
	if !proto.Equal(summary, receipt.GetSummary()) {
		return at, errors.New("the summary is not what the entries say")
	}
	facts, err := factsOf(receipt.GetEntries())
	return at, cmp.Or(err, checkRun(summary), checkApproval(facts))
}

// Contents is the text that is signed to say which entries a receipt holds. An inclusion proof shows that an entry
// exists, but not that no other does. The second line keeps it from passing for a checkpoint.
func Contents(at Checkpoint, receipt *auditv1.Receipt) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\nlog %s %d %s\n", ReceiptFormat, at.Origin, at.Size, at.Root)
	if summary := receipt.GetSummary(); summary != nil {
		fmt.Fprintf(&text, "action %s\n", summary.GetPendingId())
	}
	for _, entry := range receipt.GetEntries() {
		fmt.Fprintf(&text, "entry %d\n", entry.GetSeq())
	}
	return text.String()
}

func checkRun(summary *auditv1.Summary) error {
	switch ran, approved := summary.GetExecutedSha256(), summary.GetApprovedSha256(); {
	case ran == "":
	case summary.GetDecision() != approve:
		return errors.New("the log shows that the action ran without an approval")
	case approved != "" && ran != approved:
		return fmt.Errorf("the log shows that input %s was approved, and that input %s ran", approved, ran)
	}
	return nil
}

// checkApproval holds an approval to what stood in the log when it was given. The first fact is the request.
func checkApproval(facts []fact) error {
	var voters []string
	for _, f := range facts {
		switch request := facts[0]; {
		case f.Kind == "request.voted":
			voters = slices.Compact(slices.Sorted(slices.Values(f.Approvers)))
		case f.Kind == "execution.begun":
			return errors.New("the log shows that the action ran before it was approved")
		case f.Kind != "request.decided":
		case f.Decision != approve:
			return nil
		case request.Quorum > 1 && len(voters) < request.Quorum:
			return fmt.Errorf("the log shows an approval by %d of the %d distinct approvers that it needed", len(voters), request.Quorum)
		case slices.ContainsFunc(append(voters, f.Actor), func(name string) bool { return slices.Contains(request.Excluded, name) }):
			return errors.New("the log shows an approval by someone whom the request excluded")
		default:
			return nil
		}
	}
	return nil
}
