package native

import (
	"slices"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/services/runtime/fold"
)

// mostReported keeps a report well inside the size of a message.
const mostReported = 5000

// Report says what is folded in the conversation whose entries replay visits. Its policy is left as "none".
func Report(replay func(visit func(*runtimev1.Entry) error) error) (*runtimev1.SessionContext, error) {
	t := newTranscript(fold.None())
	var saving, saved int64
	err := replay(func(entry *runtimev1.Entry) error {
		err := t.read(entry)
		if slices.ContainsFunc(entry.Events, func(e *runtimev1.Event) bool { return e.GetContextFolded() != nil }) {
			now := t.Report()
			saving = int64(now.WholeTokens - now.LiveTokens)
		}
		if slices.ContainsFunc(entry.Events, func(e *runtimev1.Event) bool { return e.GetModelReplied() != nil }) {
			saved += saving
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	now := t.Report()
	report := &runtimev1.SessionContext{
		Policy: now.Policy, Layers: uint32(now.Layers), Blocks: uint32(now.Blocks), FoldedBlocks: uint32(len(now.Folded)),
		WholeTokens: int64(now.WholeTokens), LiveTokens: int64(now.LiveTokens), SavedTokens: saved,
	}
	for _, block := range now.Folded[max(0, len(now.Folded)-mostReported):] {
		report.Folded = append(report.Folded, &runtimev1.FoldedBlock{
			Code: block.Code, Content: string(block.Kind), Tool: block.Tool, State: string(block.State),
			Tokens: int64(block.Tokens), LiveTokens: int64(block.LiveTokens),
		})
	}
	return report, nil
}
