package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/cmd/reins/internal/target"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/services/runtime/plan"
)

type runOptions struct {
	file, harness, model, baseURL, session string
	allowHosts                             []string
	useLogin                               bool
}

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run PROMPT",
		Short: "Run an agent in this folder, and answer its requests here",
		Long: `Run one turn of an agent in this folder, and answer its requests here.

The agent is Codex unless --harness or a plan says otherwise. It works in a sandbox,
where it can write only this folder and reach only its model. The key stays outside.

If no server is running, one is started in the background. With no terminal,
requests wait in the inbox. Ctrl-C cancels the turn. The exit status is 0 only if
the turn completes. A PROMPT of - is read from standard input.`,
		Example: `  reins run "Fix the failing test"
  reins run --allow-host pkg.example.com --session deps "Update the dependencies"
  reins run -f reviewer.yaml "Review the last commit"`,
		Args:              asUsed,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var options runOptions
	planFlag(cmd, &options.file)
	flags := cmd.Flags()
	flags.StringVar(&options.harness, "harness", "codex", "the agent: codex, claude, gemini or opencode")
	flags.StringVar(&options.model, "model", "", "the model's name (default the harness's own)")
	flags.StringVar(&options.baseURL, "base-url", "", "the `URL` of the model's API")
	flags.StringVar(&options.session, "session", "", "go on with this conversation (default a new one)")
	flags.StringSliceVar(&options.allowHosts, "allow-host", nil, "let commands reach these `hosts`")
	flags.BoolVar(&options.useLogin, "use-login", false, "use the harness's saved login, which the agent can then read, in place of a key")
	cmd.MarkFlagsMutuallyExclusive("file", "harness")
	cmd.MarkFlagsMutuallyExclusive("use-login", "base-url")
	completeFlag(cmd, "harness", plan.Codex, plan.Claude, plan.Gemini, plan.Opencode)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if options.file == "-" && args[0] == "-" {
			return misused(cmd, "the plan and the prompt cannot both come from standard input")
		}
		prompt, err := textArg(args[0], limits.Text)
		if err != nil {
			return err
		}
		if err := limits.RequiredText("PROMPT", prompt, limits.Text); err != nil {
			return err
		}
		p, err := options.plan()
		if err != nil {
			return err
		}
		server, err := target.Find()
		if none, ok := errors.AsType[*target.NoServerError](err); ok {
			// A server takes its keys from the environment that starts it, so one started without would be of no use.
			if key := p.Harness.Model.APIKeyEnv; key != "" && usertext.Getenv(key) == "" {
				return adviseOnKey(fmt.Errorf("%s is not set", key), p, server)
			}
			server, err = startBackgroundServer(cmd.Context(), none.Dir, view.New(cmd.ErrOrStderr()))
		}
		if err != nil {
			return err
		}
		return connected(cmd, server, args, func(ctx context.Context, c *call, _ []string) error {
			return c.runTurn(ctx, p, options.session, prompt)
		})
	}
	return cmd
}

// plan is the file's plan or the default one, for the current folder and with the flags laid over it.
func (o runOptions) plan() (*plan.Plan, error) {
	folder, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	p := &plan.Plan{Name: agentName(folder), Harness: plan.Harness{
		Kind:  plan.Codex,
		Model: plan.Model{Provider: plan.OpenAI, APIKeyEnv: "OPENAI_API_KEY"},
	}}
	if o.file != "" {
		if p, err = readPlan(o.file); err != nil {
			return nil, err
		}
	} else if o.harness != plan.Codex {
		if p.Harness, err = o.acpHarness(); err != nil {
			return nil, err
		}
	}
	p.WorkIn(folder)
	p.Sandbox.Network.Allow = append(p.Sandbox.Network.Allow, o.allowHosts...)
	model := &p.Harness.Model
	model.Name, model.BaseURL = cmp.Or(o.model, model.Name), cmp.Or(o.baseURL, model.BaseURL)
	if o.useLogin {
		p.Harness.UseLogin, model.BaseURL, model.APIKeyEnv = true, "", ""
	}
	return p, nil
}

// acpHarness has the defaults that a plan would get, among them the name of the key.
func (o runOptions) acpHarness() (plan.Harness, error) {
	if !slices.Contains([]string{plan.Claude, plan.Gemini, plan.Opencode}, o.harness) {
		return plan.Harness{}, advise(fmt.Errorf("--harness %s cannot run without a plan", o.harness), "Name codex, claude, gemini or opencode, or give a plan with -f.")
	}
	if o.harness == plan.Opencode && o.model == "" {
		return plan.Harness{}, advise(errors.New("opencode has no model of its own"), "Name one of OpenAI's or Anthropic's with --model.")
	}
	p, err := plan.ParseFor("run", exactjson.Encode(map[string]plan.Harness{"harness": {Kind: plan.ACP, Agent: o.harness, Model: plan.Model{Name: o.model}}}))
	if err != nil {
		return plan.Harness{}, err
	}
	return p.Harness, nil
}

// agentName is the same for every run in a folder, and differs between two folders of one name.
func agentName(folder string) string {
	const longest = 32
	name := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(filepath.Base(folder)), "-")
	sum := sha256.Sum256([]byte(folder))
	return fmt.Sprintf("%s-%x", cmp.Or(strings.Trim(name[:min(len(name), longest)], "-"), "folder"), sum[:4])
}

func (c *call) runTurn(ctx context.Context, p *plan.Plan, session, prompt string) error {
	if _, err := c.apply(ctx, p); err != nil {
		return adviseOnKey(err, p, c.server)
	}
	request := &runtimev1.SubmitTurnRequest{Agent: p.Name, Session: cmp.Or(session, ids.New("run")), Text: prompt}
	c.out.Line(view.Dim, "Agent %s, in %s", request.GetAgent(), cmp.Or(p.Workspace.Root, "a workspace of its own"))
	result := c.attend(ctx, request, c.askIfAttended(""))
	if result.err != nil {
		return adviseOnKey(result.err, p, c.server)
	}
	for _, host := range result.blockedHosts {
		c.out.Line(view.Alert, "The sandbox blocked a host. If you trust it, add: --allow-host %s", view.Shell(host))
	}
	if key := p.Harness.Model.APIKeyEnv; key != "" && strings.Contains(result.end.GetError(), key) {
		return adviseOnKey(fmt.Errorf("the server has no usable %s", key), p, c.server)
	}
	if result.end.GetStatus() != runtimev1.TurnStatus_TURN_STATUS_FAILED {
		c.out.Say(view.Dim, "To go on with this conversation, add: --session %s", view.Shell(request.GetSession()))
	}
	return result.exit()
}

// adviseOnKey adds the way out to an error that names the plan's key.
func adviseOnKey(err error, p *plan.Plan, server target.Target) error {
	key := p.Harness.Model.APIKeyEnv
	if key == "" || !strings.Contains(err.Error(), key) {
		return err
	}
	orLogin := ""
	if p.Harness.Kind == plan.Codex {
		orLogin = " Or add --use-login, to use the login that `codex login` saved."
	}
	if server.Addr == "" {
		return advise(err, "Export %s and run this again.%s", key, orLogin)
	}
	if running, notLocal := target.Running(server.Local); server.Local != "" && notLocal == nil {
		return advise(err, "A server keeps the environment that it started with: stop it (%s), export %s and run this again.%s", stopCommand(running.PID), key, orLogin)
	}
	return advise(err, "Restart the server with %s in its environment.%s", key, orLogin)
}
