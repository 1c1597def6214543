package engine

import (
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/services/runtime/harness/native"
	"github.com/reins-dev/reins/services/runtime/harness/native/provider"
	"github.com/reins-dev/reins/services/runtime/plan"
)

// withModel completes the native harness's options with the plan's model.
func (e *Engine) withModel(options native.Options) native.Options {
	p := options.Plan
	model := p.Harness.Model
	options.Transcripts = e.transcripts
	if !p.CallsProvider() {
		options.Model = native.Scripted(model.Script)
		return options
	}
	options.Model, options.Cache = provider.New(model, usertext.Getenv(model.APIKeyEnv))
	options.Provider, options.ModelName, options.Window, options.FoldPolicy = model.Provider, model.Name, model.ContextWindow, p.Fold.Policy
	return options
}

// checkKey refuses to start a native agent whose every call would fail.
func checkKey(p *plan.Plan) error {
	if name := p.Harness.Model.APIKeyEnv; name != "" && usertext.Getenv(name) == "" {
		return fault.Field("harness.model.apiKeyEnv", "%s is not set in the server's environment; set it and restart the server", name)
	}
	return nil
}
