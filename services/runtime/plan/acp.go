package plan

// HasProcess reports whether each running turn has a harness process in the sandbox.
func (p *Plan) HasProcess() bool { return p.Harness.Kind == Codex }
