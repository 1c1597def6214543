package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

func replicaCommand() *cobra.Command {
	return group("replica", "List the runtime's replicas, and give up on a dead one",
		clientCommand(&cobra.Command{Use: "list", Short: "List the runtime's replicas"}, listReplicas),
		clientCommand(&cobra.Command{
			Use:   "forget REPLICA",
			Short: "Stop the agents whose files were on a replica that is gone for good, and fail their turns",
		}, forgetReplica))
}

func listReplicas(ctx context.Context, c *call, _ []string) error {
	reply, err := c.Runtime.ListReplicas(ctx, &runtimev1.ListReplicasRequest{})
	if err != nil {
		return err
	}
	return c.show(reply, func() {
		var rows [][]string
		for _, replica := range reply.GetItems() {
			status := "down since " + view.Time(replica.GetLeaseUntil())
			if replica.GetAlive() {
				status = "alive"
			}
			rows = append(rows, []string{replica.GetId(), status})
		}
		c.out.Table("ID,STATUS", rows)
	})
}

func forgetReplica(ctx context.Context, c *call, args []string) error {
	all, err := c.Runtime.ListReplicas(ctx, &runtimev1.ListReplicasRequest{})
	if err != nil {
		return err
	}
	var matches []string
	for _, replica := range all.GetItems() {
		if strings.HasPrefix(replica.GetId(), args[0]) {
			matches = append(matches, replica.GetId())
		}
	}
	if matches == nil { // A turn can wait for a replica that was forgotten while its agent's workspace was shared.
		matches = args[:1]
	}
	id, err := only("replica", args[0], matches, "reins replica list")
	if err != nil {
		return err
	}
	reply, err := c.Runtime.ForgetReplica(ctx, &runtimev1.ForgetReplicaRequest{Id: id})
	if err != nil {
		return err
	}
	return c.show(reply, func() {
		c.out.Line(view.Plain, "Forgot %s. Agents stopped: %d. Turns failed: %d.", id, reply.GetStoppedAgents(), reply.GetFailedTurns())
	})
}
