package mcpserver

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
)

// beat is well under the time after which MCP clients give up on a silent call.
const beat = 10 * time.Second

// Heartbeat says that a call still waits, now and then regularly. Nothing is sent once stop has returned.
func Heartbeat(send func(progress float64, message string)) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for n := 1; ; n++ {
			// Progress must rise, and a gated tool's own goes on from here, so the steps are tiny.
			send(float64(n)/1e6, "Waiting for a person to decide")
			select {
			case <-stopping:
				return
			case <-time.After(beat):
			}
		}
	}()
	return sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
}

// Asker returns the server of an agent.
func (t *Tools) Asker() *mcp.Server {
	server := t.server("Put a question or a risky action to a person. Calls wait until someone decides, which can take hours.")
	add(t, server, &mcp.Tool{Name: "ask_person", Description: "Ask a person a question, and wait for the answer."},
		`{"type":"object","required":["question"],"additionalProperties":false,"properties":{
			"question":{"type":"string","description":"All that they need to know in order to answer"},
			"schema":{"type":"object","description":"A JSON Schema that the answer must match"}}}`, t.askPerson)
	add(t, server, &mcp.Tool{Name: "request_approval", Description: "Ask a person for permission to do something, and wait. " +
		"Go ahead only if this succeeds, once, and with the input that it returns, which they may have edited. Then call report_result."},
		`{"type":"object","required":["prompt","tool","input"],"additionalProperties":false,"properties":{
			"prompt":{"type":"string","description":"What you want to do, and why"},
			"tool":{"type":"string","description":"The name of the action"},
			"input":{"type":"object","description":"Exactly what it would be run with"},
			"schema":{"type":"object","description":"A JSON Schema that an edit of the input must match"}}}`, t.requestApproval)
	add(t, server, &mcp.Tool{Name: "report_result", Description: "Record what came of an approved action."},
		`{"type":"object","required":["id"],"additionalProperties":false,"properties":{
			"id":{"type":"string","description":"The id that request_approval returned"},
			"result":{"description":"What the action returned"},
			"error":{"type":"string","description":"Why it failed, if it did"}}}`, t.reportResult)
	return server
}

func (t *Tools) newAsk(request *mcp.CallToolRequest, prompt string, schema jsontext.Value) *runtimev1.CreateAskRequest {
	ask := proto.CloneOf(t.ask)
	if from := callerOf(request); from != nil {
		ask.Agent = from.agent
	}
	ask.Prompt, ask.SchemaJson = prompt, string(schema)
	return ask
}

// approved asks, waits and claims.
func (t *Tools) approved(ctx context.Context, request *mcp.CallToolRequest, ask *runtimev1.CreateAskRequest) (*runtimev1.ClaimAskResponse, error) {
	if token := request.Params.GetProgressToken(); token != nil {
		defer Heartbeat(func(progress float64, message string) {
			_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: progress, Message: message})
		})()
	}
	pending, err := t.client.Ask(ctx, ask)
	if err != nil {
		return nil, err
	}
	return t.client.Claim(ctx, pending.GetId())
}

func granted(claim *runtimev1.ClaimAskResponse, name string) ([]byte, error) {
	return json.Marshal(map[string]any{
		"id": claim.GetPending().GetId(), "by": claim.GetPending().GetResolution().GetBy(), name: jsontext.Value(claim.GetInputJson()),
	}, json.Deterministic(true))
}

func (t *Tools) askPerson(ctx context.Context, request *mcp.CallToolRequest, arguments struct {
	Question string         `json:"question"`
	Schema   jsontext.Value `json:"schema"`
}) ([]byte, error) {
	if arguments.Question == "" {
		return nil, errors.New("question is required")
	}
	claim, err := t.approved(ctx, request, t.newAsk(request, arguments.Question, arguments.Schema))
	if err != nil {
		return nil, err
	}
	// The report only closes the question's step in the trace, so its failure is no reason to lose the answer.
	_ = t.client.Report(ctx, claim.GetPending().GetId(), nil, nil)
	return granted(claim, "answer")
}

func (t *Tools) requestApproval(ctx context.Context, request *mcp.CallToolRequest, arguments struct {
	Prompt string         `json:"prompt"`
	Tool   string         `json:"tool"`
	Input  jsontext.Value `json:"input"`
	Schema jsontext.Value `json:"schema"`
}) ([]byte, error) {
	ask := t.newAsk(request, arguments.Prompt, arguments.Schema)
	ask.Action = &runtimev1.AskAction{Tool: arguments.Tool, InputJson: string(arguments.Input)}
	claim, err := t.approved(ctx, request, ask)
	if err != nil {
		return nil, err
	}
	return granted(claim, "input")
}

func (t *Tools) reportResult(ctx context.Context, _ *mcp.CallToolRequest, arguments struct {
	ID     string         `json:"id"`
	Result jsontext.Value `json:"result"`
	Error  string         `json:"error"`
}) ([]byte, error) {
	_, err := client.Retry(ctx, t.client.Runtime.ReportAsk, &runtimev1.ReportAskRequest{Id: arguments.ID, ResultJson: string(arguments.Result), Error: arguments.Error})
	return exactjson.Encode(map[string]bool{"recorded": true}), err
}
