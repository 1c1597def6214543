package supervise

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/services/supervise/internal/outbox"
	"github.com/reins-dev/reins/services/supervise/internal/slackapp"
	"github.com/reins-dev/reins/services/supervise/internal/webhook"
)

// Settings is what the operator says of one tenant's inbox.
type Settings struct {
	Policies map[string]Policy  `yaml:"policies"`
	Webhooks map[string]Webhook `yaml:"webhooks"`
	Slack    *Slack             `yaml:"slack"`
}

// Webhook is an endpoint that is sent the inbox's events.
type Webhook struct {
	URL       string `yaml:"url"`
	SecretEnv string `yaml:"secretEnv"`
	// Events and Agents choose what is sent. By default everything is.
	Events []string `yaml:"events"`
	Agents []string `yaml:"agents"`
}

// Slack is a channel in which requests are posted and answered.
type Slack struct {
	Team             string `yaml:"team"`
	Channel          string `yaml:"channel"`
	BotTokenEnv      string `yaml:"botTokenEnv"`
	SigningSecretEnv string `yaml:"signingSecretEnv"`
	// Users says, by Slack's user id, whom a click counts as.
	Users  map[string]SlackUser `yaml:"users"`
	Agents []string             `yaml:"agents"`
	APIURL string               `yaml:"apiUrl"`
}

// SlackUser is the principal that a Slack user stands for.
type SlackUser = slackapp.User

// configure checks a tenant's settings and puts them to work. Its errors begin with the key at fault.
func (s *Service) configure(tenant string, settings Settings) error {
	for _, name := range slices.Sorted(maps.Keys(settings.Policies)) {
		compiled, err := settings.Policies[name].compile()
		if err != nil {
			return fmt.Errorf("policies.%s%w", name, err)
		}
		s.policies[policyKey{tenant, name}] = compiled
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Webhooks)) {
		hook := settings.Webhooks[name]
		secret, err := secretIn("secretEnv", hook.SecretEnv)
		var sender *webhook.Sender
		if err = cmp.Or(checkURL("url", hook.URL), err); err == nil {
			sender, err = webhook.New(tenant, hook.URL, secret, hook.Events)
		}
		if err != nil {
			return fmt.Errorf("webhooks.%s.%w", name, err)
		}
		s.outbox.Add(outbox.Route{Tenant: tenant, Name: "webhooks." + name, Agents: hook.Agents, Sink: sender})
	}
	if settings.Slack == nil {
		return nil
	}
	app, err := s.slackApp(tenant, settings.Slack)
	if err != nil {
		return fmt.Errorf("slack.%w", err)
	}
	s.slack[tenant] = app
	s.outbox.Add(outbox.Route{Tenant: tenant, Name: "slack", Agents: settings.Slack.Agents, Sink: app})
	return nil
}

func (s *Service) slackApp(tenant string, settings *Slack) (*slackapp.App, error) {
	address := cmp.Or(settings.APIURL, "https://slack.com/api/")
	token, tokenErr := secretIn("botTokenEnv", settings.BotTokenEnv)
	secret, secretErr := secretIn("signingSecretEnv", settings.SigningSecretEnv)
	if err := cmp.Or(tokenErr, secretErr, checkURL("apiUrl", address)); err != nil {
		return nil, err
	}
	return slackapp.New(slackapp.Config{
		Tenant: tenant, Team: settings.Team, Channel: settings.Channel, Users: settings.Users, Agents: settings.Agents,
		APIURL: address, BotToken: token, SigningSecret: secret, Inbox: s, Refuse: s.refuseOutright, DB: s.db, Log: s.log,
	})
}

// secretIn insists on the prefix that keeps a variable from every plan and sandbox. It never repeats the name in
// that refusal, which may be the secret itself.
func secretIn(key, variable string) (string, error) {
	if !strings.HasPrefix(variable, "REINS_") {
		return "", fmt.Errorf("%s: must name a variable that starts with REINS_, which no plan can read", key)
	}
	secret := usertext.Getenv(variable)
	if secret == "" {
		return "", fmt.Errorf("%s: %s is not set", key, variable)
	}
	return secret, nil
}

func checkURL(key, address string) error {
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil {
		return fmt.Errorf("%s: must be an http or https URL with no password in it", key)
	}
	return nil
}
