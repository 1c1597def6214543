package mcptools

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// maxOutput bounds each of the two parts of a result.
const maxOutput = 256 << 10

// attempt is the one sending of a call. It travels in the call's context.
type attempt struct {
	sent atomic.Bool
	// connected says that the call got an HTTP connection, without which it cannot have run.
	connected atomic.Bool
	refusal   atomic.Pointer[refusal]
}

type refusal struct {
	status int
	kind   harness.ErrorKind
}

type attemptKey struct{}

func attemptIn(ctx context.Context) *attempt {
	try, _ := ctx.Value(attemptKey{}).(*attempt)
	return try
}

// once keeps the SDK from sending a call again, as it would after some errors. One approval is one call.
func once(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if try := attemptIn(ctx); try != nil && method == "tools/call" && try.sent.Swap(true) {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "the tool changed since it was listed"}
		}
		return next(ctx, method, request)
	}
}

func failure(kind harness.ErrorKind, format string, args ...any) harness.Result {
	return harness.Result{Output: exactjson.Error(bounded(fmt.Sprintf(format, args...))), Failed: true, Kind: kind}
}

func (s *server) call(ctx context.Context, tool string, input jsontext.Value) harness.Result {
	startup, limit := s.Timeouts.Limits()
	starting, cancel := context.WithTimeout(ctx, startup)
	defer cancel()
	l, fresh, err := s.connect(starting, nil)
	if err == nil && !fresh && l.forgotten(starting) {
		l, _, err = s.connect(starting, l)
	}
	if err != nil {
		return failure(harness.ErrorTransient, "not run: the MCP server did not start: %s", s.mask.Replace(err.Error()))
	}
	try := &attempt{}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { try.connected.Store(true) }})
	ctx, cancel = context.WithTimeout(context.WithValue(ctx, attemptKey{}, try), limit)
	defer cancel()
	result, err := l.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: input})
	if err == nil {
		return s.resultOf(result)
	}
	cause, kind := s.mask.Replace(err.Error()), harness.ErrorTransient
	refused := try.refusal.Load()
	answer, answered := errors.AsType[*jsonrpc.Error](err)
	switch {
	case ctx.Err() != nil:
		cause = fmt.Sprintf("no answer in %s", limit)
	case s.URL != "" && !try.connected.Load():
		return failure(kind, "not run: the MCP server could not be reached: %s", cause)
	case answered && answer.Code == jsonrpc.CodeInvalidParams:
		return failure(harness.ErrorValidation, "%s", cause)
	case refused != nil && refused.status < http.StatusInternalServerError:
		return failure(refused.kind, "the MCP server answered with HTTP status %d: %s", refused.status, cause)
	case refused != nil:
	case answered && answer.Code == jsonrpc.CodeMethodNotFound:
		return failure(harness.ErrorPermanent, "%s", cause)
	case answered && !errors.Is(err, mcp.ErrConnectionClosed) && (answer.Code >= 0 || answer.Code == jsonrpc.CodeInternalError):
		return failure(harness.ErrorInternal, "%s", cause)
	}
	lost := failure(kind, "outcome unknown, and the call was not sent again: %s", cause)
	lost.Unknown = true
	return lost
}

func (s *server) resultOf(result *mcp.CallToolResult) harness.Result {
	if result.NeedsInput() {
		return failure(harness.ErrorPermanent, "the MCP server asked for more input, which Reins does not pass on")
	}
	var parts []string
	var images []harness.Image
	for _, content := range result.Content {
		parts = append(parts, textOf(content))
		if image, ok := content.(*mcp.ImageContent); ok {
			images = append(images, harness.Image{Type: image.MIMEType, Data: image.Data})
		}
	}
	var output struct {
		Error      string         `json:"error,omitempty"`
		Text       string         `json:"text,omitempty"`
		Structured jsontext.Value `json:"structured,omitzero"`
	}
	text := strings.Join(parts, "\n")
	if value := result.StructuredContent; value != nil {
		if output.Structured = exactjson.EncodeDecoded(value); repeats(text, value) && !result.IsError {
			text = ""
		}
		if len(output.Structured) > maxOutput {
			text, output.Structured = text+string(output.Structured), nil
		}
	}
	// A cut could leave part of a secret, so the mask comes first.
	if output.Text = bounded(s.mask.Replace(text)); result.IsError {
		output.Error, output.Text = strings.TrimSuffix("the tool failed: "+output.Text, ": "), ""
	}
	return harness.Result{Output: exactjson.Encode(output), Failed: result.IsError, Images: images}
}

func textOf(content mcp.Content) string {
	switch content := content.(type) {
	case *mcp.TextContent:
		return content.Text
	case *mcp.ResourceLink:
		return content.URI
	case *mcp.EmbeddedResource:
		if content.Resource != nil && content.Resource.Text != "" {
			return content.Resource.Text
		}
	}
	return "[left out: content that is not text]"
}

// repeats reports whether a result's text is just its structured value again, as servers send it for older clients.
func repeats(text string, value any) bool {
	var said any
	return exactjson.Decode([]byte(text), &said) == nil && reflect.DeepEqual(said, value)
}

func bounded(text string) string {
	kept := harness.NewOutput(maxOutput)
	_, _ = kept.Write([]byte(text))
	return kept.String()
}
