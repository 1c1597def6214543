package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv/deployment"
)

// The model here only counts bytes, since checking 400 MB of requests would take most of the suite's time.
func TestFiveHundredCallsOnALongConversationStoreOnlyWhatIsNew_Field21(t *testing.T) {
	t.Parallel()
	const calls, promptBytes = 500, 800_000
	var requests, sent atomic.Int64
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		sent.Add(size)
		delta := `{"content":"Done."}`
		if n := requests.Add(1); n <= calls {
			delta = fmt.Sprintf(`{"tool_calls":[{"id":"same","function":{"name":"read_file","arguments":"{\"path\":\"lines\",\"startLine\":%d,\"endLine\":%[1]d}"}}]}`, n)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s,\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n", delta)
	}))
	defer model.Close()
	r := startWith(t, deployment.Options{Env: []string{"MODEL_KEY=made-up"}})
	workspace := r.nativeAgent("long", "openai-chat", model.URL, "contextWindow: 1000000", "budget: {requests: 501}")
	require.NoError(t, os.WriteFile(filepath.Join(workspace, "lines"), []byte(strings.Repeat("line\n", calls)), 0o600))

	ended := r.Submit("long", "s", strings.Repeat("word ", promptBytes/5)).Ended()
	require.Equal(t, "Done.", ended.Text, ended.Error)
	require.Greater(t, sent.Load(), int64(calls*promptBytes))
	require.NoError(t, r.Stop())
	stored := int64(0)
	require.NoError(t, filepath.Walk(r.Nodes[0].Data, func(_ string, info os.FileInfo, err error) error {
		if err == nil {
			stored += info.Size()
		}
		return err
	}))
	t.Logf("sent %d bytes, stored %d", sent.Load(), stored)
	require.Less(t, stored, int64(promptBytes+calls*8<<10))
}
