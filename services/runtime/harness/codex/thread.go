package codex

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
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
	config, err := r.mcpConfig(r.MCP)
	if err != nil {
		return err
	}

	method, params := "thread/start", object{
		"cwd":                   r.Cwd,
		"approvalPolicy":        "untrusted",
		"approvalsReviewer":     "user",
		"sandbox":               "danger-full-access",
		"developerInstructions": child.HouseRules,
		"config":                config,
	}
	if r.Model != "" {
		params["model"] = r.Model
	}
	if r.Thread != "" {
		method, params["threadId"], params["excludeTurns"] = "thread/resume", r.Thread, true
	}
	var opened struct {
		Thread            struct{ ID string }
		ApprovalPolicy    any
		ApprovalsReviewer string
		Sandbox           struct{ Type string }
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

// mcpConfig goes with the thread, so that the servers' secrets are not in a file that commands can read.
func (r *run) mcpConfig(servers map[string]child.MCPServer) (object, error) {
	if len(servers) == 0 {
		return nil, nil
	}
	configured := object{}
	for name, server := range servers {
		// "prompt" asks even for a tool that calls itself read-only.
		entry := object{"default_tools_approval_mode": "prompt", "required": !server.Optional}
		if server.StartupTimeout > 0 {
			entry["startup_timeout_sec"], entry["tool_timeout_sec"] = server.StartupTimeout.Seconds(), server.ToolTimeout.Seconds()
		}
		if len(server.Headers) > 0 {
			entry["http_headers"] = server.Headers
		}
		if server.URL != "" {
			entry["url"] = server.URL
		} else {
			entry["command"], entry["cwd"] = server.Command, filepath.Join(r.Sandbox.Layout().Workspace, server.Cwd)
			entry["env_vars"] = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"}
		}
		if len(server.Args) > 0 {
			entry["args"] = server.Args
		}
		if len(server.Env) > 0 {
			entry["env"] = server.Env
		}
		configured[name] = entry
	}

	// The hook in our own config, which blocks MCP resources, runs only once its hash is trusted.
	var listed struct {
		Data []struct {
			Hooks []struct{ Key, Source, CurrentHash string }
		}
	}
	if err := r.Peer.Call("hooks/list", object{}, &listed); err != nil {
		return nil, err
	}
	trusted := object{}
	for _, folder := range listed.Data {
		for _, hook := range folder.Hooks {
			if hook.Source == "user" {
				trusted[hook.Key] = object{"trusted_hash": hook.CurrentHash}
			}
		}
	}
	if len(trusted) == 0 {
		return nil, errors.New("this Codex has hooks turned off, so it would read MCP resources without asking; check /etc/codex")
	}
	return object{"mcp_servers": configured, "hooks.state": trusted}, nil
}
