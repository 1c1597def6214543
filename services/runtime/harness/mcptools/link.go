package mcptools

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// maxStderr is how much of what a server printed goes into the error of a failed start.
const maxStderr = 2 << 10

// maxReply bounds the body of an HTTP reply, as the SDK bounds a line or an event.
const maxReply = mcp.DefaultMaxEventSize

// link is one connection to a server.
type link struct {
	session *mcp.ClientSession
	// release ends what carries the connection, and returns the last words of its process.
	release func() string
	// dead is closed once the connection has ended.
	dead chan struct{}
}

func (l *link) close() {
	l.release()
	_ = l.session.Close() // The server may be gone already.
}

// forgotten reports whether an HTTP server has ended the session, as it may while a person decides. The protocol
// says so with 404, and many servers with 400.
func (l *link) forgotten(ctx context.Context) bool {
	if l.session.ID() == "" {
		return false
	}
	try := &attempt{}
	_ = l.session.Ping(context.WithValue(ctx, attemptKey{}, try), nil) // Any other failure is the call's to meet.
	refused := try.refusal.Load()
	return refused != nil && (refused.status == http.StatusNotFound || refused.status == http.StatusBadRequest)
}

// connect returns the current link, or a fresh one if that is dead or stale.
func (s *server) connect(ctx context.Context, stale *link) (_ *link, fresh bool, err error) {
	select {
	case s.connecting <- struct{}{}:
		defer func() { <-s.connecting }()
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
	if s.life.Err() != nil {
		return nil, false, errClosed
	}
	if s.link != nil {
		select {
		case <-s.link.dead:
		default:
			if s.link != stale {
				return s.link, false, nil
			}
		}
		s.link.close()
	}
	s.link, err = s.open(ctx)
	return s.link, true, err
}

func (s *server) open(ctx context.Context) (*link, error) {
	l, dial := &link{dead: make(chan struct{})}, s.overHTTP
	if s.URL == "" {
		dial = s.overStdio
	}
	transport, err := dial(l)
	if err != nil {
		return nil, err
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "reins", Version: "1"}, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{}, MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	client.AddSendingMiddleware(once)
	// A process that reads nothing must not outlast the time limit.
	stop := context.AfterFunc(ctx, func() { l.release() })
	l.session, err = client.Connect(ctx, transport, nil)
	if stop(); err != nil {
		return nil, fmt.Errorf("%w%s", err, l.release())
	}
	go func() {
		defer close(l.dead)
		_ = l.session.Wait() // The calls that it cuts off tell why.
	}()
	return l, nil
}

func (s *server) overStdio(l *link) (mcp.Transport, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), input.Close())
	}
	stderr := harness.NewOutput(maxStderr)
	command := sandbox.Command{
		Args: append([]string{s.Command}, s.Args...), Dir: filepath.Join(s.Sandbox.Layout().Workspace, s.Cwd),
		Stdin: stdin, Stdout: stdout, Stderr: stderr,
	}
	for name, value := range s.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	// The server's own program may lie where commands cannot read.
	if program, err := exec.LookPath(s.Command); err == nil && filepath.IsAbs(program) && s.Plan.Sandbox.Provider == "local" {
		command.Args[0], command.Readable = program, []string{program}
	}
	process, err := s.Sandbox.Start(s.life, command)
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), input.Close(), output.Close(), stdout.Close())
	}
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		_, _ = process.Wait()
		_, _ = stdin.Close(), stdout.Close()
	}()
	l.release = func() string {
		process.Kill()
		_, _ = input.Close(), output.Close()
		<-gone
		if words := strings.TrimSpace(stderr.String()); words != "" {
			return "; it printed: " + words
		}
		return ""
	}
	return &mcp.IOTransport{Reader: output, Writer: input}, nil
}

func (s *server) overHTTP(l *link) (mcp.Transport, error) {
	base := http.DefaultTransport.(*http.Transport).Clone()
	l.release = func() string {
		base.CloseIdleConnections()
		return ""
	}
	client := &http.Client{
		Transport: signer{base, s.HeadersWith(s.Getenv)},
		// A redirect would take the headers, and the call, to where the plan did not send them.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &mcp.StreamableClientTransport{Endpoint: s.URL, HTTPClient: client, MaxRetries: -1, DisableStandaloneSSE: true}, nil
}

// signer adds the plan's headers to each request, bounds its reply, and tells a call how HTTP refused it.
type signer struct {
	base    http.RoundTripper
	headers map[string]string
}

func (s signer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	// Without this the transport may send a request again.
	request.GetBody = nil
	for name, value := range s.headers {
		request.Header.Set(name, value)
	}
	response, err := s.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	// A stream may rightly go on for long.
	if kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); kind != "text/event-stream" || response.StatusCode != http.StatusOK {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReply)
	}
	if try := attemptIn(request.Context()); try != nil && response.StatusCode >= http.StatusMultipleChoices {
		try.refusal.CompareAndSwap(nil, &refusal{response.StatusCode, harness.ClassifyHTTP(response.StatusCode, response.Header)})
	}
	return response, nil
}
