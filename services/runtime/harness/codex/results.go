package codex

import (
	"fmt"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

// outcome is the result of a finished command or file change.
func outcome(done item) harness.Result {
	output := object{}
	if done.Type == commandExecution {
		output["output"], output["exitCode"] = child.Clip(done.AggregatedOutput), done.ExitCode
	} else {
		output["applied"] = done.Status == "completed"
	}
	switch {
	case done.Status == "completed":
		return harness.Result{Output: exactjson.Encode(output)}
	case done.ExitCode != nil:
		output["error"] = fmt.Sprintf("exit status %d", *done.ExitCode)
	default:
		output["error"] = "Codex reports the call as " + done.Status
	}
	return harness.Result{Output: exactjson.Encode(output), Failed: true}
}
