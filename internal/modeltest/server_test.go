package modeltest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/modeltest"
)

func TestServerIsStrict(t *testing.T) {
	server := modeltest.New(t, func(r modeltest.Request) []modeltest.Item {
		return []modeltest.Item{modeltest.Say("heard " + r.Heard())}
	})
	const call, output = `{"type":"function_call","name":"f","call_id":"c1"}`, `{"type":"function_call_output","call_id":"c1","output":"42"}`
	body := func(items ...string) string {
		return `{"model":"m","stream":true,"input":[` + strings.Join(items, ",") + `]}`
	}
	for name, c := range map[string]struct {
		key, body string
		status    int
		reply     string
	}{
		"a whole pair":    {server.Key, body(call, output), http.StatusOK, "heard 42"},
		"a wrong key":     {"sk-other", body(call, output), http.StatusUnauthorized, "invalid_api_key"},
		"a lone call":     {server.Key, body(call), http.StatusBadRequest, "no tool output found"},
		"an early output": {server.Key, body(output, call), http.StatusBadRequest, "no tool call found"},
		"no input":        {server.Key, body(), http.StatusBadRequest, "'input'"},
		"no model":        {server.Key, `{}`, http.StatusBadRequest, "'model'"},
		"bad JSON":        {server.Key, `{`, http.StatusBadRequest, "JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/responses", strings.NewReader(c.body))
			require.NoError(t, err)
			request.Header.Set("Authorization", "Bearer "+c.key)
			response, err := http.DefaultClient.Do(request)
			require.NoError(t, err)
			defer response.Body.Close()
			reply, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			assert.Equal(t, c.status, response.StatusCode)
			assert.Contains(t, string(reply), c.reply)
		})
	}
	assert.Len(t, server.Requests(), 1)
}
