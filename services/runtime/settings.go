package runtime

import (
	"cmp"
	"context"
	"path/filepath"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/internal/engine"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// ConfigureSession implements RuntimeService.
func (s *Service) ConfigureSession(ctx context.Context, request *runtimev1.ConfigureSessionRequest) (*runtimev1.ConfigureSessionResponse, error) {
	key, err := sessionKey(ctx, request)
	settings := cmp.Or(request.Settings, &runtimev1.SessionSettings{})
	if err := cmp.Or(err, checkSettings(settings)); err != nil {
		return nil, err
	}
	if err := s.engine.CheckModel(ctx, key, settings.Model); err != nil {
		return nil, err
	}
	reply := &runtimev1.ConfigureSessionResponse{}
	return reply, s.appendOnce(ctx, key, request, reply, func(tx *journal.Tx) error {
		if tx.Agent == nil {
			return engine.NoAgent(key)
		}
		tx.Emit(&runtimev1.SessionConfigured{Settings: settings, By: callerName(ctx)})
		reply.Session = s.sessionOf(key, tx.Session, tx)
		return nil
	})
}

func checkSettings(settings *runtimev1.SessionSettings) (err error) {
	if settings.Cwd != "" && !filepath.IsLocal(settings.Cwd) {
		return fault.Field("cwd", "must be a folder inside the workspace, relative to it")
	}
	settings.MetadataJson, err = exactjson.Optional("metadata", settings.MetadataJson, limits.Note)
	return cmp.Or(err, limits.OptionalName("cwd", settings.Cwd), limits.OptionalName("model", settings.Model),
		limits.Size("systemPrompt", settings.SystemPrompt, limits.Prompt))
}
