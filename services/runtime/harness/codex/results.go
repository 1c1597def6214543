package codex

import (
	"fmt"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

// outcome is the result of a finished command, file change or MCP call.
func outcome(done item) harness.Result {
	output := object{}
	switch {
	case done.Type == commandExecution:
		output["output"], output["exitCode"] = child.Clip(done.AggregatedOutput), done.ExitCode
	case done.Type == fileChange:
		output["applied"] = done.Status == "completed"
	case len(done.Result) > child.MaxOutput:
		output["result"] = child.Clip(string(done.Result))
	default:
		output["result"] = done.Result
	}
	switch {
	case done.Status == "completed":
		return harness.Result{Output: exactjson.Encode(output)}
	case done.Error != nil:
		output["error"] = child.Quote(done.Error.Message)
	case done.ExitCode != nil:
		output["error"] = fmt.Sprintf("exit status %d", *done.ExitCode)
	default:
		output["error"] = "Codex reports the call as " + done.Status
	}
	return harness.Result{Output: exactjson.Encode(output), Failed: true}
}
