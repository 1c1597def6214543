package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/safetext"
	"github.com/reins-dev/reins/services/runtime/harness/native"
)

var errUnfinished = errors.New("the stream ended early")

// refusal is a provider's error. Its status is 0 if it came in the middle of a stream.
type refusal struct {
	status  int
	Message string `json:"message"`
	Type    string `json:"type"`
	Code    any    `json:"code"`
}

func (r *refusal) Error() string { return r.Message }

// refusalIn reads the error in a body, in whichever of the usual forms it is.
func refusalIn(status int, body []byte) *refusal {
	var wrapped struct{ Error refusal }
	if json.Unmarshal(body, &wrapped) != nil || wrapped.Error.Message == "" {
		wrapped.Error.Message = string(body)
	}
	wrapped.Error.status = status
	return &wrapped.Error
}

// refused turns a response that an SDK gave up on into a refusal.
func refused(response *http.Response, err error) (*http.Response, error) {
	if err == nil || response == nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	return nil, refusalIn(response.StatusCode, body)
}

// remedy returns the failure that the loop can do something about, if this is one.
func (r *refusal) remedy() error {
	words := strings.ToLower(fmt.Sprint(r.Code, " ", r.Type, " ", r.Message))
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(words, phrase) })
	}
	switch {
	case r.status == http.StatusTooManyRequests:
	case r.status == http.StatusRequestEntityTooLarge, says("context_length_exceeded", "prompt is too long", "context window",
		"context length", "context limit", "context size"):
		return native.ErrTooLong
	case says("signature") && says("thinking"):
		return native.ErrStaleThinking
	case r.status == 0 && !says("invalid_", "insufficient_quota", "_policy", "data_residency_mismatch",
		"authentication_error", "permission_error", "billing_error", "not_found_error"):
		return native.ErrInterrupted
	}
	return nil
}

// explain words a failure for a person. The result wraps nothing that could hold the key.
func (m model) explain(err error) error {
	const mostCharacters = 1000
	message := cmp.Or(safetext.Cut(m.hide(err.Error()), mostCharacters), "no reason was given")
	refusal, ok := errors.AsType[*refusal](err)
	if !ok {
		return fmt.Errorf("%s: %s", m.provider, message)
	}
	if refusal.status != 0 {
		message = fmt.Sprintf("HTTP %d: %s", refusal.status, message)
	}
	if refusal.status == http.StatusUnauthorized {
		message += " (check the key that harness.model.apiKeyEnv names)"
	}
	if remedy := refusal.remedy(); remedy != nil {
		return fmt.Errorf("%s: %w: %s", m.provider, remedy, message)
	}
	return fmt.Errorf("%s: %s", m.provider, message)
}

func (m model) hide(text string) string {
	if m.key == "" {
		return text
	}
	return strings.ReplaceAll(text, m.key, "[the key]")
}
