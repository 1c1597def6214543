package admission

import (
	"strings"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/limits"
)

// lane is a kind of call with limits of its own, so that new work cannot crowd out those who see to the old.
type lane int

const (
	work lane = iota
	reads
	decisions
	lanes
	// uncounted calls are probes, and those that a service makes for a call that it has admitted.
	uncounted
)

func (l lane) String() string { return [lanes]string{"writes", "reads", "decisions"}[l] }

func laneOf(method string, caller auth.Principal) lane {
	switch method {
	case supervisev1.SuperviseService_Decide_FullMethodName:
		if !caller.Has(auth.Decide) {
			return work // All that it can do is have its refusal recorded.
		}
		return decisions
	case supervisev1.SuperviseService_ReceiveSlack_FullMethodName,
		runtimev1.RuntimeService_ClaimAsk_FullMethodName,
		runtimev1.RuntimeService_ReportAsk_FullMethodName,
		runtimev1.RuntimeService_WithdrawAsk_FullMethodName,
		runtimev1.RuntimeService_CancelTurn_FullMethodName,
		runtimev1.RuntimeService_ResetSession_FullMethodName,
		runtimev1.RuntimeService_StopAgent_FullMethodName,
		runtimev1.RuntimeService_RevokeToken_FullMethodName:
		return decisions
	case runtimev1.RuntimeService_GetIdentity_FullMethodName:
		return uncounted // It is only the check of a token, which the gateway needs for a large body in any lane.
	}
	service, name, _ := strings.Cut(method[1:], "/")
	if service == runtimev1.JournalService_ServiceDesc.ServiceName || service == "grpc.health.v1.Health" {
		return uncounted
	}
	for _, verb := range [...]string{"Get", "List", "Read", "Export", "Watch"} {
		if strings.HasPrefix(name, verb) {
			return reads
		}
	}
	return work
}

// Uploads counts the bytes of requests that are still arriving, each in its lane.
type Uploads [lanes]*Pool

// NewUploads returns empty pools.
func NewUploads() (u Uploads) {
	for l := range lanes {
		u[l] = NewPool("bytes of bodies on their way", limits.CallBytes)
	}
	return u
}

// Of returns the share that a call of a public service draws on.
func (u Uploads) Of(method string, caller auth.Principal) *Share {
	l := laneOf(method, caller)
	if l == uncounted {
		l = reads
	}
	return u[l].Of(caller.GetTenant())
}
