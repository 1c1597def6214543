package codex

import (
	"encoding/json"

	"github.com/reins-dev/reins/services/runtime/harness/child"
)

type object = map[string]any

// The types of item that Reins looks into.
const (
	userMessage      = "userMessage"
	agentMessage     = "agentMessage"
	commandExecution = "commandExecution"
	fileChange       = "fileChange"
	mcpToolCall      = "mcpToolCall"
)

// item is a thing that happens in a Codex turn. Its type decides which fields are set.
type item struct {
	ID     string
	Type   string
	Status string

	ClientID  string
	Text      string
	Questions []struct {
		Title   string
		Options []string
	}

	Command          string
	ProcessID        string
	AggregatedOutput string
	ExitCode         *int

	Changes []struct {
		Path, Diff string
		Kind       struct {
			Type     string
			MovePath string `json:"move_path"`
		}
	}

	Server, Tool string
	Arguments    json.RawMessage
}

// request holds the parameters of all the requests that Reins answers.
type request struct {
	ThreadID string
	ItemID   string
	Reason   string

	Kind                   string
	Command, Cwd           string
	NetworkApprovalContext any
	AdditionalPermissions  any
	GrantRoot              string

	Questions []child.Question

	ServerName string
	Meta       struct {
		Kind   string          `json:"codex_approval_kind"`
		Tool   string          `json:"tool_name"`
		Params json.RawMessage `json:"tool_params"`
	} `json:"_meta"`
}

type codexTurn struct {
	ID     string
	Status string
	Error  *struct{ Message, AdditionalDetails string }
}
