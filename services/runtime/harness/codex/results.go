package codex

import (
	"fmt"
	"strings"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
)

const (
	maxOutput = 256 << 10
	// maxQuote bounds an agent's text inside a prompt or an error.
	maxQuote = 4 << 10
)

// outcome is the result of a finished command, file change or MCP call.
func outcome(done item) harness.Result {
	output := object{}
	switch {
	case done.Type == commandExecution:
		output["output"], output["exitCode"] = clip(done.AggregatedOutput), done.ExitCode
	case done.Type == fileChange:
		output["applied"] = done.Status == "completed"
	case len(done.Result) > maxOutput:
		output["result"] = clip(string(done.Result))
	default:
		output["result"] = done.Result
	}
	switch {
	case done.Status == "completed":
		return harness.Result{Output: exactjson.Encode(output)}
	case done.Error != nil:
		output["error"] = clipTo(done.Error.Message, maxQuote)
	case done.ExitCode != nil:
		output["error"] = fmt.Sprintf("exit status %d", *done.ExitCode)
	default:
		output["error"] = "Codex reports the call as " + done.Status
	}
	return harness.Result{Output: exactjson.Encode(output), Failed: true}
}

// cutOff is the result of a step that was still running when its process was killed.
func cutOff(s *step) harness.Result {
	return harness.Result{Failed: true, Unknown: true, Output: exactjson.Encode(object{
		"error":  "outcome unknown: the call was still running when Codex stopped",
		"output": s.output.String(),
	})}
}

func clip(text string) string { return clipTo(text, maxOutput) }

func clipTo(text string, limit int) string {
	output := harness.NewOutput(limit)
	_, _ = output.Write([]byte(text))
	return strings.ToValidUTF8(output.String(), "\uFFFD")
}
