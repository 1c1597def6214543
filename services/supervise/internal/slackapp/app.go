// Package slackapp posts requests in a Slack channel, keeps those messages current, and turns clicks into decisions.
package slackapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/services/supervise/internal/outbox"
)

// User is a principal.
type User struct {
	Name   string   `yaml:"name"`
	Groups []string `yaml:"groups"`
}

// Inbox is the calls that any approver makes, so that a click passes the same checks as they do.
type Inbox interface {
	GetPending(context.Context, *supervisev1.GetPendingRequest) (*supervisev1.GetPendingResponse, error)
	Decide(context.Context, *supervisev1.DecideRequest) (*supervisev1.DecideResponse, error)
}

// Config is what an app needs.
type Config struct {
	Tenant, Team, Channel           string
	Users                           map[string]User
	Agents                          []string
	APIURL, BotToken, SigningSecret string
	Inbox                           Inbox
	// Refuse audits a decision that the app itself turns away, and returns the error to tell.
	Refuse func(ctx context.Context, request *supervisev1.DecideRequest, why error) error
	DB     sqldb.DB
	Log    *slog.Logger
}

// App is one tenant's Slack app.
type App struct {
	Config
	api *slack.Client
}

// New calls nothing. Its errors begin with the setting at fault.
func New(config Config) (*App, error) {
	err := cmp.Or(limits.RequiredName("team", config.Team), limits.RequiredName("channel", config.Channel))
	for id, user := range config.Users {
		err = cmp.Or(err, limits.RequiredName("users."+id+".name", user.Name))
	}
	if err != nil {
		return nil, err
	}
	return &App{config, slack.New(config.BotToken, slack.OptionAPIURL(strings.TrimSuffix(config.APIURL, "/")+"/"))}, nil
}

func (a *App) as(ctx context.Context, user User, scope string) context.Context {
	return auth.With(ctx, auth.Principal{Token: &runtimev1.Token{
		Tenant: a.Tenant, Name: user.Name, Groups: user.Groups, Agents: a.Agents, Scopes: []string{scope},
	}})
}

func (a *App) read(ctx context.Context, id string) (*supervisev1.PendingAction, error) {
	reply, err := a.Inbox.GetPending(a.as(ctx, User{}, auth.Read), &supervisev1.GetPendingRequest{Id: id})
	return reply.GetPending(), err
}

// Wants implements outbox.Sink.
func (*App) Wants(event outbox.Event) bool { return event.GetPendingUpdated() == nil }

// Deliver implements outbox.Sink. It shows the action as it stands now, so a backlog raises no false alarms.
func (a *App) Deliver(ctx context.Context, event outbox.Event) error {
	id := event.PendingID()
	var channel, ts string
	posted, err := sqldb.One(ctx, a.DB, []any{&channel, &ts}, `SELECT channel, ts FROM slack_messages WHERE tenant = $1 AND pending = $2`, a.Tenant, id)
	if err != nil {
		return err
	}
	action, err := a.read(ctx, id)
	switch {
	case err != nil:
		return err
	case !posted && action.GetResolution() == nil:
		return a.post(ctx, action)
	case !posted:
		return nil
	}
	if _, _, _, err := a.api.UpdateMessageContext(ctx, channel, ts, message(action)); err != nil {
		return classify(err)
	}
	if action.GetResolution() != nil {
		return a.write(ctx, `DELETE FROM slack_messages WHERE tenant = $1 AND pending = $2`, a.Tenant, id)
	}
	if event.GetPendingReminded() != nil || event.GetPendingEscalated() != nil {
		_, _, err = a.api.PostMessageContext(ctx, channel, nudge(id, event.GetPendingEscalated().GetEscalatedTo()), slack.MsgOptionTS(ts), slack.MsgOptionBroadcast())
	}
	return classify(err)
}

func (a *App) post(ctx context.Context, action *supervisev1.PendingAction) error {
	channel, ts, err := a.api.PostMessageContext(ctx, a.Channel, message(action))
	if err != nil {
		return classify(err)
	}
	return a.write(ctx, `INSERT INTO slack_messages VALUES ($1, $2, $3, $4) ON CONFLICT (tenant, pending) DO NOTHING`, a.Tenant, action.GetId(), channel, ts)
}

func (a *App) write(ctx context.Context, statement string, args ...any) error {
	return a.DB.Write(ctx, func(tx sqldb.Tx) error {
		tx.Exec(statement, args...)
		return nil
	})
}

// classify gives up only on what is wrong with one message. A bad token or channel is retried, since the operator can mend it.
func classify(err error) error {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return &outbox.BusyError{Cause: err, RetryAfter: limited.RetryAfter}
	}
	hopeless := []string{"message_not_found", "cant_update_message", "edit_window_closed", "cannot_reply_to_message", "invalid_blocks", "msg_too_long", "msg_blocks_too_long"}
	if refusal, ok := errors.AsType[slack.SlackErrorResponse](err); ok && slices.Contains(hopeless, refusal.Err) {
		return fmt.Errorf("%w: %w", outbox.ErrRefused, err)
	}
	return err
}
