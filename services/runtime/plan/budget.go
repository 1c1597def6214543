package plan

import (
	"cmp"
	"encoding/json/jsontext"
	"maps"
	"slices"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// The limits that stop a runaway loop where a plan sets none.
const (
	defaultRequests  = 500
	defaultToolCalls = 1000
)

// Budget limits one turn, together with its sub-agents and handoffs.
type Budget struct {
	Requests     int64   `json:"requests,omitzero"`
	ToolCalls    int64   `json:"toolCalls,omitzero"`
	InputTokens  int64   `json:"inputTokens,omitzero"`
	OutputTokens int64   `json:"outputTokens,omitzero"`
	TotalTokens  int64   `json:"totalTokens,omitzero"`
	CostUSD      Dollars `json:"costUsd,omitempty"`
}

// Limits returns the most that may be used. Zero is no limit.
func (b Budget) Limits() *runtimev1.Usage {
	return &runtimev1.Usage{
		Requests: cmp.Or(b.Requests, defaultRequests), ToolCalls: cmp.Or(b.ToolCalls, defaultToolCalls),
		InputTokens: b.InputTokens, OutputTokens: b.OutputTokens, TotalTokens: b.TotalTokens, CostUsd: string(b.CostUSD),
	}
}

// CanPrice reports whether a cost limit can be enforced on one of the provider's models.
func (m Model) CanPrice(name string) bool {
	_, known := m.PriceOf(name)
	return known || m.Provider == Scripted
}

// NoPrice explains why a model is refused under a cost limit. It is a format for the model's name.
const NoPrice = "budget.costUsd cannot be enforced, since the price of %q is not known; add it to harness.model.prices"

func (c *checker) budget(plan *Plan) {
	budget, model := plan.Budget, plan.Harness.Model
	metered := []jsontext.Pointer{
		"/budget/requests", "/budget/inputTokens", "/budget/outputTokens", "/budget/totalTokens", "/budget/costUsd", "/harness/model/prices",
	}
	switch {
	case plan.Harness.Kind == None:
		c.unused("an agent without a harness", "/budget", "/harness/model/prices")
	case plan.Harness.UseLogin:
		c.unused("useLogin, whose model calls do not pass through Reins", metered...)
	case plan.Harness.Kind != Native && model.BaseURL == "":
		c.unused("an agent whose model Reins does not call", metered...)
	}
	for _, limit := range []struct {
		at    jsontext.Pointer
		value int64
	}{
		{"/budget/toolCalls", budget.ToolCalls}, {"/budget/requests", budget.Requests}, {"/budget/inputTokens", budget.InputTokens},
		{"/budget/outputTokens", budget.OutputTokens}, {"/budget/totalTokens", budget.TotalTokens},
	} {
		c.that(limit.value > 0 || c.doc.lines[limit.at] == 0, limit.at, "must be at least 1")
	}
	for _, name := range slices.Sorted(maps.Keys(model.Prices)) {
		price, at := model.Prices[name], jsontext.Pointer("/harness/model/prices").AppendToken(name)
		c.dollars(price.Input, at+"/input")
		c.dollars(price.Output, at+"/output")
		c.dollars(cmp.Or(price.CacheRead, "0"), at+"/cacheRead")
		c.dollars(cmp.Or(price.CacheWrite, "0"), at+"/cacheWrite")
	}
	if c.doc.lines["/budget/costUsd"] == 0 {
		return
	}
	c.dollars(budget.CostUSD, "/budget/costUsd")
	c.that(model.Name != "" || model.Provider == Scripted, "/harness/model/name", "is required with budget.costUsd, which needs the model's price")
	c.that(model.CanPrice(model.Name), "/harness/model/name", NoPrice, model.Name)
	for _, name := range slices.Sorted(maps.Keys(plan.Subagents)) {
		own := cmp.Or(plan.Subagents[name].Model.Name, model.Name)
		c.that(model.CanPrice(own), jsontext.Pointer("/subagents").AppendToken(name)+"/model/name", NoPrice, own)
	}
}

func (c *checker) dollars(amount Dollars, at jsontext.Pointer) {
	c.that(dollarsPattern.MatchString(string(amount)), at, "must be an amount of US dollars, such as 2.50")
}
