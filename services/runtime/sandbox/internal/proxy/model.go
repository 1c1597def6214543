package proxy

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const (
	modelPrefix = "/model"
	// maxMessage bounds a request, a plain reply, and one line of a stream.
	maxMessage = 64 << 20
)

// model passes inference requests to a provider. The key could also read files, stored responses
// and billing, so no other route passes.
type model struct {
	base *url.URL
	key  string
	keys keys
	// paid and free match a method and a path. A paid route's group, if it has one, is the model's name.
	paid, free *regexp.Regexp
	keyHeader  string
	keyPrefix  string
	transport  *http.Transport
}

func newModel(provider sandbox.Model) (*model, error) {
	m := &model{key: provider.Key, keys: keys{issued: map[[sha256.Size]byte]*holder{}}}
	var paid, free string
	switch provider.Provider {
	case "openai", "openai-chat":
		m.keyHeader, m.keyPrefix = "Authorization", "Bearer "
		paid, free = `responses|responses/compact|chat/completions`, `responses/input_tokens`
	case "anthropic":
		m.keyHeader = "X-Api-Key"
		paid, free = `messages`, `messages/count_tokens`
	case "gemini":
		m.keyHeader = "X-Goog-Api-Key"
		paid, free = `models/([\w.-]+):(?:generateContent|streamGenerateContent)`, `models/[\w.-]+:countTokens`
	default:
		return nil, fmt.Errorf("model.provider: the sandbox reaches openai, openai-chat, anthropic and gemini, not %q", provider.Provider)
	}
	const root = `/(?:v1/|v1beta/)?`
	m.paid = regexp.MustCompile(`^POST ` + root + `(?:` + paid + `)$`)
	m.free = regexp.MustCompile(`^(?:POST ` + root + free + `|GET ` + root + `models)$`)
	var err error
	if m.base, err = url.Parse(provider.BaseURL); err != nil || m.base.Host == "" || m.base.Scheme != "http" && m.base.Scheme != "https" {
		return nil, errors.New("model.base_url: must be an http or https URL")
	}
	m.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: idleTimeout, TLSHandshakeTimeout: dialTimeout}
	return m, nil
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	turn := m.keys.enter(r)
	if turn == nil {
		http.Error(w, "this is not the model key of a running turn", http.StatusUnauthorized)
		return
	}
	defer turn.requests.Done()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(turn.life, func() {
		cancel()
		// A client that has stopped sending or reading must not hold up the key's revocation.
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now())
	})()
	r = r.WithContext(ctx)

	route := r.Method + " " + strings.TrimPrefix(r.URL.Path, modelPrefix)
	switch paid := m.paid.FindStringSubmatch(route); {
	case r.Header.Get("Upgrade") != "":
		http.Error(w, "the sandbox reaches the model over plain HTTP only", http.StatusUpgradeRequired)
	case paid != nil:
		m.meter(w, r, turn, strings.Join(paid[1:], ""))
	case m.free.MatchString(route):
		// Otherwise a reply that begins early cuts the request's body short.
		_ = http.NewResponseController(w).EnableFullDuplex()
		m.forward(w, r, refuseEncoded)
	default:
		http.Error(w, "the sandbox passes on only requests to generate, to count tokens and to list models", http.StatusForbidden)
	}
}

// meter forwards a request if the turn's budget admits it, and counts what it used.
func (m *model) meter(w http.ResponseWriter, r *http.Request, turn *holder, name string) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessage))
	if err == nil {
		body, name, err = readRequest(body, name, strings.HasSuffix(r.URL.Path, "/chat/completions"))
	}
	if err != nil {
		http.Error(w, "the sandbox cannot count this request: "+err.Error(), http.StatusBadRequest)
		return
	}
	if err := turn.meter.BeforeModel(r.Context(), name); err != nil {
		http.Error(w, "the turn may make no more requests", http.StatusPaymentRequired)
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	count := &tally{model: name, sent: len(body), meter: turn.meter, ctx: r.Context()}
	defer count.report() //nolint:errcheck // the reply is over, and a breach has ended the turn
	m.forward(w, r, func(response *http.Response) error {
		if err := refuseEncoded(response); err != nil || response.StatusCode >= http.StatusMultipleChoices {
			return err
		}
		return count.watch(response)
	})
}

func (m *model) forward(w http.ResponseWriter, r *http.Request, inspect func(*http.Response) error) {
	masked := &maskingWriter{ResponseWriter: w, secret: m.key}
	forward := httputil.ReverseProxy{
		Rewrite: m.rewrite, ModifyResponse: inspect, Transport: m.transport, FlushInterval: -1, ErrorHandler: refuse, ErrorLog: quiet(),
	}
	forward.ServeHTTP(masked, r)
	masked.finish()
}

func (m *model) rewrite(r *httputil.ProxyRequest) {
	query := r.Out.URL.Query()
	// Google's "fields" could leave the usage out of the reply.
	for _, name := range []string{"key", "fields", "$fields"} {
		query.Del(name)
	}
	r.Out.URL.Path, r.Out.URL.RawPath, r.Out.URL.RawQuery = strings.TrimPrefix(r.In.URL.Path, modelPrefix), "", query.Encode()
	r.SetURL(m.base)
	// Without Accept-Encoding the transport unpacks the reply, and without Range the key cannot come back in slices.
	for _, name := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "X-Goog-Fieldmask", "Accept-Encoding", "Range", "X-Http-Method-Override"} {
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
