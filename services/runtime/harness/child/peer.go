package child

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const (
	maxLine   = 64 << 20
	maxStderr = 2 << 10
	// callTimeout is far longer than any call takes: none of them waits for a model or a person.
	callTimeout = 2 * time.Minute
)

var errExited = errors.New("ended")

// Message is one line of JSON-RPC.
type Message struct {
	Version string         `json:"jsonrpc,omitzero"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  jsontext.Value `json:"params,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   *Refusal       `json:"error,omitzero"`
}

// Refusal is the error in a reply.
type Refusal struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func (e *Refusal) Error() string { return Quote(strings.TrimSpace(e.Message + " " + string(e.Data))) }

// Decode reads what a program wrote, by exact keys. It lets bad UTF-8 and duplicate keys pass, since a frame may
// quote them from a model or a command: a call's input stays text, and is checked before it is shown.
func Decode(text []byte, into any) error {
	return json.Unmarshal(text, into, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// Peer is one process of a program. Its methods are for a single goroutine.
type Peer struct {
	name    string
	process sandbox.Process
	input   *os.File
	// messages is closed once the process is gone, and failure then says why.
	messages chan Message
	failure  error
	// backlog holds what arrived while call was waiting for its reply.
	backlog []Message
	calls   int
}

func startPeer(ctx context.Context, name string, box sandbox.Sandbox, command sandbox.Command, private string) (*Peer, error) {
	input, stdin, err := pipe(private, os.O_WRONLY)
	if err != nil {
		return nil, err
	}
	output, stdout, err := pipe(private, os.O_RDONLY)
	if err != nil {
		return nil, errors.Join(err, input.Close(), stdin.Close())
	}
	stderr := &tail{}
	command.Stdin, command.Stdout, command.Stderr = stdin, stdout, stderr
	command.Env = append(command.Env, "NO_COLOR=1")
	process, err := box.Start(ctx, command)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", name, err), input.Close(), stdin.Close(), output.Close(), stdout.Close())
	}

	s := &Peer{name: name, process: process, input: input, messages: make(chan Message)}
	exited := make(chan error, 1)
	go func() {
		code, err := process.Wait()
		stdin.Close()
		stdout.Close()
		if err == nil {
			err = fmt.Errorf("exit code %d", code)
		}
		exited <- fmt.Errorf("the %s process %w with %w%s", name, errExited, err, stderr)
	}()
	go func() {
		defer close(s.messages)
		err := s.read(output)
		process.Kill()
		output.Close()
		if s.failure = <-exited; err != nil {
			s.failure = fmt.Errorf("read from %s: %w", name, err)
		}
	}()
	return s, nil
}

func (s *Peer) read(output *os.File) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		var m Message
		// What is not a message, such as a wrapper's banner or a line cut off by death, asks for nothing.
		if Decode(lines.Bytes(), &m) == nil {
			s.messages <- m
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a message is longer than %d MiB", maxLine>>20)
	}
	return lines.Err()
}

// stop kills the process and all that it started, and returns when they are gone. Input is closed only
// afterwards: on end of input Codex tells the model that the user declined whatever was pending.
func (s *Peer) stop() {
	s.process.Kill()
	for range s.messages { // the reader must be drained to finish
	}
	s.input.Close()
}

// send reports no error: if the program cannot be written to it is killed, and the reader reports its end.
func (s *Peer) send(m Message) {
	m.Version = "2.0"
	_ = s.input.SetWriteDeadline(time.Now().Add(callTimeout)) // not every system has deadlines for pipes
	if _, err := s.input.Write(append(exactjson.Encode(m), '\n')); err != nil {
		s.process.Kill()
	}
}

// Respond answers a request.
func (s *Peer) Respond(id jsontext.Value, result any) {
	s.send(Message{ID: id, Result: exactjson.Encode(result)})
}

// Disallow answers a request for something that Reins does not offer.
func (s *Peer) Disallow(m Message) {
	const methodNotFound = -32601
	s.send(Message{ID: m.ID, Error: &Refusal{Code: methodNotFound, Message: "Reins does not allow " + m.Method}})
}

// Notify sends a message that has no reply.
func (s *Peer) Notify(method string, params any) {
	s.send(Message{Method: method, Params: exactjson.Encode(params)})
}

// Ask makes a request and returns its id. The reply goes to Protocol.Handle.
func (s *Peer) Ask(method string, params any) string {
	s.calls++
	id := strconv.Itoa(s.calls)
	s.send(Message{ID: jsontext.Value(id), Method: method, Params: exactjson.Encode(params)})
	return id
}

// Skip is Call for a request that makes the program replay history: its notifications are dropped.
func (s *Peer) Skip(method string, params, result any) error {
	return s.call(method, params, result, func(m Message) bool { return m.ID != nil })
}

// Call makes a request and decodes its reply into result, unless that is nil.
func (s *Peer) Call(method string, params, result any) error {
	return s.call(method, params, result, func(Message) bool { return true })
}

func (s *Peer) call(method string, params, result any, keep func(Message) bool) error {
	id := s.Ask(method, params)
	timeout := time.After(callTimeout)
	for {
		select {
		case <-timeout:
			return fmt.Errorf("no answer from %s to %s in %s", s.name, method, callTimeout)
		case m, open := <-s.messages:
			switch {
			case !open:
				return s.failure
			case m.Method != "" || string(m.ID) != id:
				if keep(m) {
					s.backlog = append(s.backlog, m)
				}
			case m.Error != nil:
				return fmt.Errorf("%s was refused by %s: %w", method, s.name, m.Error)
			case result == nil:
				return nil
			default:
				return Decode(m.Result, result)
			}
		}
	}
}

// tail keeps the end of a program's standard error.
type tail struct{ kept []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-maxStderr):]
	return len(data), nil
}

func (t *tail) String() string {
	if text := strings.TrimSpace(strings.ToValidUTF8(string(t.kept), "\uFFFD")); text != "" {
		return "; its standard error ends: " + text
	}
	return ""
}
