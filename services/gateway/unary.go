package gateway

import (
	"bytes"
	"context"
	"io"
	"reflect"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/usertext"
)

const jsonType = "application/json"

// marshaler puts restjson in the place of grpc-gateway's protojson.
type marshaler struct{}

func (marshaler) ContentType(any) string { return jsonType }

func (marshaler) Marshal(reply any) ([]byte, error) {
	text, err := restjson.Marshal(reply.(proto.Message))
	return append(text, '\n'), err
}

func (marshaler) Unmarshal(data []byte, into any) error {
	return restjson.Unmarshal(data, into.(proto.Message))
}

func (m marshaler) NewEncoder(w io.Writer) runtime.Encoder {
	return runtime.EncoderFunc(func(reply any) error {
		text, err := m.Marshal(reply)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	})
}

func (marshaler) NewDecoder(r io.Reader) runtime.Decoder { return r.(*body) }

// body carries a call through a generated handler to NewDecoder. As a reader it is empty.
type body struct {
	io.Reader
	call *call
}

func (*body) Close() error { return nil }

// Decode is given the whole request, or the address of the one field that the body fills.
func (b *body) Decode(into any) error {
	data := b.call.body
	if len(bytes.TrimSpace(data)) == 0 {
		return io.EOF
	}
	switch into := into.(type) {
	case proto.Message:
		return restjson.UnmarshalExcept(data, into, b.call.pathKeys)
	case *string:
		text, err := io.ReadAll(usertext.Reader(bytes.NewReader(data)))
		if err != nil || !utf8.Valid(text) {
			return fault.Field(b.call.Text.Name, "must be UTF-8 text")
		}
		*into = string(text)
		return nil
	}
	field := reflect.ValueOf(into).Elem()
	field.Set(reflect.New(field.Type().Elem()))
	return restjson.Unmarshal(data, field.Interface().(proto.Message))
}

// completingConn gives an RPC the query and the metadata that prepare kept from the generated handler.
type completingConn struct{ grpc.ClientConnInterface }

func (conn completingConn) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	c := ctx.Value(callKey{}).(*call)
	fromURL, whole := c.fromURL.ProtoReflect(), request.(proto.Message).ProtoReflect()
	for _, field := range c.InQuery {
		if !fromURL.Has(field.Desc) {
			continue
		}
		if whole.Has(field.Desc) {
			return fault.Field(field.Name, "is in both the URL and the body")
		}
		whole.Set(field.Desc, fromURL.Get(field.Desc))
	}
	c.sent = true
	return conn.ClientConnInterface.Invoke(metadata.NewOutgoingContext(ctx, c.metadata), method, request, reply, grpc.MaxCallRecvMsgSize(limits.Reply))
}
