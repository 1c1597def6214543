package supervise

import (
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/limits"
)

// change is a record of the feed. It is stored as two length-prefixed fields.
type change struct {
	agent string
	event *supervisev1.InboxEvent
}

func (c change) encode() ([]byte, error) {
	size := proto.Size(c.event)
	record := make([]byte, 0, protowire.SizeBytes(len(c.agent))+protowire.SizeBytes(size))
	record = protowire.AppendVarint(protowire.AppendString(record, c.agent), uint64(size))
	return proto.MarshalOptions{}.MarshalAppend(record, c.event)
}

// splitChange returns a length of 0 for a damaged record.
func splitChange(records []byte) (agent, event []byte, length int) {
	agent, n := protowire.ConsumeBytes(records)
	event, m := protowire.ConsumeBytes(records[max(n, 0):])
	if n < 0 || m < 0 {
		return nil, nil, 0
	}
	return agent, event, n + m
}

func cutChange(records []byte) (first, rest []byte) {
	_, _, length := splitChange(records)
	if length == 0 {
		return records, nil
	}
	return records[:length], records[length:]
}

func decodeChange(record []byte) (change, error) {
	agent, event, length := splitChange(record)
	if length == 0 {
		return change{}, errors.New("a record of the feed is damaged or missing")
	}
	c := change{string(agent), &supervisev1.InboxEvent{}}
	return c, proto.Unmarshal(event, c.event)
}

// WatchInbox implements the RPC.
func (s *Service) WatchInbox(request *supervisev1.WatchInboxRequest, stream grpc.ServerStreamingServer[supervisev1.WatchInboxResponse]) error {
	caller, agent := auth.From(stream.Context()), request.GetAgent()
	if err := limits.OptionalName("agent", agent); err != nil {
		return err
	}
	return s.feed.Follow(stream, caller.GetTenant(), request.GetCursor(), func(c change) error {
		if !caller.Sees(c.agent) || agent != "" && agent != c.agent {
			return nil
		}
		return stream.Send(&supervisev1.WatchInboxResponse{Event: c.event})
	})
}
