package harness

import "net/http"

// ErrorKind classifies a tool's failure, so that a plan can say which kinds end a turn.
type ErrorKind string

// The kinds of failure.
const (
	ErrorTransient  ErrorKind = "transient"  // the network, a time limit or a server's passing fault
	ErrorRateLimit  ErrorKind = "rate_limit" // too many requests, with a time to try again
	ErrorQuota      ErrorKind = "quota"      // too many requests, with none
	ErrorAuth       ErrorKind = "auth"       // a credential was refused
	ErrorPermanent  ErrorKind = "permanent"  // the other side refused for good
	ErrorValidation ErrorKind = "validation" // the call itself was wrong
	ErrorInternal   ErrorKind = "internal"   // all else, such as a command's exit status
)

// ErrorKinds lists every kind.
func ErrorKinds() []ErrorKind {
	return []ErrorKind{ErrorTransient, ErrorRateLimit, ErrorQuota, ErrorAuth, ErrorPermanent, ErrorValidation, ErrorInternal}
}

// ClassifyHTTP returns the kind of a failed HTTP response.
func ClassifyHTTP(status int, header http.Header) ErrorKind {
	switch {
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooEarly:
		return ErrorTransient
	case status == http.StatusTooManyRequests && header.Get("Retry-After") != "":
		return ErrorRateLimit
	case status == http.StatusTooManyRequests:
		return ErrorQuota
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return ErrorAuth
	}
	return ErrorPermanent
}
