package slackapp

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slack-go/slack"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/exactjson"
)

func TestTheLongestMessagesFitSlacksLimitOnAllBlocks(t *testing.T) {
	blocks := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		blocks <- r.FormValue("blocks")
		_, _ = io.WriteString(w, `{"ok":true}`)
	}))
	defer server.Close()
	api := slack.New("token", slack.OptionAPIURL(server.URL+"/"))
	quotes := strings.Repeat(`"`, 2*maxPart)
	input := string(exactjson.Encode(quotes))
	for _, resolution := range []*supervisev1.Resolution{nil, {By: "ann", Note: quotes, InputJson: input}} {
		action := &supervisev1.PendingAction{
			Id: "p_1", Agent: "a", Prompt: quotes, Action: &supervisev1.Action{Tool: "shell", InputJson: input}, Resolution: resolution,
		}
		_, _, err := api.PostMessageContext(t.Context(), "channel", message(action))
		require.NoError(t, err)
		sent := <-blocks
		assert.Contains(t, sent, "more bytes are not shown")
		assert.Less(t, len(sent), 13_000)
	}
}
