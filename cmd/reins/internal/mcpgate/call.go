package mcpgate

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/mcpserver"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/safetext"
)

// mostPages ends the listing of a server whose cursors never do.
const mostPages = 1000

// object keeps its members' values as they were written.
type object = map[string]jsontext.Value

// toolCall is read strictly. A member such as "Arguments" could reach the tool without having reached the approver.
type toolCall struct {
	Name           string         `json:"name"`
	Arguments      jsontext.Value `json:"arguments,omitzero"`
	Meta           object         `json:"_meta,omitzero"`
	InputResponses jsontext.Value `json:"inputResponses,omitzero"`
	RequestState   jsontext.Value `json:"requestState,omitzero"`
	Task           jsontext.Value `json:"task,omitzero"`
}

type tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	InputSchema jsontext.Value `json:"inputSchema"`
}

// call returns the response to a tool call. It gives the server's to early first, so that no report can delay it.
func (g *gate) call(ctx context.Context, params jsontext.Value, early func(*jsonrpc.Response)) *jsonrpc.Response {
	var call toolCall
	if err := json.Unmarshal(params, &call, json.RejectUnknownMembers(true)); err != nil {
		return refusal(jsonrpc.ID{}, jsonrpc.CodeInvalidParams, "params: "+err.Error())
	}
	if slices.ContainsFunc(g.Allow, func(pattern string) bool { allowed, _ := path.Match(pattern, call.Name); return allowed }) {
		response, err := g.request(ctx, methodCall, params)
		if err != nil {
			return failed(err.Error())
		}
		return response
	}
	found, err := g.find(ctx, call)
	if err != nil {
		return refusal(jsonrpc.ID{}, jsonrpc.CodeInvalidParams, err.Error())
	}

	ask := g.ask(call, found)
	quiet := g.progress(ctx, call.Meta["progressToken"])
	defer quiet()
	var response *jsonrpc.Response
	err = g.Client.Gate(ctx, ask, func(ctx context.Context, approved jsontext.Value) (jsontext.Value, error) {
		quiet()
		asked, _ := exactjson.Compact("arguments", ask.GetAction().GetInputJson(), limits.Request)
		call.Arguments = approved
		var err error
		if response, err = g.request(ctx, methodCall, encode(call)); err != nil {
			return nil, fmt.Errorf("the call was cut off, so its outcome is unknown: %w", err)
		}
		result, failure := outcome(response)
		if string(approved) != asked {
			response.Result = withText(response.Result, "An approver changed the arguments. The tool ran with: "+string(approved))
		}
		early(response)
		return result, failure
	})
	if errors.Is(err, client.ErrNotReported) || errors.Is(err, client.ErrNotWithdrawn) {
		g.Warn(err)
	}
	if response != nil {
		return response
	}
	return failed(mcpserver.Explain(err))
}

// find asks the server about a tool each time, since its list can change and the agent need not have read it.
func (g *gate) find(ctx context.Context, call toolCall) (tool, error) {
	request := struct {
		Meta   object `json:"_meta,omitempty"`
		Cursor string `json:"cursor,omitempty"`
	}{Meta: maps.Clone(call.Meta)}
	delete(request.Meta, "progressToken")
	for range mostPages {
		response, err := g.request(ctx, "tools/list", encode(request))
		if err != nil {
			return tool{}, err
		}
		var page struct {
			Tools      []tool `json:"tools"`
			NextCursor string `json:"nextCursor"`
		}
		if err = response.Error; err == nil {
			err = json.Unmarshal(response.Result, &page)
		}
		if err != nil {
			return tool{}, fmt.Errorf("the server did not list its tools: %w", err)
		}
		if i := slices.IndexFunc(page.Tools, func(t tool) bool { return t.Name == call.Name }); i >= 0 {
			return page.Tools[i], nil
		}
		if request.Cursor = page.NextCursor; request.Cursor == "" {
			break
		}
	}
	return tool{}, fmt.Errorf("unknown tool %q", call.Name)
}

func (g *gate) ask(call toolCall, found tool) *runtimev1.CreateAskRequest {
	ask := proto.CloneOf(g.Ask)
	arguments := string(call.Arguments)
	if arguments == "" || arguments == "null" {
		arguments = "{}"
	}
	// The prefix keeps a tool from being shown as one of those that Reins knows, such as shell.
	ask.Action = &runtimev1.AskAction{Tool: "mcp:" + call.Name, InputJson: arguments}
	ask.Prompt = cmp.Or(safetext.Cut(strings.Join(strings.Fields(found.Description), " "), 300), "Call "+call.Name)
	if call.InputResponses != nil {
		ask.Prompt += "\nThe call goes on with these answers to the server's questions: " + string(call.InputResponses)
	}
	schema, err := exactjson.Compact("inputSchema", string(found.InputSchema), limits.Schema)
	if err == nil {
		_, err = exactjson.CompileSchema("inputSchema", schema)
	}
	if ask.SchemaJson = schema; err != nil {
		ask.SchemaJson = `{"not":{}}`
		ask.Prompt += "\nThe tool's schema cannot be checked, so no edit is accepted."
	}
	return ask
}

func (g *gate) progress(ctx context.Context, token jsontext.Value) (stop func()) {
	if token == nil {
		return func() {}
	}
	return mcpserver.Heartbeat(func(progress float64, message string) {
		params := encode(map[string]any{"progressToken": token, "progress": progress, "message": message})
		_ = g.agent.Write(ctx, &jsonrpc.Request{Method: "notifications/progress", Params: params})
	})
}

// outcome is what the trace and the audit log get of a response.
func outcome(response *jsonrpc.Response) (jsontext.Value, error) {
	if response.Error != nil {
		return nil, errors.New(safetext.Cut(response.Error.Error(), 2000))
	}
	result, err := exactjson.Compact("the result", string(response.Result), limits.Result/2)
	if err != nil {
		result = string(exactjson.Encode(map[string]string{"omitted": err.Error()}))
	}
	var flags struct {
		IsError bool `json:"isError"`
	}
	if _ = json.Unmarshal(response.Result, &flags); flags.IsError {
		return jsontext.Value(result), errors.New("the tool returned an error: " + safetext.Cut(result, 2000))
	}
	return jsontext.Value(result), nil
}

// withText adds to a result's content, if it has any.
func withText(result jsontext.Value, text string) jsontext.Value {
	var members object
	var content []jsontext.Value
	if json.Unmarshal(result, &members) != nil || json.Unmarshal(members["content"], &content) != nil {
		return result
	}
	members["content"] = encode(append(content, exactjson.Encode(map[string]string{"type": "text", "text": text})))
	return encode(members)
}

// failed is an error that the model reads.
func failed(text string) *jsonrpc.Response {
	return &jsonrpc.Response{Result: withText(jsontext.Value(`{"resultType":"complete","isError":true,"content":[]}`), text)}
}

// encode writes values that were read as JSON, which cannot fail.
func encode(value any) []byte {
	text, _ := json.Marshal(value, json.Deterministic(true), jsontext.PreserveRawStrings(true))
	return text
}
