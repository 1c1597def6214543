package codex

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/reins-dev/reins/services/runtime/harness/child"
)

// Open shakes hands, and starts or resumes the conversation's thread under Reins's policy.
func (r *run) Open(ctx context.Context) error {
	client := object{"name": "reins", "title": "Reins", "version": "1"}
	if err := r.Peer.Call("initialize", object{"clientInfo": client, "capabilities": object{"experimentalApi": true}}, nil); err != nil {
		return err
	}
	r.Peer.Notify("initialized", object{})

	method, params := "thread/start", object{
		"cwd":                   r.Cwd,
		"approvalPolicy":        "untrusted",
		"approvalsReviewer":     "user",
		"sandbox":               "danger-full-access",
		"developerInstructions": child.HouseRules,
		"config":                r.mcpConfig(),
	}
	if r.Model != "" {
		params["model"] = r.Model
	}
	if r.Thread != "" {
		method, params["threadId"], params["excludeTurns"] = "thread/resume", r.Thread, true
	}
	var opened struct {
		Thread struct {
			ID string `json:"id"`
		} `json:"thread"`
		ApprovalPolicy    any    `json:"approvalPolicy"`
		ApprovalsReviewer string `json:"approvalsReviewer"`
		Sandbox           struct {
			Type string `json:"type"`
		} `json:"sandbox"`
	}
	if err := r.Peer.Call(method, params, &opened); err != nil {
		if refusal, ok := errors.AsType[*child.Refusal](err); ok && strings.Contains(refusal.Message, "no rollout found") {
			return r.Lost(ctx)
		}
		return err
	}
	// With its own sandbox on, Codex runs a command that fails a second time on the same approval.
	if opened.ApprovalPolicy != "untrusted" || opened.ApprovalsReviewer != "user" || opened.Sandbox.Type != "dangerFullAccess" {
		return fmt.Errorf("the policy that Codex chose (approvals %v by %q, sandbox %q) is not the one that Reins asked for; check /etc/codex",
			opened.ApprovalPolicy, opened.ApprovalsReviewer, opened.Sandbox.Type)
	}
	r.Thread = opened.Thread.ID
	return nil
}

// mcpConfig points Codex at Reins for each server.
func (r *run) mcpConfig() object {
	servers := object{}
	for name, url := range r.Servers() {
		// Reins would hold a call that did not ask, but a model that calls from a script would then poll for it, at a price.
		servers[name] = object{"url": url, "default_tools_approval_mode": "prompt", "required": true, "tool_timeout_sec": child.Patience.Seconds()}
	}
	if len(servers) == 0 {
		return nil
	}
	return object{"mcp_servers": servers}
}
