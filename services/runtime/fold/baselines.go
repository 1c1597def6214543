package fold

import "cmp"

// baseline is a well-known policy, kept true to its description so that comparisons are fair: its digests list no
// names, and the engine does not step in for it until the provider refuses a request.
type baseline struct {
	id, label string
	noTail    bool // The policy has its own idea of what is recent.
	conduct   func(View) []string
}

func (b baseline) ID() string                  { return b.id }
func (b baseline) Label() string               { return b.label }
func (b baseline) Conduct(view View) []Command { return []Command{{b.conduct(view)}} }

// None returns the policy that folds nothing.
func None() Policy {
	return baseline{id: "none", label: "Fold nothing", conduct: func(View) []string { return nil }}
}

// Mask returns the policy that folds all results but the last ten, at every call.
func Mask() Policy {
	return baseline{id: "mask", label: "Fold all but the last ten results", noTail: true, conduct: mask}
}

func mask(view View) (ids []string) {
	results := 0
	for i := len(view.Blocks) - 1; i >= view.Settled; i-- {
		if b := &view.Blocks[i]; b.Kind == ToolResult {
			if results++; results > 10 && b.Saving() > 0 {
				ids = append(ids, b.ID)
			}
		}
	}
	return ids
}

// Ladder returns the policy that folds all old results and thinking once the request fills 45% of the window (25%
// until a cache read is seen) and that saves a step of 12%, or once it is over budget. Below that threshold it folds
// one step, oldest first, when the cache is cold.
func Ladder() Policy {
	return baseline{id: "ladder", label: "Fold results and thinking in large steps", conduct: ladder}
}

func ladder(view View) (ids []string) {
	window := cmp.Or(view.ContextWindow, usualWindow)
	threshold, step := window*25/100, window*12/100
	if view.CacheSeen {
		threshold = window * 45 / 100
	}
	saving, inStep := 0, 0
	for i := view.Settled; i < len(view.Blocks); i++ {
		if b := &view.Blocks[i]; (b.Kind == ToolResult || b.Kind == Thinking) && b.Saving() > 0 {
			if ids = append(ids, b.ID); saving < step {
				inStep = len(ids)
			}
			saving += b.Saving()
		}
	}
	switch {
	case view.overBudget(), saving >= step && cmp.Or(view.ReportedTokens, view.LiveTokens) >= threshold:
		return ids
	case saving >= step && view.cold():
		return ids[:inStep]
	}
	return nil
}
