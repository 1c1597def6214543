package codex

import (
	"encoding/json/jsontext"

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
	ID     string `json:"id"`
	Type   string `json:"type"`
	Status string `json:"status"`

	ClientID  string `json:"clientId"`
	Text      string `json:"text"`
	Questions []struct {
		Title   string   `json:"title"`
		Options []string `json:"options"`
	} `json:"questions"`

	Command          string `json:"command"`
	ProcessID        string `json:"processId"`
	AggregatedOutput string `json:"aggregatedOutput"`
	ExitCode         *int   `json:"exitCode"`

	Changes []struct {
		Path string `json:"path"`
		Diff string `json:"diff"`
		Kind struct {
			Type     string `json:"type"`
			MovePath string `json:"move_path"`
		} `json:"kind"`
	} `json:"changes"`

	Server    string         `json:"server"`
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
}

// request holds the parameters of all the requests that Reins answers.
type request struct {
	ThreadID string `json:"threadId"`
	ItemID   string `json:"itemId"`
	Reason   string `json:"reason"`

	Kind                   string `json:"kind"`
	Command                string `json:"command"`
	Cwd                    string `json:"cwd"`
	NetworkApprovalContext any    `json:"networkApprovalContext"`
	AdditionalPermissions  any    `json:"additionalPermissions"`
	GrantRoot              string `json:"grantRoot"`

	Questions []child.Question `json:"questions"`

	ServerName string `json:"serverName"`
	Meta       struct {
		Kind   string         `json:"codex_approval_kind"`
		Tool   string         `json:"tool_name"`
		Params jsontext.Value `json:"tool_params"`
	} `json:"_meta"`
}

type codexTurn struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Error  *struct {
		Message           string `json:"message"`
		AdditionalDetails string `json:"additionalDetails"`
	} `json:"error"`
}
