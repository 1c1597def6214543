package runtime

import (
	"cmp"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

// checkAsk also compacts the request's JSON in place.
func checkAsk(request *runtimev1.CreateAskRequest) (err error) {
	if err := cmp.Or(limits.RequiredText("prompt", request.Prompt, limits.Prompt), limits.OptionalName("session", request.Session),
		checkOrigin(request.Origin), checkAnswerers(request.Answerers), checkRules(request)); err != nil {
		return err
	}
	if action := request.Action; action != nil {
		if err := cmp.Or(limits.RequiredName("action.tool", action.Tool), limits.RequiredText("action.input", action.InputJson, limits.Input)); err != nil {
			return err
		}
		if action.InputJson, err = exactjson.Compact("action.input", action.InputJson, limits.Input); err != nil {
			return err
		}
	}
	if request.SchemaJson, err = exactjson.Optional("schema", request.SchemaJson, limits.Schema); err == nil && request.SchemaJson != "" {
		_, err = exactjson.CompileSchema("schema", request.SchemaJson)
	}
	return err
}

func checkAnswerers(who *supervisev1.Answerers) (err error) {
	switch {
	case who == nil:
		return nil
	case (who.User == "") == (who.Policy == ""):
		return fault.Field("answerers", "needs either user or policy")
	case who.Policy == "" && who.ScopeJson != "":
		return fault.Field("answerers.scope", "needs a policy")
	}
	who.ProtoReflect().SetUnknown(nil)
	who.ScopeJson, err = exactjson.Optional("answerers.scope", who.ScopeJson, limits.Schema)
	return cmp.Or(err, limits.OptionalName("answerers.user", who.User), limits.OptionalName("answerers.policy", who.Policy))
}

func checkRules(request *runtimev1.CreateAskRequest) error {
	if request.Quorum != nil && (*request.Quorum < 1 || *request.Quorum > limits.Quorum) {
		return fault.Field("quorum", "must be from 1 to %d", limits.Quorum)
	}
	if after := request.ExpiresAfter; after != nil && (after.AsDuration() <= 0 || after.AsDuration() > limits.Timer) {
		return fault.Field("expiresAfter", "must be more than 0s, and %.0fh at most", limits.Timer.Hours())
	}
	return nil
}

func checkOrigin(origin *supervisev1.PendingOrigin) error {
	if origin == nil {
		return nil
	}
	// gRPC would carry a field that Reins does not know, such as a platform's raw payload, into the inbox.
	if len(origin.ProtoReflect().GetUnknown())+len(origin.User.ProtoReflect().GetUnknown()) > 0 {
		return fault.Field("origin", "has a field that is not part of an origin")
	}
	err := cmp.Or(limits.RequiredName("origin.source", origin.Source), limits.RequiredName("origin.kind", origin.Kind),
		limits.RequiredName("origin.channelId", origin.ChannelId), limits.OptionalName("origin.threadId", origin.ThreadId),
		limits.Size("origin.text", origin.Text, limits.Prompt))
	if user := origin.User; user != nil {
		err = cmp.Or(err, limits.RequiredName("origin.user.id", user.Id), limits.Size("origin.user.name", user.Name, limits.Name))
	}
	return err
}
