package codex

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

const houseRules = `You run under Reins, where a person approves your commands, edits and MCP calls. ` +
	`Commands have no terminal and no input, and every process that you start is stopped when your turn ends, ` +
	`so wait for what you need. Asking for escalated permissions changes nothing.`

// memory is what a session keeps between runs, through Turn.Save.
type memory struct {
	Thread string `json:"thread"`
	// Turn is the last turn whose prompt the thread holds.
	Turn string `json:"turn"`
}

// openThread shakes hands, and starts or resumes the conversation's thread under Reins's policy.
func (r *run) openThread(ctx context.Context, options Options) error {
	client := object{"name": "reins", "title": "Reins", "version": "1"}
	if err := r.server.call("initialize", object{"clientInfo": client, "capabilities": object{"experimentalApi": true}}, nil); err != nil {
		return err
	}
	r.server.send(message{Method: "initialized"})
	config, err := r.mcpConfig(options.MCP)
	if err != nil {
		return err
	}

	method, params := "thread/start", object{
		"cwd":                   options.Sandbox.Layout().Workspace,
		"approvalPolicy":        "untrusted",
		"approvalsReviewer":     "user",
		"sandbox":               "danger-full-access",
		"developerInstructions": houseRules,
		"config":                config,
	}
	if options.Model != "" {
		params["model"] = options.Model
	}
	if r.memory.Thread != "" {
		method, params["threadId"], params["excludeTurns"] = "thread/resume", r.memory.Thread, true
	}
	var opened struct {
		Thread            struct{ ID string }
		ApprovalPolicy    any
		ApprovalsReviewer string
		Sandbox           struct{ Type string }
	}
	if err := r.server.call(method, params, &opened); err != nil {
		if refusal, ok := errors.AsType[*rpcError](err); ok && strings.Contains(refusal.Message, "no rollout found") {
			return errors.Join(errors.New("the conversation's history is gone from Codex; the next turn starts a new one"), r.turn.Save(ctx, ""))
		}
		return err
	}
	// With its own sandbox on, Codex runs a command that fails a second time on the same approval.
	if opened.ApprovalPolicy != "untrusted" || opened.ApprovalsReviewer != "user" || opened.Sandbox.Type != "dangerFullAccess" {
		return fmt.Errorf("the policy that Codex chose (approvals %v by %q, sandbox %q) is not the one that Reins asked for; check /etc/codex",
			opened.ApprovalPolicy, opened.ApprovalsReviewer, opened.Sandbox.Type)
	}
	r.thread = opened.Thread.ID
	return nil
}

// mcpConfig goes with the thread, so that the servers' secrets are not in a file that commands can read.
func (r *run) mcpConfig(servers map[string]MCPServer) (object, error) {
	if len(servers) == 0 {
		return nil, nil
	}
	configured := object{}
	for name, server := range servers {
		// "prompt" asks even for a tool that calls itself read-only.
		entry := object{"default_tools_approval_mode": "prompt", "required": true}
		if server.URL != "" {
			entry["url"] = server.URL
		} else {
			entry["command"] = server.Command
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
	if err := r.server.call("hooks/list", object{}, &listed); err != nil {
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
