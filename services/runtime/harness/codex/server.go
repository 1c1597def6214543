package codex

import (
	"bufio"
	"context"
	"encoding/json"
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

var errExited = errors.New("the Codex process ended")

// server is one `codex app-server` process. Its methods are for a single goroutine.
type server struct {
	process sandbox.Process
	input   *os.File
	// messages is closed once the process is gone, and failure then says why.
	messages chan message
	failure  error
	// backlog holds what arrived while call was waiting for its reply.
	backlog []message
	calls   int
}

func startServer(ctx context.Context, box sandbox.Sandbox, command sandbox.Command, private string) (*server, error) {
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
		return nil, errors.Join(fmt.Errorf("start Codex: %w", err), input.Close(), stdin.Close(), output.Close(), stdout.Close())
	}

	s := &server{process: process, input: input, messages: make(chan message)}
	exited := make(chan error, 1)
	go func() {
		code, err := process.Wait()
		stdin.Close()
		stdout.Close()
		if err == nil {
			err = fmt.Errorf("exit code %d", code)
		}
		exited <- fmt.Errorf("%w with %w%s", errExited, err, stderr)
	}()
	go func() {
		defer close(s.messages)
		err := s.read(output)
		process.Kill()
		output.Close()
		if s.failure = <-exited; err != nil {
			s.failure = fmt.Errorf("read from Codex: %w", err)
		}
	}()
	return s, nil
}

func (s *server) read(output *os.File) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		var m message
		// What is not a message, such as a wrapper's banner or a line cut off by death, asks for nothing.
		if json.Unmarshal(lines.Bytes(), &m) == nil {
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
func (s *server) stop() {
	s.process.Kill()
	for range s.messages { //nolint:revive // the reader must be drained to finish
	}
	s.input.Close()
}

// send reports no error: if Codex cannot be written to it is killed, and the reader reports its end.
func (s *server) send(m message) {
	_ = s.input.SetWriteDeadline(time.Now().Add(callTimeout)) // not every system has deadlines for pipes
	if _, err := s.input.Write(append(exactjson.Encode(m), '\n')); err != nil {
		s.process.Kill()
	}
}

func (s *server) respond(id json.RawMessage, result any) {
	s.send(message{ID: id, Result: exactjson.Encode(result)})
}

// call makes a request and decodes its reply into result, unless that is nil.
func (s *server) call(method string, params, result any) error {
	s.calls++
	id := strconv.Itoa(s.calls)
	s.send(message{ID: json.RawMessage(id), Method: method, Params: exactjson.Encode(params)})
	timeout := time.After(callTimeout)
	for {
		select {
		case <-timeout:
			return fmt.Errorf("no answer from Codex to %s in %s", method, callTimeout)
		case m, open := <-s.messages:
			switch {
			case !open:
				return s.failure
			case m.Method != "" || string(m.ID) != id:
				s.backlog = append(s.backlog, m)
			case m.Error != nil:
				return fmt.Errorf("%s was refused by Codex: %w", method, m.Error)
			case result == nil:
				return nil
			default:
				return json.Unmarshal(m.Result, result)
			}
		}
	}
}

// tail keeps the end of Codex's standard error.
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
