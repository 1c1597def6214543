package proxy

import (
	"net/http"
	"strings"
)

// shortestSecret spares placeholder keys such as "none", whose masking would garble ordinary words.
const shortestSecret = 8

// maskingWriter overwrites a secret in a reply's headers and body, also where it spans two writes.
type maskingWriter struct {
	http.ResponseWriter
	secret string
	// held is the end of what was written, while it may yet turn out to begin the secret.
	held string
}

func (w *maskingWriter) mask(text string) string {
	if len(w.secret) < shortestSecret {
		return text
	}
	return strings.ReplaceAll(text, w.secret, strings.Repeat("*", len(w.secret)))
}

func (w *maskingWriter) maskHeaders() {
	for _, values := range w.Header() {
		for i := range values {
			values[i] = w.mask(values[i])
		}
	}
}

func (w *maskingWriter) WriteHeader(status int) {
	w.maskHeaders()
	w.ResponseWriter.WriteHeader(status)
}

func (w *maskingWriter) Write(data []byte) (int, error) {
	text := w.mask(w.held + string(data))
	safe := max(0, len(text)-len(w.secret))
	for !strings.HasPrefix(w.secret, text[safe:]) {
		safe++
	}
	w.held = text[safe:]
	_, err := w.ResponseWriter.Write([]byte(text[:safe]))
	return len(data), err
}

// Unwrap lets the reverse proxy flush.
func (w *maskingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// finish sends what was held back, and masks the trailers.
func (w *maskingWriter) finish() {
	w.maskHeaders()
	_, _ = w.ResponseWriter.Write([]byte(w.held)) // the client may have left
}
