package verify

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"fmt"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
)

const approve = "approve"

// fact is what a summary needs of an entry. Other fields and kinds are skipped, so newer logs can be read.
type fact struct {
	Kind        string   `json:"kind"`
	At          string   `json:"at"`
	Actor       string   `json:"actor"`
	Agent       string   `json:"agent"`
	PendingID   string   `json:"pendingId"`
	Tool        string   `json:"tool"`
	Decision    string   `json:"decision"`
	InputSha256 string   `json:"inputSha256"`
	Executor    string   `json:"executor"`
	Outcome     string   `json:"outcome"`
	Approvers   []string `json:"approvers"`
	Quorum      int      `json:"quorum"`
	Excluded    []string `json:"excluded"`
	Input       struct {
		Sha256 string `json:"sha256"`
	} `json:"input"`
}

func factsOf(entries []*auditv1.ProvenEntry) ([]fact, error) {
	facts := make([]fact, len(entries))
	for i, entry := range entries {
		if err := json.Unmarshal([]byte(entry.GetLine()), &facts[i]); err != nil {
			return nil, fmt.Errorf("entry %d: %w", entry.GetSeq(), err)
		}
	}
	return facts, nil
}

// Summarize says what the entries of one pending action come to.
func Summarize(entries []*auditv1.ProvenEntry) (*auditv1.Summary, error) {
	facts, err := factsOf(entries)
	if err != nil {
		return nil, err
	}
	summary := &auditv1.Summary{Decision: "pending"}
	var request fact
	for i, f := range facts {
		if i == 0 {
			request, summary.PendingId, summary.Agent, summary.Tool = f, f.PendingID, f.Agent, f.Tool
		}
		if request.Kind != "request.created" || f.PendingID != request.PendingID {
			return nil, fmt.Errorf("entry %d does not follow from one request", entries[i].GetSeq())
		}
		switch f.Kind {
		case "request.voted":
			summary.Approvers = f.Approvers
		case "request.decided", "request.retired":
			summary.Decision, summary.DecidedBy, summary.DecidedAt = cmp.Or(f.Decision, "retired"), f.Actor, f.At
			// The input of a question's approval is its answer, and is not run.
			if f.Decision == approve && request.Tool != "" && request.Tool != "ask_user" {
				summary.Edited, summary.ApprovedSha256 = f.Input.Sha256 != "", cmp.Or(f.Input.Sha256, request.Input.Sha256, bareApproval())
			}
		case "execution.begun", "execution.finished":
			if summary.ExecutedSha256 != "" && f.InputSha256 != "" && f.InputSha256 != summary.ExecutedSha256 {
				return nil, fmt.Errorf("entry %d ends a run of another input than the one that began", entries[i].GetSeq())
			}
			summary.ExecutedSha256, summary.Executor = cmp.Or(f.InputSha256, summary.ExecutedSha256), cmp.Or(f.Executor, summary.Executor)
			summary.Outcome = cmp.Or(f.Outcome, "begun")
		}
	}
	return summary, nil
}

// bareApproval is the hash of what a claim gets when its action has no input.
func bareApproval() string {
	hash := sha256.Sum256([]byte("true"))
	return hex.EncodeToString(hash[:])
}
