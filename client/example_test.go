package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// A program asks before it refunds an order, and refunds what the approver allowed.
func ExampleClient_Gate() {
	reins, err := client.Dial(client.DefaultAddr, os.Getenv("REINS_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	defer reins.Close()

	err = reins.Gate(context.Background(), &runtimev1.CreateAskRequest{
		Agent:  "support",
		Prompt: "Refund order 1042?",
		Action: &runtimev1.AskAction{Tool: "refund", InputJson: `{"order": 1042, "cents": 2500}`},
	}, func(_ context.Context, approved json.RawMessage) (json.RawMessage, error) {
		fmt.Printf("refunding %s\n", approved)
		return json.RawMessage(`{"refunded": true}`), nil
	})
	if refused, ok := errors.AsType[*client.NotApprovedError](err); ok {
		fmt.Println("not refunded:", refused.Pending.GetResolution().GetNote())
	} else if err != nil {
		log.Print(err)
	}
}

// A bot rejects whatever one agent has pending, and learns who was quicker.
func ExampleAll() {
	ctx := context.Background()
	reins, err := client.Dial(client.DefaultAddr, os.Getenv("REINS_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	defer reins.Close()

	for pending, err := range client.All(ctx, reins.Inbox.ListPending, &supervisev1.ListPendingRequest{Agent: "deployer"}) {
		if err == nil {
			_, err = client.Retry(ctx, reins.Inbox.Decide, &supervisev1.DecideRequest{
				Id:       pending.GetId(),
				Decision: &supervisev1.Decision{Kind: &supervisev1.Decision_Reject{Reject: &supervisev1.Reject{Note: "Release freeze"}}},
			})
		}
		if lost, ok := errors.AsType[*client.Error](err); ok && lost.Code == client.AlreadyResolved {
			fmt.Println("already decided by", lost.Resolution.GetBy())
		} else if err != nil {
			log.Print(err)
		}
	}
}
