package reins

import (
	"context"
	"fmt"
	"net/http"

	"github.com/reins-dev/reins/bench/cycle"
)

// REST is the same server as a cycle.System that uses REST.
type REST struct{ *Server }

// OverREST returns the server at its HTTP address.
func (s *Server) OverREST() REST { return REST{s} }

type restTurn struct {
	TurnID, Status, Text string
	PendingIDs           []string
}

// Park implements cycle.System.
func (r REST) Park(ctx context.Context, session string) (func(context.Context) error, error) {
	turns := "/agents/" + agent + "/sessions/" + session + "/turns"
	var turn restTurn
	if err := r.Web.Call(ctx, http.MethodPost, turns, fmt.Sprintf(`{"text":%q,"wait":%q}`, cycle.Prompt, wait), &turn); err != nil {
		return nil, err
	}
	if turn.Status != "parked" {
		return nil, fmt.Errorf("the turn did not park: %v", turn)
	}
	return func(ctx context.Context) error {
		if err := r.Web.Call(ctx, http.MethodPost, "/pending/"+turn.PendingIDs[0]+"/decision", `{"kind":"approve"}`, nil); err != nil {
			return err
		}
		if err := r.Web.Call(ctx, http.MethodGet, turns+"/"+turn.TurnID+"?wait="+wait.String(), "", &turn); err != nil {
			return err
		}
		return r.count(turn.Status == "completed" && turn.Text == cycle.LastWords, turn)
	}, nil
}
