package runtime

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/era"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

var eventFamilies = []string{"session", "turn", "request", "sandbox", "raw"}

// startingPlace reads a stream's cursor: "0" is the beginning, and nothing is the head.
func (s *Service) startingPlace(ctx context.Context, sealer journal.Sealer, cursor string) (journal.Place, error) {
	head, err := s.journal.Head(ctx)
	if cursor == "0" || err != nil {
		return journal.Place{}, err
	}
	if cursor == "" {
		return journal.Place{Position: head, Passed: math.MaxUint32}, nil
	}
	sealed, claimed := era.Split(cursor)
	place, ours := sealer.Open(sealed)
	if !ours || place.Position > head {
		return place, era.UnknownCursor()
	}
	actual, err := s.journal.EraAt(ctx, place.Position)
	if err == nil && actual != claimed {
		err = era.UnknownCursor()
	}
	return place, err
}

// WatchAgent implements RuntimeService. It reads from the store at the reader's pace, so a slow one costs no memory.
func (s *Service) WatchAgent(request *runtimev1.WatchAgentRequest, stream grpc.ServerStreamingServer[runtimev1.WatchAgentResponse]) error {
	ctx := stream.Context()
	key, err := agentKey(ctx, request)
	key.Session = request.Session
	if err := cmp.Or(err, limits.OptionalName("session", key.Session), checkFamilies(request.Kinds)); err != nil {
		return err
	}
	watch := s.journal.Watch(key)
	defer watch.Close()
	sealer := s.journal.Sealer(key.Tenant)
	from, err := s.startingPlace(ctx, sealer, request.Cursor)
	if err != nil {
		return err
	}
	if err := stream.SendHeader(metadata.Pairs("reins-cursor", cmp.Or(request.Cursor, era.Cursor(sealer.Seal(from), s.journal.Era())))); err != nil {
		return err
	}
	for position := from.Position - 1; ; {
		changed := watch.Changed()
		entries, err := s.entriesAfter(ctx, key, position)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if position = entry.Position; entry.Tenant != key.Tenant || entry.Agent != key.Agent {
				continue
			}
			for i, event := range agentEvents(entry) {
				if position == from.Position && uint32(i) < from.Passed || !inFamilies(event, request.Kinds) {
					continue
				}
				// A sub-agent's request is only named here. The whole agent's stream has it from the sub-agent's session.
				if created := event.GetRequestCreated(); created != nil && created.Pending.Session == "" {
					if key.Session == "" {
						continue
					}
					relayed, err := s.knownPending(ctx, key.Tenant, created.Pending.Id)
					if err != nil {
						return err
					}
					created.Pending = relayed.Parked.Pending
				}
				event.Cursor, event.At, event.Session = era.Cursor(sealer.Seal(journal.Place{Position: position, Passed: uint32(i + 1)}), entry.Era), entry.At, entry.Session
				if err := stream.Send(&runtimev1.WatchAgentResponse{Event: event}); err != nil {
					return err
				}
			}
		}
		if len(entries) == 0 {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-changed:
			}
		}
	}
}

func (s *Service) entriesAfter(ctx context.Context, key journal.Key, position int64) ([]*runtimev1.Entry, error) {
	if key.Session == "" {
		return s.journal.AgentAfter(ctx, key, position)
	}
	state, err := s.journal.Session(ctx, key)
	if err != nil {
		return nil, err
	}
	return s.journal.SessionAfter(ctx, state, position)
}

// checkFamilies also gives "thread", which some harnesses call a session, its name here.
func checkFamilies(families []string) error {
	for i, family := range families {
		if family == "thread" {
			families[i] = "session"
			continue
		}
		if !slices.Contains(eventFamilies, family) {
			return fault.Field("kinds", "%q is not one of %s", family, strings.Join(eventFamilies, ", "))
		}
	}
	return nil
}

func inFamilies(event *runtimev1.AgentEvent, families []string) bool {
	message := event.ProtoReflect()
	family, _, _ := strings.Cut(string(message.WhichOneof(message.Descriptor().Oneofs().ByName("change")).Name()), "_")
	return len(families) == 0 && family != "raw" || slices.Contains(families, family)
}

// agentEvents gives the public form of an entry. Cursors count its results, so their order is a stored format.
func agentEvents(entry *runtimev1.Entry) []*runtimev1.AgentEvent {
	var events []*runtimev1.AgentEvent
	add := func(turnID string) *runtimev1.AgentEvent {
		events = append(events, &runtimev1.AgentEvent{TurnId: turnID})
		return events[len(events)-1]
	}
	if entry.OpensSession {
		add("").Change = &runtimev1.AgentEvent_SessionStarted{SessionStarted: &runtimev1.Mark{}}
	}
	for _, event := range entry.Events {
		switch e := event.Kind.(type) {
		case *runtimev1.Event_TurnSubmitted:
			turn := e.TurnSubmitted
			add(turn.TurnId).Change = &runtimev1.AgentEvent_TurnSubmitted{TurnSubmitted: &runtimev1.Words{Text: turn.Text, By: cmp.Or(turn.By, turn.Principal)}}
		case *runtimev1.Event_TurnStarted:
			add(e.TurnStarted.TurnId).Change = &runtimev1.AgentEvent_TurnStarted{TurnStarted: &runtimev1.Mark{}}
		case *runtimev1.Event_ModelReplied:
			reply := e.ModelReplied
			if reply.Text != "" {
				add(reply.TurnId).Change = &runtimev1.AgentEvent_TurnMessage{TurnMessage: &runtimev1.Words{Text: reply.Text}}
			}
			for _, call := range reply.Calls {
				add(reply.TurnId).Change = &runtimev1.AgentEvent_TurnCall{TurnCall: &supervisev1.Action{Tool: call.Tool, InputJson: call.InputJson, CallId: call.StepId}}
			}
		case *runtimev1.Event_Steered:
			add(e.Steered.TurnId).Change = &runtimev1.AgentEvent_TurnSteered{TurnSteered: &runtimev1.Words{Text: e.Steered.Text, By: e.Steered.By}}
		case *runtimev1.Event_StepFinished:
			step := e.StepFinished
			add(step.TurnId).Change = &runtimev1.AgentEvent_TurnResult{TurnResult: &runtimev1.StepResult{
				CallId: step.StepId, Tool: step.Tool, Status: session.StatusOf(step), ResultJson: step.ResultJson,
			}}
		case *runtimev1.Event_TurnEnded:
			add(e.TurnEnded.TurnId).Change = &runtimev1.AgentEvent_TurnEnded{TurnEnded: &runtimev1.TurnEnd{Status: e.TurnEnded.Status, Error: e.TurnEnded.Error,
				Usage: e.TurnEnded.Usage, Breach: e.TurnEnded.Breach, Handoff: e.TurnEnded.Handoff}}
		case *runtimev1.Event_Parked:
			add(e.Parked.Pending.TurnId).Change = &runtimev1.AgentEvent_RequestCreated{RequestCreated: &supervisev1.PendingCreated{Pending: e.Parked.Pending}}
		case *runtimev1.Event_Resolved:
			add(e.Resolved.TurnId).Change = &runtimev1.AgentEvent_RequestResolved{RequestResolved: &supervisev1.PendingResolved{
				PendingId: e.Resolved.PendingId, Resolution: e.Resolved.Resolution,
			}}
		case *runtimev1.Event_DelegateWaiting:
			for _, id := range e.DelegateWaiting.NewPendingIds {
				add(e.DelegateWaiting.TurnId).Change = &runtimev1.AgentEvent_RequestCreated{RequestCreated: &supervisev1.PendingCreated{Pending: &supervisev1.PendingAction{Id: id}}}
			}
		case *runtimev1.Event_RawFrames:
			for _, frame := range e.RawFrames.Frames {
				add(e.RawFrames.TurnId).Change = &runtimev1.AgentEvent_RawFrame{RawFrame: frame}
			}
		case *runtimev1.Event_SessionConfigured:
			add("").Change = &runtimev1.AgentEvent_SessionConfigured{SessionConfigured: e.SessionConfigured.Settings}
		case *runtimev1.Event_SessionReset:
			add("").Change = &runtimev1.AgentEvent_SessionReset{SessionReset: &runtimev1.Mark{}}
		case *runtimev1.Event_WatchReported:
			add("").Change = &runtimev1.AgentEvent_SandboxWatch{SandboxWatch: e.WatchReported}
		case *runtimev1.Event_Noticed:
			add(e.Noticed.TurnId).Change = &runtimev1.AgentEvent_SandboxNotice{SandboxNotice: e.Noticed.Notice}
		}
	}
	return events
}
