package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/target"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	"github.com/reins-dev/reins/internal/fault"
)

const (
	exitFailed      = 1
	exitMisused     = 2
	exitInterrupted = 130
)

// exitError sets the exit status. With no cause, nothing more is printed.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// advisedError adds the way out, which is printed on a line of its own.
type advisedError struct {
	error
	advice string
}

func (e *advisedError) Unwrap() error { return e.error }

func advise(err error, format string, args ...any) error {
	return &advisedError{err, fmt.Sprintf(format, args...)}
}

func misused(cmd *cobra.Command, format string, args ...any) error {
	return &exitError{exitMisused, advise(fmt.Errorf(format, args...), "Usage: %s (see `%s --help`)", cmd.UseLine(), cmd.CommandPath())}
}

// explain adds the way out to the errors that any call can meet.
func explain(err error, server target.Target) error {
	if _, advised := errors.AsType[*advisedError](err); advised {
		return err
	}
	if _, ok := errors.AsType[*target.NoServerError](err); ok {
		return advise(err, "Start one with `reins serve`, name its folder in REINS_DATA, or use another with `reins login ADDR`.")
	}
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok {
		return err
	}
	switch refusal.Code {
	case client.Unavailable:
		if fault.Explained(refusal) {
			return err // The server itself said what is down.
		}
		err = fmt.Errorf("cannot reach %s: %w", server.Addr, err)
		if strings.Contains(refusal.Message, "x509: ") { // gRPC keeps only the text of the cause.
			return advise(err, "Use a host that the certificate names, and give its authority: `reins login tls://HOST:PORT --ca FILE`, or REINS_ADDR and REINS_CA.")
		}
		return advise(err, "Check that a server is running, that this is its gRPC address, and that the TLS settings match.")
	case client.Unauthorized:
		return advise(err, "The token came from %s. An admin can make another with `reins token create`.", server.Source)
	case client.Forbidden:
		return advise(err, "The token came from %s. `reins whoami` shows what it allows.", server.Source)
	case client.Overloaded:
		return advise(err, "The server asks for a pause of %s before the next try.", refusal.RetryAfter)
	case client.AlreadyResolved:
		if won := refusal.Resolution; won != nil {
			return advise(err, "It was %s at %s.", view.Outcome(won), view.Time(won.GetAt()))
		}
	}
	return err
}

// report prints an error, and returns the exit status for it.
func report(stderr io.Writer, err error) int {
	status := exitFailed
	exit, chosen := errors.AsType[*exitError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		status = exitInterrupted
		if errors.Unwrap(err) == nil {
			return status
		}
	case chosen && exit.cause == nil:
		return exit.status
	case chosen:
		status = exit.status
	}
	printError(view.New(stderr), err)
	return status
}

func printError(out *view.Printer, err error) {
	first, more, _ := strings.Cut(strings.TrimSpace(err.Error()), "\n")
	out.Line(view.Plain, "reins: %s", first)
	if more != "" {
		out.Quote(view.Plain, strings.TrimLeft(more, "\n"))
	}
	if advised, ok := errors.AsType[*advisedError](err); ok {
		out.Say(view.Plain, "%s", advised.advice)
	}
}
