package gateway_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/restjson/schematest"
	"github.com/reins-dev/reins/services/gateway"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const token = "good"

// received is an RPC as a service saw it.
type received struct {
	method   string
	request  proto.Message
	metadata metadata.MD
}

// dial serves every RPC with one handler, over a real gRPC connection.
func dial(tb testing.TB, handler grpc.StreamHandler) (*grpc.ClientConn, *grpc.Server) {
	listener := bufconn.Listen(1 << 20)
	server := grpc.NewServer(grpc.UnknownServiceHandler(handler))
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	conn, err := grpc.NewClient("passthrough:///inner-host", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	require.NoError(tb, err)
	tb.Cleanup(func() { conn.Close(); server.Stop() })
	return conn, server
}

// services checks the token, records the call and leaves the reply to answer.
func services(calls chan<- received, answer func(grpc.ServerStream) error) grpc.StreamHandler {
	return func(_ any, stream grpc.ServerStream) error {
		if auth.Secret(stream.Context()) != token {
			return fault.New(fault.Unauthorized, "unknown token")
		}
		method, _ := grpc.MethodFromServerStream(stream)
		if method == runtimev1.RuntimeService_GetIdentity_FullMethodName {
			return stream.SendMsg(&runtimev1.GetIdentityResponse{})
		}
		rpc, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(method[1:], "/", ".")))
		if err != nil {
			return err
		}
		request := dynamicpb.NewMessage(rpc.(protoreflect.MethodDescriptor).Input())
		if err := stream.RecvMsg(request); err != nil {
			return err
		}
		incoming, _ := metadata.FromIncomingContext(stream.Context())
		calls <- received{method, request, incoming}
		return answer(stream)
	}
}

func replyWith(reply proto.Message) func(grpc.ServerStream) error {
	return func(stream grpc.ServerStream) error { return stream.SendMsg(reply) }
}

type fixture struct {
	testing.TB
	handler http.Handler
	calls   chan received
	backend *grpc.Server
	ready   error
}

func start(tb testing.TB, answer func(grpc.ServerStream) error) *fixture {
	f := &fixture{TB: tb, calls: make(chan received, 100)}
	conn, backend := dial(tb, services(f.calls, answer))
	handler, err := gateway.New(gateway.Config{Conn: conn, Ready: func(context.Context) error { return f.ready }})
	require.NoError(tb, err)
	f.handler, f.backend = handler, backend
	return f
}

type reply struct {
	status int
	header http.Header
	body   string
}

// request takes headers as names and values in turn.
func request(line, body string, headers ...string) *http.Request {
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

// serve checks every error against the schemas.
func (f *fixture) serve(r *http.Request) reply {
	f.Helper()
	recorder := httptest.NewRecorder()
	f.handler.ServeHTTP(recorder, r)
	if recorder.Code != http.StatusOK {
		require.Equal(f, "application/json", recorder.Header().Get("Content-Type"))
		schematest.Check(f, "SuperviseError", recorder.Body.Bytes())
	}
	return reply{recorder.Code, recorder.Header(), strings.TrimSuffix(recorder.Body.String(), "\n")}
}

func (f *fixture) do(line, body string, headers ...string) reply {
	f.Helper()
	return f.serve(request(line, body, headers...))
}

// open starts a stream over a real connection, and returns once its headers have come.
func (f *fixture) open(path string, headers ...string) (http.Header, io.ReadCloser) {
	server := httptest.NewServer(f.handler)
	r := request("GET "+server.URL+path, "", headers...)
	r.RequestURI, r.Body = "", nil
	response, err := server.Client().Do(r)
	require.NoError(f, err)
	f.Cleanup(func() { response.Body.Close(); server.Close() })
	require.Equal(f, http.StatusOK, response.StatusCode)
	return response.Header, response.Body
}
