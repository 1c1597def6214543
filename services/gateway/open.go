package gateway

import (
	"io"
	"net/http"

	"github.com/reins-dev/reins/gen/openapi"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
)

const healthy = `{"status":"ok"}` + "\n"

// serveOpen serves the routes that need no token.
func (g *gateway) serveOpen(w http.ResponseWriter, r *http.Request) {
	var text string
	switch r.URL.Path {
	case "/healthz", "/readyz":
		text = healthy
	case "/openapi.json":
		text = openapi.Document
	case "/schema/supervise.json":
		text = openapi.Schema
	case "/.well-known/reins":
		text = string(exactjson.Encode(map[string]any{
			"contractVersion": openapi.ContractVersion,
			"schemaId":        openapi.ContractID,
			"capabilities":    []string{"asks", "audit", "cancel", "edit", "expiry", "forSession", "idempotency", "quorum", "sse", "wait"},
		})) + "\n"
	default:
		g.serveBrowser(w, r)
		return
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		g.fail(w, r, noRoute(w, r, http.MethodGet, http.MethodHead))
		return
	}
	if r.URL.Path == "/readyz" {
		// Anyone may ask, so the cause goes only to the log.
		if err := g.Ready(r.Context()); err != nil {
			g.fail(w, r, fault.Retry("the server", err))
			return
		}
	}
	w.Header().Set("Content-Type", jsonType)
	_, _ = io.WriteString(w, text)
}
