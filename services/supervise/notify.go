package supervise

import (
	"context"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/supervise/internal/outbox"
)

// follow is the outbox's source.
func (s *Service) follow(ctx context.Context, tenant string, after int64, send func(outbox.Event) error) error {
	return s.feed.After(ctx, tenant, after, func(stored storedChange) error {
		c, err := stored.decode()
		if err != nil {
			return err
		}
		return send(outbox.Event{Agent: c.agent, InboxEvent: c.event})
	})
}

// ReceiveSlack implements the RPC. Its credential is Slack's signature.
func (s *Service) ReceiveSlack(ctx context.Context, request *supervisev1.ReceiveSlackRequest) (*supervisev1.ReceiveSlackResponse, error) {
	app := s.slack[request.GetTenant()]
	if app == nil || !app.Signed(request.GetTimestamp(), request.GetSignature(), request.GetBody()) {
		return nil, fault.New(fault.Unauthorized, "the request lacks a current signature of this tenant's Slack app")
	}
	return &supervisev1.ReceiveSlackResponse{}, app.Click(ctx, request.GetBody())
}
