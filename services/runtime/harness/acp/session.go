package acp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

// Open offers the program no files and no terminal: it uses the sandbox's own.
func (r *run) Open(ctx context.Context) error {
	var hello sdk.InitializeResponse
	err := r.Peer.Call(sdk.AgentMethodInitialize, sdk.InitializeRequest{
		ProtocolVersion: sdk.ProtocolVersionNumber, ClientInfo: &sdk.Implementation{Name: "reins", Version: "1"},
	}, &hello)
	switch {
	case err != nil:
		return err
	case hello.ProtocolVersion != sdk.ProtocolVersionNumber:
		return fmt.Errorf("%s speaks ACP %d, and Reins speaks ACP %d", r.agent.name, hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	case !hello.AgentCapabilities.LoadSession:
		return fmt.Errorf("%s cannot load a session, so it could not go on after a wait", r.agent.name)
	case len(r.mcpServers()) > 0 && !hello.AgentCapabilities.McpCapabilities.Http:
		return fmt.Errorf("%s cannot use MCP over HTTP, which is how Reins shows it the plan's servers", r.agent.name)
	}
	opened, err := r.openSession(ctx)
	if err != nil {
		return err
	}
	session := sdk.SessionId(r.Thread)
	if mode := sdk.SessionModeId(r.agent.mode); mode != "" {
		if opened.Modes == nil || !slices.ContainsFunc(opened.Modes.AvailableModes, func(m sdk.SessionMode) bool { return m.Id == mode }) {
			return fmt.Errorf("%s has no mode %q, so Reins cannot make it ask", r.agent.name, mode)
		}
		if err := r.Peer.Skip(sdk.AgentMethodSessionSetMode, sdk.SetSessionModeRequest{SessionId: session, ModeId: mode}, nil); err != nil {
			return err
		}
	}
	if !r.chooseModel {
		return nil
	}
	for _, option := range opened.ConfigOptions {
		if choice := option.Select; choice != nil && choice.Category != nil && *choice.Category == sdk.SessionConfigOptionCategoryModel {
			return r.Peer.Skip(sdk.AgentMethodSessionSetConfigOption, object{"sessionId": session, "configId": choice.Id, "value": r.modelPrefix + r.Model}, nil)
		}
	}
	return fmt.Errorf("%s offers no choice of model, so it cannot be given %q", r.agent.name, r.Model)
}

func (r *run) openSession(ctx context.Context) (opened sdk.NewSessionResponse, err error) {
	params := object{"cwd": r.Cwd, "mcpServers": r.mcpServers()}
	if r.meta != nil {
		params["_meta"] = r.meta
	}
	if r.Thread == "" {
		err = r.Peer.Skip(sdk.AgentMethodSessionNew, params, &opened)
		r.Thread = string(opened.SessionId)
		return opened, err
	}
	params["sessionId"] = r.Thread
	var loaded sdk.LoadSessionResponse
	err = r.Peer.Skip(sdk.AgentMethodSessionLoad, params, &loaded)
	// The protocol has a code for this, and the programs have their own words.
	gone := regexp.MustCompile(`(?i)(resource|session) not found|no previous sessions|invalid session identifier`)
	if refusal, ok := errors.AsType[*child.Refusal](err); ok && gone.Match(exactjson.Encode(refusal)) {
		err = r.Lost(ctx)
	}
	return sdk.NewSessionResponse{Modes: loaded.Modes, ConfigOptions: loaded.ConfigOptions}, err
}

// mcpServers points the program at Reins for each server.
func (r *run) mcpServers() []sdk.McpServer {
	servers, urls := []sdk.McpServer{}, r.Servers()
	if r.agent.callsByCommand {
		return servers
	}
	for _, name := range slices.Sorted(maps.Keys(urls)) {
		servers = append(servers, sdk.McpServer{Http: &sdk.McpServerHttpInline{Type: "http", Name: name, Url: urls[name], Headers: []sdk.HttpHeader{}}})
	}
	return servers
}
