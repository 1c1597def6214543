// Package fault is the one place where errors become what a caller is told.
package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// Code is the contract's name for a kind of error.
type Code string

// The codes that callers see.
const (
	Invalid         Code = "invalid"
	Unauthorized    Code = "unauthorized"
	Forbidden       Code = "forbidden"
	NotFound        Code = "not_found"
	AlreadyResolved Code = "already_resolved"
	TooLarge        Code = "too_large"
	Overloaded      Code = "overloaded"
	Unavailable     Code = "unavailable"
	Internal        Code = "internal"
)

var statuses = []struct {
	code Code
	grpc codes.Code
	http int
}{
	{Invalid, codes.InvalidArgument, http.StatusBadRequest},
	{Unauthorized, codes.Unauthenticated, http.StatusUnauthorized},
	{Forbidden, codes.PermissionDenied, http.StatusForbidden},
	{NotFound, codes.NotFound, http.StatusNotFound},
	{AlreadyResolved, codes.AlreadyExists, http.StatusConflict},
	// gRPC refuses an oversized message with a bare RESOURCE_EXHAUSTED, so too_large comes first.
	{TooLarge, codes.ResourceExhausted, http.StatusRequestEntityTooLarge},
	{Overloaded, codes.ResourceExhausted, http.StatusTooManyRequests},
	{Unavailable, codes.Unavailable, http.StatusServiceUnavailable},
	{Unavailable, codes.DeadlineExceeded, http.StatusServiceUnavailable},
	{Unavailable, codes.Canceled, http.StatusServiceUnavailable},
	{NotFound, codes.Unimplemented, http.StatusNotFound},
}

func (c Code) statuses() (codes.Code, int) {
	for _, s := range statuses {
		if s.code == c {
			return s.grpc, s.http
		}
	}
	return codes.Internal, http.StatusInternalServerError
}

// HTTPStatus is the status that REST sends with the code.
func (c Code) HTTPStatus() int {
	_, status := c.statuses()
	return status
}

// Error is an error that a caller may read.
type Error struct {
	Code       Code
	Message    string
	Resolution *supervisev1.Resolution
	// RetryAfter is how long an Overloaded caller should stay away, if a second is too short.
	RetryAfter time.Duration
	// Cause is logged and never sent.
	Cause error
}

// New returns an error with a message for the caller.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Field returns an Invalid error that names the field at fault.
func Field(name, format string, args ...any) *Error {
	return New(Invalid, "%s: %s", name, fmt.Sprintf(format, args...))
}

// Retry wraps a failure that may pass, such as a lost database.
func Retry(what string, cause error) *Error {
	return &Error{Code: Unavailable, Message: what + " is unavailable; try again", Cause: cause}
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return e.Message + ": " + e.Cause.Error()
	}
	return e.Message
}

func (e *Error) Unwrap() error { return e.Cause }

// Body is the error as the contract has it.
func (e *Error) Body() *supervisev1.SuperviseError {
	return &supervisev1.SuperviseError{Error: string(e.Code), Message: e.Message, Resolution: e.Resolution}
}

// Pause is how long to wait before repeating a call that may pass.
func (e *Error) Pause() time.Duration { return cmp.Or(e.RetryAfter, time.Second) }

// GRPCStatus lets gRPC send the error, with its body and any retry hint as details.
func (e *Error) GRPCStatus() *status.Status {
	code, _ := e.Code.statuses()
	plain := status.New(code, e.Message)
	details := []protoadapt.MessageV1{e.Body()}
	if e.Code == Overloaded {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(e.Pause())})
	}
	if detailed, err := plain.WithDetails(details...); err == nil {
		return detailed
	}
	return plain
}

// Explained reports whether Reins wrote an error for its callers. gRPC's own have no details, and may quote addresses.
func Explained(err error) bool { return len(status.Convert(err).Details()) > 0 }

// From classifies any error that is not nil, including one received over gRPC.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if received, ok := status.FromError(err); ok {
		return fromStatus(received)
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return New(Unavailable, "the call ended before it was answered")
	}
	return &Error{Code: Internal, Message: "internal error; the server's log has the cause", Cause: err}
}

func fromStatus(received *status.Status) *Error {
	told := &Error{}
	for _, detail := range received.Details() {
		switch detail := detail.(type) {
		case *supervisev1.SuperviseError:
			told.Code, told.Message, told.Resolution = Code(detail.GetError()), detail.GetMessage(), detail.GetResolution()
		case *errdetails.RetryInfo:
			told.RetryAfter = detail.GetRetryDelay().AsDuration()
		}
	}
	if told.Code != "" {
		return told
	}
	for _, s := range statuses {
		if s.grpc == received.Code() {
			return New(s.code, "%s", received.Message())
		}
	}
	return New(Internal, "%s", received.Message())
}

// Is reports whether err has the code.
func Is(err error, code Code) bool {
	return err != nil && From(err).Code == code
}
