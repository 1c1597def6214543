package gateway

import (
	"io"
	"net/http"
	"strings"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

// slackPath is followed by a tenant.
const slackPath = "/hooks/slack/"

// serveSlack passes on an interaction byte for byte, since supervise checks the signature over it.
func (g *gateway) serveSlack(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		g.fail(w, r, noRoute(w, r, http.MethodPost))
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limits.Prompt))
	if err != nil {
		g.fail(w, r, fault.New(fault.TooLarge, "the body was cut short, or is over the limit of %d bytes", limits.Prompt))
		return
	}
	text := func(value string) string { return strings.ToValidUTF8(value, "\ufffd") }
	_, err = supervisev1.NewSuperviseServiceClient(g.Conn).ReceiveSlack(r.Context(), &supervisev1.ReceiveSlackRequest{
		Tenant: text(strings.TrimPrefix(r.URL.Path, slackPath)), Body: body,
		Timestamp: text(r.Header.Get("X-Slack-Request-Timestamp")), Signature: text(r.Header.Get("X-Slack-Signature")),
	})
	if err != nil {
		g.fail(w, r, err)
	}
}
