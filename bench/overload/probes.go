package main

import (
	"context"
	"time"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/bench/reins"
	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
)

// probe is something that a person does during the flood, over a connection of their own.
type probe struct {
	name   string
	do     func(context.Context) error
	times  []time.Duration
	failed int
}

func (p *probe) run(ctx context.Context, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-time.After(probeEvery):
		}
		began := time.Now()
		if err := p.do(ctx); err != nil {
			p.failed++
		}
		p.times = append(p.times, time.Since(began))
	}
}

func prepareProbes(ctx context.Context, server *reins.Server, count int) ([]*probe, error) {
	token, err := server.Runtime.CreateToken(ctx, &runtimev1.CreateTokenRequest{Name: "other", Tenant: "other", Scopes: []string{auth.Admin}})
	if err != nil {
		return nil, err
	}
	other, err := client.Dial(server.Deployment.GRPC, token.Secret)
	if err != nil {
		return nil, err
	}
	ask := &runtimev1.CreateAskRequest{Agent: "asker", Prompt: cycle.Prompt}
	open := make(chan string, count)
	for range count {
		asked, err := server.Runtime.CreateAsk(ctx, ask)
		if err != nil {
			return nil, err
		}
		open <- asked.Pending.Id
	}
	approval := &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{}}}
	return []*probe{
		{name: "a decision", do: func(ctx context.Context) error {
			_, err := server.Inbox.Decide(ctx, &supervisev1.DecideRequest{Id: <-open, Decision: approval})
			return err
		}},
		{name: "a page of the inbox", do: func(ctx context.Context) error {
			_, err := server.Inbox.ListPending(ctx, &supervisev1.ListPendingRequest{})
			return err
		}},
		{name: "another tenant's ask", do: func(ctx context.Context) error {
			_, err := other.Runtime.CreateAsk(ctx, ask)
			return err
		}},
	}, nil
}
