package plan

import (
	"cmp"
	"strings"
)

const anthropicURL = "https://api.anthropic.com"

// Fold says how the native harness keeps a long conversation short.
type Fold struct {
	Policy string `json:"policy,omitempty"`
}

// CallsProvider reports whether Reins itself calls a real model for the plan.
func (p *Plan) CallsProvider() bool {
	return p.Harness.Kind == Native && p.Harness.Model.Provider != Scripted
}

func (c *checker) provider(plan *Plan) {
	const at, leastWindow = "/harness/model", 4000
	model := &plan.Harness.Model
	c.unused("a real provider", at+"/script")
	c.that(model.Name != "", at+"/name", "is required")

	c.endpoint(model)

	window := 200_000
	if model.Provider == OpenAIChat {
		window = 128_000
	}
	model.ContextWindow = cmp.Or(model.ContextWindow, window)
	c.that(model.ContextWindow >= leastWindow && model.ContextWindow <= 1e8, at+"/contextWindow", "must be between %d and 100000000 tokens", leastWindow)
	if model.Provider == Anthropic { // It requires a limit. This one fits in the room that folding leaves.
		model.MaxOutputTokens = cmp.Or(model.MaxOutputTokens, min(32_000, model.ContextWindow/8))
	}
	c.that(model.MaxOutputTokens >= 0 && model.MaxOutputTokens < model.ContextWindow, at+"/maxOutputTokens",
		"must be above 0 and below contextWindow, which is %d", model.ContextWindow)
	c.that(model.Provider != OpenAI || model.MaxOutputTokens <= 0 || model.MaxOutputTokens >= 16, at+"/maxOutputTokens", "must be at least 16 for openai")
	if model.Thinking != "" {
		c.choice(&model.Thinking, at+"/thinking", "off", "low", "medium", "high", "xhigh", "max")
	}
	c.choice(&plan.Fold.Policy, "/fold/policy", "default", "ladder", "mask", "none")
}

// endpoint fills in the provider's usual address and the variable that holds its key.
func (c *checker) endpoint(model *Model) {
	const at = "/harness/model"
	url, variable := openAIURL, "OPENAI_API_KEY"
	switch model.Provider {
	case Anthropic:
		url, variable = anthropicURL, "ANTHROPIC_API_KEY"
	case Gemini:
		url, variable = geminiURL, "GEMINI_API_KEY"
	}
	model.BaseURL = strings.TrimSuffix(cmp.Or(model.BaseURL, url), "/")
	c.url(model.BaseURL, at+"/baseUrl")
	// Many servers speak Chat Completions, and one that is not OpenAI's gets no key unless the plan names one.
	if model.Provider != OpenAIChat || model.BaseURL == url {
		model.APIKeyEnv = cmp.Or(model.APIKeyEnv, variable)
	}
	c.that(model.APIKeyEnv == "" || variablePattern.MatchString(model.APIKeyEnv), at+"/apiKeyEnv", "must be the name of a variable, not the key itself")
}

// withoutProvider checks a plan for which Reins makes no request of a model.
func (c *checker) withoutProvider(plan *Plan) {
	const others = "any but the native harness on a real provider"
	c.unused(others, "/harness/model/maxOutputTokens", "/harness/model/contextWindow", "/harness/model/thinking")
	// The default is what a harness does when it is told nothing, so any plan may spell it out.
	if strings.EqualFold(plan.Fold.Policy, "default") {
		plan.Fold = Fold{}
	} else {
		c.unused(others, "/fold")
	}
}
