package proxy

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const modelPrefix = "/model"

// model passes inference requests to a provider. The key could also read files, stored responses
// and billing, so no other route passes.
type model struct {
	base      *url.URL
	key       string
	standIn   string
	routes    []string
	keyHeader string
	keyPrefix string
	transport *http.Transport
}

func newModel(provider sandbox.Model) (*model, error) {
	m := &model{key: provider.Key, standIn: "sandbox-" + rand.Text()}
	switch provider.Provider {
	case "openai":
		m.keyHeader, m.keyPrefix = "Authorization", "Bearer "
		m.routes = []string{"POST /responses", "POST /responses/compact", "POST /chat/completions", "GET /models"}
	case "anthropic":
		m.keyHeader = "X-Api-Key"
		m.routes = []string{"POST /messages", "POST /messages/count_tokens", "GET /models"}
	default:
		return nil, fmt.Errorf("model.provider: the sandbox reaches openai and anthropic, not %q", provider.Provider)
	}
	var err error
	if m.base, err = url.Parse(provider.BaseURL); err != nil || m.base.Host == "" || m.base.Scheme != "http" && m.base.Scheme != "https" {
		return nil, errors.New("model.base_url: must be an http or https URL")
	}
	m.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: idleTimeout, TLSHandshakeTimeout: dialTimeout}
	return m, nil
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimPrefix(r.URL.Path, modelPrefix)
	switch {
	case !same(r.Header.Get("Authorization"), "Bearer "+m.standIn) && !same(r.Header.Get("X-Api-Key"), m.standIn):
		http.Error(w, "this is not the sandbox's model key", http.StatusUnauthorized)
	case r.Header.Get("Upgrade") != "":
		http.Error(w, "the sandbox reaches the model over plain HTTP only", http.StatusUpgradeRequired)
	case !slices.Contains(m.routes, r.Method+" "+strings.TrimPrefix(path, "/v1")):
		http.Error(w, "the sandbox passes on only "+strings.Join(m.routes, ", "), http.StatusForbidden)
	default:
		// Otherwise a reply that begins early cuts the request's body short.
		_ = http.NewResponseController(w).EnableFullDuplex()
		masked := &maskingWriter{ResponseWriter: w, secret: m.key}
		forward := httputil.ReverseProxy{
			Rewrite:        func(r *httputil.ProxyRequest) { m.rewrite(r, path) },
			ModifyResponse: refuseEncoded,
			Transport:      m.transport,
			FlushInterval:  -1,
			ErrorHandler:   refuse,
			ErrorLog:       quiet(),
		}
		forward.ServeHTTP(masked, r)
		masked.finish()
	}
}

func (m *model) rewrite(r *httputil.ProxyRequest, path string) {
	r.Out.URL.Path, r.Out.URL.RawPath = path, ""
	r.SetURL(m.base)
	// Without Accept-Encoding the transport unpacks the reply, and without Range the key cannot come back in slices.
	for _, name := range []string{"Authorization", "X-Api-Key", "Accept-Encoding", "Range", "X-Http-Method-Override"} {
		r.Out.Header.Del(name)
	}
	if m.key != "" {
		r.Out.Header.Set(m.keyHeader, m.keyPrefix+m.key)
	}
}

func refuseEncoded(response *http.Response) error {
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return errors.New("the provider's reply has an encoding that was not asked for")
	}
	return nil
}
