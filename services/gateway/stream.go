package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/reins-dev/reins/internal/era"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/restjson"
)

const (
	cursorHeader = "reins-cursor"
	sseType      = "text/event-stream"
	linesType    = "application/x-ndjson"

	// heartbeat is well under the minute after which proxies commonly drop a silent connection.
	heartbeat = 10 * time.Second
	// framesAhead and batchBytes bound what a slow client makes the gateway hold.
	framesAhead = 32
	batchBytes  = 64 << 10
)

// stream stands in for grpc-gateway's forwarder, which has no heartbeats and holds back the headers until the first event.
func (g *gateway) stream(w http.ResponseWriter, r *http.Request, c *call) {
	ctx, cancel := context.WithCancel(metadata.NewOutgoingContext(r.Context(), c.metadata))
	defer cancel()
	events, start, err := g.watch(ctx, c)
	if err != nil {
		g.fail(w, r, err)
		return
	}

	sse := strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")), sseType)
	w.Header().Set(cursorHeader, start)
	w.Header().Set("X-Accel-Buffering", "no")
	w.Header().Set("Content-Type", linesType)
	var opening []byte
	var beats <-chan time.Time
	if sse {
		w.Header().Set("Content-Type", sseType)
		// An id with no data fires no event. It lets a client that is cut off before the first one resume with no gap.
		opening, beats = []byte(": open\nid: "+start+"\n\n"), time.Tick(heartbeat)
	}

	frames := make(chan []byte, framesAhead)
	go func() {
		defer close(frames)
		if err := c.receive(events, sse, frames); !errors.Is(err, io.EOF) && ctx.Err() == nil {
			last, _ := frame(g.explain(r, err).Body(), sse, "event: error")
			frames <- last
		}
	}()
	send(w, opening, frames, beats)
	cancel()
	for range frames { // Draining lets the receiver finish.
	}
}

// watch returns once the service has fixed the stream's starting point, or has refused the call.
func (g *gateway) watch(ctx context.Context, c *call) (events grpc.ClientStream, start string, err error) {
	events, err = openStream(ctx, g.Conn, c.FullMethod(), c.fromURL)
	if err != nil {
		return nil, "", err
	}
	header, _ := events.Header()
	if cursors := header.Get(cursorHeader); len(cursors) > 0 {
		return events, cursors[0], nil
	}
	if err := events.RecvMsg(c.response.New().Interface()); err != nil {
		return nil, "", err
	}
	return nil, "", errors.New("the stream began with no " + cursorHeader + " header")
}

// openStream sends the one request of an RPC. A refusal comes from the stream's RecvMsg.
func openStream(ctx context.Context, conn grpc.ClientConnInterface, method string, request proto.Message) (grpc.ClientStream, error) {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method, grpc.MaxCallRecvMsgSize(limits.Reply))
	if err != nil {
		return nil, err
	}
	if err := stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return stream, stream.CloseSend()
}

func (c *call) receive(events grpc.ClientStream, sse bool, frames chan<- []byte) error {
	cursorOf := func(event protoreflect.Message) string {
		if cursor := c.Reply.Field("cursor"); cursor != nil {
			return event.Get(cursor.Desc).String()
		}
		if c.Reply.Field("seq") == nil {
			return "" // The stream cannot be resumed.
		}
		// An audit entry holds the parts of its cursor.
		return era.Cursor(event.Get(c.Reply.Field("seq").Desc).String(), event.Get(c.Reply.Field("logId").Desc).String())
	}
	for {
		response := c.response.New()
		if err := events.RecvMsg(response.Interface()); err != nil {
			return err
		}
		event := response.Get(c.Unwrapped.Desc).Message()
		text, err := frame(event.Interface(), sse, "id: "+cursorOf(event))
		if err != nil {
			return err
		}
		frames <- text
	}
}

// frame is one line of JSON, or a server-sent event that starts with a heading.
func frame(message proto.Message, sse bool, heading string) ([]byte, error) {
	if !sse {
		return marshaler{}.Marshal(message)
	}
	text := append(append(make([]byte, 0, 512), heading...), "\ndata: "...)
	text, err := restjson.Append(text, message)
	return append(text, "\n\n"...), err
}

// send writes until the frames end or the client is gone. Frames that are already waiting share one write.
func send(w http.ResponseWriter, batch []byte, frames <-chan []byte, beats <-chan time.Time) {
	control := http.NewResponseController(w)
	for open := true; open; {
		_ = control.SetWriteDeadline(time.Now().Add(patience))
		if _, err := w.Write(batch); err != nil || control.Flush() != nil {
			return
		}
		_ = control.SetWriteDeadline(time.Time{})
		select {
		case batch, open = <-frames:
		case <-beats:
			batch = []byte(": heartbeat\n\n")
		}
		for len(frames) > 0 && len(batch) < batchBytes {
			batch = append(batch, <-frames...)
		}
	}
}
