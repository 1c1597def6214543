package plan

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reins-dev/reins/internal/limits"
)

const openAIURL = "https://api.openai.com/v1"

var (
	namePattern     = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)
	serverPattern   = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// Parse reads a plan in YAML or JSON. Its errors name the field and the line.
func Parse(text []byte) (*Plan, error) { return ParseFor("", text) }

// ParseFor reads the plan of a named agent, which may then leave out its own name.
func ParseFor(agent string, text []byte) (*Plan, error) {
	if err := limits.Size("plan", string(text), limits.Plan); err != nil {
		return nil, err
	}
	doc, err := readDocument(text)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Name: agent}
	if err := json.Unmarshal(doc.json, plan, json.RejectUnknownMembers(true)); err != nil {
		return nil, doc.explain(err)
	}
	check := checker{doc: doc}
	check.that(plan.Name != "", "/name", "is required")
	check.that(namePattern.MatchString(plan.Name) && utf8.RuneCountInString(plan.Name) <= 63, "/name", "must be up to 63 letters, digits, dots, dashes and underscores")
	check.that(agent == "" || plan.Name == agent, "/name", "is %q, but the plan was sent for the agent %q", plan.Name, agent)
	check.that(plan.Harness.Kind != "", "/harness/kind", "is required: codex, acp, native, external or none")
	check.oneOf(&plan.Harness.Kind, "/harness/kind", Codex, ACP, Native, External, None)
	switch plan.Harness.Kind {
	case Codex:
		check.place(plan)
		check.codex(plan)
	case ACP:
		check.place(plan)
		check.acp(plan)
	case Native:
		check.place(plan)
		check.native(plan)
	case External:
		check.unused("an external agent", "/hooks", "/sandbox", "/workspace", "/mcp", "/tools",
			"/harness/command", "/harness/model", "/harness/instructions", "/harness/useLogin")
	default:
		check.extensionHarness(plan)
	}
	if !IsExtension(plan.Harness.Kind) {
		check.unused("this harness", "/harness/options")
	}
	if plan.Harness.Kind != ACP {
		check.unused("any but the acp harness", "/harness/agent", "/harness/mode", "/harness/alwaysAsks")
	}
	check.team(plan)
	if !plan.CallsProvider() {
		check.withoutProvider(plan)
	}
	check.approvals(&plan.Approvals)
	check.budget(plan)
	if check.err != nil {
		return nil, check.err
	}
	return plan, nil
}

func (d *document) explain(err error) error {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	if errors.Is(err, json.ErrUnknownName) {
		return d.errorAt(semantic.JSONPointer, "is not a key that this version of Reins knows and enforces")
	}
	wanted := map[reflect.Kind]string{reflect.String: "text (put it in quotes)", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Int: "a whole number",
		reflect.Int64: "a whole number"}
	return d.errorAt(semantic.JSONPointer, "must be %s", cmp.Or(wanted[semantic.GoType.Kind()], "a mapping of keys to values"))
}

// checker keeps the first fault that it finds.
type checker struct {
	doc *document
	err error
}

func (c *checker) that(holds bool, at jsontext.Pointer, format string, args ...any) {
	if !holds && c.err == nil {
		c.err = c.doc.errorAt(at, format, args...)
	}
}

// choice fills in the first option as the default, and forgives letter case.
func (c *checker) choice(value *string, at jsontext.Pointer, options ...string) {
	*value = cmp.Or(strings.ToLower(*value), options[0])
	c.that(slices.Contains(options, *value), at, "is %q; this version supports: %s", *value, strings.Join(options, ", "))
}

// unused refuses keys that would be stored and do nothing.
func (c *checker) unused(by string, keys ...jsontext.Pointer) {
	for _, key := range keys {
		c.that(c.doc.lines[key] == 0, key, "has no effect with %s", by)
	}
}

func (c *checker) place(plan *Plan) {
	c.sandbox(plan)
	c.workspace(plan)
	c.hooks(plan.Hooks)
	c.choice(&plan.Tools.Approval, "/tools/approval", ApproveByDefault, ApproveAlways, ApproveNever)
	c.rules(plan.Tools, "/tools", false)
}

func (c *checker) codex(plan *Plan) {
	model := &plan.Harness.Model
	c.choice(&model.Provider, "/harness/model/provider", OpenAI)
	c.unused("the codex harness", "/harness/model/script")
	if plan.Harness.UseLogin {
		c.unused("useLogin", "/harness/model/baseUrl", "/harness/model/apiKeyEnv")
	} else {
		model.BaseURL = cmp.Or(model.BaseURL, openAIURL)
		model.APIKeyEnv = cmp.Or(model.APIKeyEnv, "OPENAI_API_KEY")
		c.url(model.BaseURL, "/harness/model/baseUrl")
		c.that(variablePattern.MatchString(model.APIKeyEnv), "/harness/model/apiKeyEnv", "must be the name of a variable, not the key itself")
	}
	c.mcp(plan)
}

func (c *checker) url(address string, at jsontext.Pointer) {
	c.that(hostOf(address) != "", at, "must be an http or https URL with no password in it")
}

func (c *checker) native(plan *Plan) {
	model := &plan.Harness.Model
	c.that(model.Provider != "", "/harness/model/provider", "is required")
	c.choice(&model.Provider, "/harness/model/provider", Anthropic, OpenAI, OpenAIChat, Scripted)
	c.mcp(plan)
	c.unused("the native harness", "/harness/command", "/harness/useLogin")
	if plan.CallsProvider() {
		c.provider(plan)
		return
	}
	c.unused("the scripted model", "/harness/model/baseUrl", "/harness/model/apiKeyEnv")
	c.script(model.Script, "/harness/model/script")
}

func (c *checker) script(script []Reply, where jsontext.Pointer) {
	c.that(len(script) > 0, where, "is required")
	for i, reply := range script {
		at := where.AppendToken(fmt.Sprint(i))
		calls := reply.AllCalls()
		c.that(reply.Tool == "" || reply.Calls == nil, at, "has both tool and calls")
		c.that(reply.Tool != "" || reply.Input == nil, at+"/tool", "is required")
		c.that(len(calls) > 0 || reply.Text != "", at, "needs text, a tool or calls")
		c.that(len(calls) > 0 || i == len(script)-1, at, "calls no tool, which ends the turn, so it must come last")
		for _, call := range calls {
			c.that(call.Tool != "" && call.Input != nil, at, "each call needs a tool and an input")
		}
	}
}
