package sprite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// The first byte of a binary frame.
const (
	stdinFrame byte = iota
	stdoutFrame
	stderrFrame
	exitFrame
	stdinEndFrame
)

const (
	pingEvery   = 15 * time.Second
	killTimeout = 10 * time.Second
	killedCode  = 128 + 9
)

type process struct {
	*box
	conn *websocket.Conn
	kill context.CancelFunc
	// named delivers the session's id.
	named chan string
	done  chan struct{}
	code  int
	err   error
}

func (p *process) Kill() { p.kill() }

func (p *process) Wait() (int, error) {
	<-p.done
	return p.code, p.err
}

func (b *box) Start(ctx context.Context, command sandbox.Command) (sandbox.Process, error) {
	if len(command.Args) == 0 {
		return nil, errors.New("the command is empty")
	}
	if slices.ContainsFunc(slices.Concat(command.Args, command.Env), func(text string) bool { return strings.Contains(text, "\x00") }) {
		return nil, errors.New("the command or its environment holds a NUL character")
	}
	b.mu.Lock()
	closed := b.life.Err() != nil
	if !closed {
		b.busy.Add(1)
	}
	b.mu.Unlock()
	if closed {
		return nil, errors.New("the sandbox is closed")
	}
	ctx, kill := context.WithCancel(ctx)
	forget := context.AfterFunc(b.life, kill)
	release := func() { kill(); forget(); b.busy.Done() }
	conn, err := b.dial(ctx, command)
	if err != nil {
		release()
		return nil, err
	}
	p := &process{box: b, conn: conn, kill: kill, named: make(chan string, 1), done: make(chan struct{})}
	go p.feed(ctx, command.Stdin)
	go p.tend(ctx)
	go func() {
		if p.code, p.err = p.read(cmp.Or(command.Stdout, io.Discard), cmp.Or(command.Stderr, io.Discard)); p.err != nil && ctx.Err() != nil {
			p.code, p.err = killedCode, nil
		}
		_ = conn.CloseNow()
		close(p.done)
		release()
	}()
	return p, nil
}

func (b *box) dial(ctx context.Context, command sandbox.Command) (*websocket.Conn, error) {
	args := command.Args
	if len(command.Env) > 0 { // The API's own env parameter would replace the sprite's environment.
		args = slices.Concat([]string{"env", "--"}, command.Env, args)
	}
	// If Reins dies, the service ends the command.
	query := url.Values{"cmd": args, "path": args[:1], "dir": {b.from(command.Dir)}, "stdin": {"true"}, "max_run_after_disconnect": {"1s"}}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	conn, response, err := websocket.Dial(ctx, b.url("/exec", query), &websocket.DialOptions{HTTPClient: b.web, HTTPHeader: b.header()}) //nolint:bodyclose // Dial does
	if err != nil && response != nil && response.Body != nil {
		return nil, b.refusal(response)
	} else if err != nil {
		return nil, unreachable(err)
	}
	conn.SetReadLimit(maxReply)
	return conn, nil
}

func (b *box) from(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(b.layout.Workspace+"/"+name, "/")
}

// feed writes without the command's context, since ending a write would close the connection before the kill is sent.
func (p *process) feed(ctx context.Context, stdin io.Reader) {
	ctx = context.WithoutCancel(ctx)
	for frame := make([]byte, 32<<10); stdin != nil; {
		n, err := stdin.Read(frame[1:])
		if frame[0] = stdinFrame; n > 0 && p.conn.Write(ctx, websocket.MessageBinary, frame[:1+n]) != nil || err != nil {
			break
		}
	}
	_ = p.conn.Write(ctx, websocket.MessageBinary, []byte{stdinEndFrame}) // read reports a lost connection.
}

// tend keeps a quiet command's connection alive, and kills the command when ctx ends.
func (p *process) tend(ctx context.Context) {
	defer p.conn.CloseNow() //nolint:errcheck // it only ends read
	for pause.For(ctx, pingEvery) == nil {
		waiting, cancel := context.WithTimeout(ctx, 3*pingEvery)
		err := p.conn.Ping(waiting)
		if cancel(); err != nil && ctx.Err() == nil {
			return
		}
	}
	select {
	case <-p.done:
		return
	default:
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	select {
	case id := <-p.named:
		address := p.url("/exec/"+url.PathEscape(id)+"/kill", url.Values{"signal": {"SIGKILL"}, "timeout": {"0s"}})
		_, _ = p.call(ctx, http.MethodPost, address, nil, maxReply) // If this fails, the disconnection does it.
	case <-p.done:
	case <-ctx.Done():
	}
}

func (p *process) read(stdout, stderr io.Writer) (int, error) {
	for named := false; ; {
		kind, frame, err := p.conn.Read(context.Background())
		switch {
		case err != nil:
			return -1, errors.New("the connection to the sprite was lost, so the command's outcome is unknown")
		case len(frame) == 0:
		case kind == websocket.MessageText:
			var message struct {
				Type string `json:"type"`
				// The API's reference has a number here, and its SDK a string.
				SessionID json.RawMessage `json:"session_id"`
				ExitCode  int             `json:"exit_code"`
			}
			switch {
			case json.Unmarshal(frame, &message) != nil:
			case message.Type == "exit":
				return message.ExitCode, nil
			case message.Type == "session_info" && !named:
				named = true
				p.named <- strings.Trim(string(message.SessionID), `"`)
			}
		case frame[0] == stdoutFrame:
			_, _ = stdout.Write(frame[1:])
		case frame[0] == stderrFrame:
			_, _ = stderr.Write(frame[1:])
		case frame[0] == exitFrame && len(frame) > 1:
			return int(frame[1]), nil
		}
	}
}

// output runs one of Reins's own commands. What it prints is bounded, since the agent may have replaced it.
func (b *box) output(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var printed bounded
	err := sandbox.Succeed(ctx, b, sandbox.Command{Args: args, Stdout: &printed})
	if len(printed) > maxReply {
		return "", fmt.Errorf("%s printed over %d bytes", args[0], maxReply)
	}
	return string(printed), err
}

type bounded []byte

func (b *bounded) Write(p []byte) (int, error) {
	if len(*b) <= maxReply {
		*b = append(*b, p...)
	}
	return len(p), nil
}
