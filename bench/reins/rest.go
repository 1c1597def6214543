package reins

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/reins-dev/reins/bench/cycle"
)

// REST is the same server as a cycle.System that uses REST.
type REST struct {
	*Server
	base, token string
	web         *http.Client
}

// OverREST returns the server at its HTTP address.
func (s *Server) OverREST(addr, token string) REST {
	return REST{s, "http://" + addr + "/v1", token, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}}
}

type restTurn struct {
	TurnID, Status, Text string
	PendingIDs           []string
}

// Park implements cycle.System.
func (r REST) Park(ctx context.Context, session string) (func(context.Context) error, error) {
	turns := "/agents/" + agent + "/sessions/" + session + "/turns"
	var turn restTurn
	if err := r.call(ctx, http.MethodPost, turns, fmt.Sprintf(`{"text":%q,"wait":%q}`, cycle.Prompt, wait), &turn); err != nil {
		return nil, err
	}
	if turn.Status != "parked" {
		return nil, fmt.Errorf("the turn did not park: %v", turn)
	}
	return func(ctx context.Context) error {
		if err := r.call(ctx, http.MethodPost, "/pending/"+turn.PendingIDs[0]+"/decision", `{"kind":"approve"}`, nil); err != nil {
			return err
		}
		if err := r.call(ctx, http.MethodGet, turns+"/"+turn.TurnID+"?wait="+wait.String(), "", &turn); err != nil {
			return err
		}
		return r.count(turn.Status == "completed" && turn.Text == cycle.LastWords, turn)
	}, nil
}

func (r REST) call(ctx context.Context, method, path, body string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, r.base+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+r.token)
	response, err := r.web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s %s: %s %s", method, path, response.Status, text)
	case reply == nil:
		return nil
	}
	return json.Unmarshal(text, reply)
}
