package plan

import (
	"bytes"
	"cmp"
	"regexp"

	"github.com/shopspring/decimal"

	"github.com/reins-dev/reins/services/runtime/harness"
)

var (
	dollarsPattern = regexp.MustCompile(`^\d+(\.\d+)?$`)
	// Programs write a small number so: 1e-05.
	exponentPattern = regexp.MustCompile(`^\d+(\.\d+)?[eE][+-]?\d\d?$`)
	datePattern     = regexp.MustCompile(`-\d\d\d\d-?\d\d-?\d\d$`)
)

// Dollars is an exact amount. It may be written as a number or as text.
type Dollars string

// UnmarshalJSON keeps the digits as they were written, without an exponent.
func (d *Dollars) UnmarshalJSON(text []byte) error {
	*d = Dollars(bytes.Trim(text, `"`))
	if exponentPattern.MatchString(string(*d)) {
		*d = Dollars(d.Decimal().String())
	}
	return nil
}

// Decimal returns the amount, which is zero if there is none.
func (d Dollars) Decimal() decimal.Decimal {
	amount, _ := decimal.NewFromString(string(d)) // Parse has checked it.
	return amount
}

// Price is what a million tokens cost.
type Price struct {
	Input      Dollars `json:"input"`
	Output     Dollars `json:"output"`
	CacheRead  Dollars `json:"cacheRead,omitempty"`
	CacheWrite Dollars `json:"cacheWrite,omitempty"`
	// A request with more input tokens than longAbove pays twice for its input, and half as much again for its output.
	longAbove int64
}

// PriceOf returns the price of a model, or of the model that it is a dated version of, with all four figures set.
func (m Model) PriceOf(name string) (Price, bool) {
	undated := datePattern.ReplaceAllString(name, "")
	price := cmp.Or(m.Prices[name], m.Prices[undated], listPrice(undated))
	price.CacheRead, price.CacheWrite = cmp.Or(price.CacheRead, price.Input), cmp.Or(price.CacheWrite, price.Input)
	return price, price.Input != ""
}

// Cost returns what one request cost, in US dollars.
func (p Price) Cost(usage harness.Usage) decimal.Decimal {
	of := func(price Dollars, tokens int64) decimal.Decimal {
		return price.Decimal().Mul(decimal.New(max(tokens, 0), -6))
	}
	fresh := usage.InputTokens - usage.CacheReadTokens - usage.CacheWriteTokens
	input := decimal.Sum(of(p.Input, fresh), of(p.CacheRead, usage.CacheReadTokens), of(p.CacheWrite, usage.CacheWriteTokens))
	output := of(p.Output, usage.OutputTokens)
	if p.longAbove > 0 && usage.InputTokens > p.longAbove {
		return decimal.Sum(input, input, output.Mul(decimal.New(15, -1)))
	}
	return input.Add(output)
}

// listPrice holds the standard prices for text that pydantic/genai-prices recorded on 21 August 2026.
// The threshold of gpt-5.5 is OpenAI's, as of May 2026.
func listPrice(model string) Price {
	switch model {
	case "claude-fable-5":
		return Price{"10", "50", "1", "12.5", 0}
	case "claude-opus-5", "claude-opus-4-8", "claude-opus-4-7", "claude-opus-4-5":
		return Price{"5", "25", "0.5", "6.25", 0}
	case "claude-sonnet-4-6":
		return Price{"3", "15", "0.3", "3.75", 0}
	case "claude-sonnet-4-5":
		return Price{"3", "15", "0.3", "3.75", 200_000}
	case "claude-haiku-4-5":
		return Price{"1", "5", "0.1", "1.25", 0}
	case "gpt-5.6-sol":
		return Price{"5", "30", "0.5", "6.25", 272_000}
	case "gpt-5.5":
		return Price{"5", "30", "0.5", "", 272_000}
	case "gpt-5.4":
		return Price{"2.5", "15", "0.25", "", 272_000}
	case "gpt-5.4-mini":
		return Price{"0.75", "4.5", "0.075", "", 0}
	case "gpt-5.3-codex", "gpt-5.2":
		return Price{"1.75", "14", "0.175", "", 0}
	case "gpt-5.1", "gpt-5":
		return Price{"1.25", "10", "0.125", "", 0}
	case "gpt-5-mini":
		return Price{"0.25", "2", "0.025", "", 0}
	case "gemini-3.5-flash":
		return Price{"1.5", "9", "0.15", "", 0}
	case "gemini-3.1-pro-preview":
		return Price{"2", "12", "0.2", "", 200_000}
	case "gemini-2.5-pro":
		return Price{"1.25", "10", "0.125", "", 200_000}
	case "gemini-2.5-flash":
		return Price{"0.3", "2.5", "0.03", "", 0}
	}
	return Price{}
}
