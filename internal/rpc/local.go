package rpc

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/internal/limits"
)

// Local is a connection to the services of this process. A call is encoded, limited and guarded as one from outside
// is. Streams use gRPC over a pipe; unary calls skip HTTP/2, which costs more than most handlers do.
type Local struct {
	*grpc.ClientConn
	server   *grpc.Server
	listener *bufconn.Listener
	chain    grpc.UnaryServerInterceptor
	observer stats.Handler
	methods  map[string]localMethod
}

type localMethod struct {
	service any
	handler grpc.MethodHandler
}

// NewLocal returns a connection with no services yet. observer may be nil.
func NewLocal(chain *Chain, observer stats.Handler) (*Local, error) {
	l := &Local{server: chain.NewServer(), listener: bufconn.Listen(256 << 10), chain: chain.unary, observer: observer, methods: map[string]localMethod{}}
	var err error
	l.ClientConn, err = grpc.NewClient("passthrough:///local", clientOptions(insecure.NewCredentials(),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return l.listener.DialContext(ctx) }))...)
	return l, err
}

// RegisterService implements grpc.ServiceRegistrar. It must come before Serve and any call.
func (l *Local) RegisterService(description *grpc.ServiceDesc, service any) {
	l.server.RegisterService(description, service)
	for _, method := range description.Methods {
		l.methods["/"+description.ServiceName+"/"+method.MethodName] = localMethod{service, method.Handler}
	}
}

// Serve takes streams until Close.
func (l *Local) Serve() error { return l.server.Serve(l.listener) }

// Close ends every stream.
func (l *Local) Close() error {
	l.server.Stop()
	return l.ClientConn.Close()
}

// Invoke implements grpc.ClientConnInterface. Of the options it heeds only grpc.Header and grpc.Trailer.
func (l *Local) Invoke(ctx context.Context, name string, request, reply any, options ...grpc.CallOption) (err error) {
	method, found := l.methods[name]
	if !found {
		return status.Errorf(codes.Unimplemented, "unknown method %s", name)
	}
	sent, _ := metadata.FromOutgoingContext(ctx)
	ctx = metadata.NewIncomingContext(metadata.NewOutgoingContext(ctx, nil), sent)
	call := &localCall{method: name}
	ctx = grpc.NewContextWithServerTransportStream(ctx, call)
	if l.observer != nil {
		ctx = l.observer.TagRPC(ctx, &stats.RPCTagInfo{FullMethodName: name})
		defer func(began time.Time) {
			l.observer.HandleRPC(ctx, &stats.End{BeginTime: began, EndTime: time.Now(), Error: err})
		}(time.Now())
	}
	answer, err := method.handler(method.service, ctx, func(into any) error { return transfer(request, into, limits.Request) }, l.chain)
	for _, option := range options {
		switch option := option.(type) {
		case grpc.HeaderCallOption:
			*option.HeaderAddr = call.header
		case grpc.TrailerCallOption:
			*option.TrailerAddr = call.trailer
		}
	}
	if err != nil {
		return err
	}
	return transfer(answer, reply, limits.Reply)
}

// transfer goes through the wire format, so that the two sides share no memory.
func transfer(from, into any, limit int) error {
	wire, err := proto.Marshal(from.(proto.Message))
	if len(wire) > limit {
		return status.Errorf(codes.ResourceExhausted, "grpc: received message larger than max (%d vs. %d)", len(wire), limit)
	}
	if err == nil {
		err = proto.Unmarshal(wire, into.(proto.Message))
	}
	if err != nil {
		return status.Error(codes.Internal, err.Error())
	}
	return nil
}

// localCall collects what a handler gives to grpc.SetHeader and grpc.SetTrailer.
type localCall struct {
	method          string
	header, trailer metadata.MD
}

func (c *localCall) Method() string                  { return c.method }
func (c *localCall) SendHeader(md metadata.MD) error { return c.SetHeader(md) }

func (c *localCall) SetHeader(md metadata.MD) error {
	c.header = metadata.Join(c.header, md)
	return nil
}

func (c *localCall) SetTrailer(md metadata.MD) error {
	c.trailer = metadata.Join(c.trailer, md)
	return nil
}
