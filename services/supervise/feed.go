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

// change is a record of the feed. It is stored as its agent, with a length before it, and then a WatchInboxResponse.
type change struct {
	agent string
	event *supervisev1.InboxEvent
}

func (c change) encode() ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend(protowire.AppendString(nil, c.agent), &supervisev1.WatchInboxResponse{Event: c.event})
}

// splitChange returns no reply for a damaged record.
func splitChange(records []byte) (agent, reply, rest []byte) {
	agent, n := protowire.ConsumeBytes(records)
	_, _, m := protowire.ConsumeField(records[max(n, 0):])
	if n < 0 || m < 0 {
		return nil, nil, nil
	}
	return agent, records[n : n+m], records[n+m:]
}

func cutChange(records []byte) (first, rest []byte) {
	_, _, rest = splitChange(records)
	return records[:len(records)-len(rest)], rest
}

// storedChange is a change that has not been decoded. reply holds its event as an unknown field, which protobuf
// sends as it is, so that a watcher costs a copy and no encoding.
type storedChange struct {
	agent string
	reply *supervisev1.WatchInboxResponse
}

func readChange(record []byte) (storedChange, error) {
	agent, reply, _ := splitChange(record)
	if reply == nil {
		return storedChange{}, errors.New("a record of the feed is damaged or missing")
	}
	c := storedChange{string(agent), &supervisev1.WatchInboxResponse{}}
	c.reply.ProtoReflect().SetUnknown(reply)
	return c, nil
}

func (c storedChange) decode() (change, error) {
	var reply supervisev1.WatchInboxResponse
	err := proto.Unmarshal(c.reply.ProtoReflect().GetUnknown(), &reply)
	return change{c.agent, reply.GetEvent()}, err
}

func decodeChange(record []byte) (change, error) {
	stored, err := readChange(record)
	if err != nil {
		return change{}, err
	}
	return stored.decode()
}

// WatchInbox implements the RPC.
func (s *Service) WatchInbox(request *supervisev1.WatchInboxRequest, stream grpc.ServerStreamingServer[supervisev1.WatchInboxResponse]) error {
	caller, agent := auth.From(stream.Context()), request.GetAgent()
	if err := limits.OptionalName("agent", agent); err != nil {
		return err
	}
	return s.feed.Follow(stream, caller.GetTenant(), request.GetCursor(), func(c storedChange) error {
		if !caller.Sees(c.agent) || agent != "" && agent != c.agent {
			return nil
		}
		return stream.Send(c.reply)
	})
}
