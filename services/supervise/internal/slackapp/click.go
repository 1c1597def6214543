package slackapp

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/slack-go/slack"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
)

// explainTime keeps the answer to a click within the three seconds that Slack allows.
const explainTime = 2 * time.Second

// Signed reports whether Slack sent a body within the last five minutes.
func (a *App) Signed(timestamp, signature string, body []byte) bool {
	verifier, err := slack.NewSecretsVerifier(http.Header{"X-Slack-Request-Timestamp": {timestamp}, "X-Slack-Signature": {signature}}, a.SigningSecret)
	if err == nil {
		_, err = verifier.Write(body)
	}
	return err == nil && verifier.Ensure() == nil
}

// Click acts on a signed interaction. A refusal is told to its user alone, and is no error to Slack.
// A replay does no harm, since a principal's vote counts once.
func (a *App) Click(ctx context.Context, body []byte) error {
	var click slack.InteractionCallback
	form, err := url.ParseQuery(string(body))
	if err != nil || json.Unmarshal([]byte(form.Get("payload")), &click) != nil {
		return fault.Field("payload", "must be the JSON of a Slack interaction")
	}
	if click.Team.ID != a.Team {
		return fault.New(fault.Forbidden, "the click comes from another Slack workspace")
	}
	actions := click.ActionCallback.BlockActions
	if click.Type != slack.InteractionTypeBlockActions || len(actions) != 1 || actions[0].ActionID != approveButton && actions[0].ActionID != denyButton {
		return nil
	}
	err = a.decide(ctx, click.User.ID, actions[0].Value, actions[0].ActionID == approveButton)
	if err == nil || fault.Is(err, fault.Unavailable) || fault.Is(err, fault.Internal) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, explainTime)
	defer cancel()
	if _, err := a.api.PostEphemeralContext(ctx, click.Channel.ID, click.User.ID, refusal(fault.From(err).Message)); err != nil {
		a.Log.Warn("a Slack user was not told why their click was refused", "tenant", a.Tenant, "error", err)
	}
	return nil
}

func (a *App) decide(ctx context.Context, slackUser, id string, approve bool) error {
	request := &supervisev1.DecideRequest{Id: id, Decision: &supervisev1.Decision{Kind: &supervisev1.Decision_Reject{Reject: &supervisev1.Reject{}}}}
	if approve {
		request.Decision.Kind = &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{}}
	}
	user, known := a.Users[slackUser]
	if !known {
		return a.Refuse(a.as(ctx, User{Name: "slack:" + slackUser}, auth.Read), request,
			fault.New(fault.Forbidden, "Reins does not know the Slack user %s; its operator can add you to slack.users", slackUser))
	}
	ctx = a.as(ctx, user, auth.Decide)
	if approve {
		action, err := a.read(ctx, id)
		if err != nil {
			return err
		}
		if why := unapprovable(action); why != "" {
			return a.Refuse(ctx, request, fault.New(fault.Forbidden, "%s", why))
		}
	}
	_, err := a.Inbox.Decide(ctx, request)
	return err
}
