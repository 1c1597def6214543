package gateway

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/limits"
)

// Forward returns a grpc.UnknownServiceHandler that passes calls of the three public services on to conn, which
// routes by service name and must add no credential of its own. The services check the caller's token.
func Forward(conn grpc.ClientConnInterface) grpc.StreamHandler {
	handlers := map[string]grpc.StreamHandler{}
	for _, service := range []*grpc.ServiceDesc{
		&runtimev1.RuntimeService_ServiceDesc, &supervisev1.SuperviseService_ServiceDesc, &auditv1.AuditService_ServiceDesc,
	} {
		prefix := "/" + service.ServiceName + "/"
		for _, method := range service.Methods {
			handlers[prefix+method.MethodName] = forwardUnary(conn, prefix+method.MethodName, method.Handler)
		}
		for _, method := range service.Streams {
			handlers[prefix+method.StreamName] = func(_ any, caller grpc.ServerStream) error {
				return forward(conn, prefix+method.StreamName, caller)
			}
		}
	}
	return func(_ any, caller grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(caller)
		if handlers[method] == nil {
			return status.Errorf(codes.Unimplemented, "there is no RPC %s", quotable(method))
		}
		return hideAddresses(handlers[method](nil, caller))
	}
}

// forwardUnary lets the generated handler read the request, so that conn can fit a deadline to its wait and move a
// read to another replica.
func forwardUnary(conn grpc.ClientConnInterface, method string, read grpc.MethodHandler) grpc.StreamHandler {
	return func(_ any, caller grpc.ServerStream) error {
		_, err := read(nil, caller.Context(), caller.RecvMsg, func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
			incoming, _ := metadata.FromIncomingContext(ctx)
			var header, trailer metadata.MD
			reply := &emptypb.Empty{}
			err := conn.Invoke(metadata.NewOutgoingContext(ctx, incoming), method, request, reply,
				grpc.Header(&header), grpc.Trailer(&trailer), grpc.MaxCallRecvMsgSize(limits.Reply))
			_ = caller.SetHeader(header) // It fails only for a caller that has left.
			caller.SetTrailer(trailer)
			if err != nil {
				return nil, err
			}
			return nil, caller.SendMsg(reply)
		})
		return err
	}
}

// forward reads messages as Empty, which keeps every field as unknown bytes. No public RPC streams its requests.
func forward(conn grpc.ClientConnInterface, method string, caller grpc.ServerStream) error {
	request := &emptypb.Empty{}
	if err := caller.RecvMsg(request); err != nil {
		return err
	}
	incoming, _ := metadata.FromIncomingContext(caller.Context())
	service, err := openStream(metadata.NewOutgoingContext(caller.Context(), incoming), conn, method, request)
	if err != nil {
		return err
	}
	if header, _ := service.Header(); header != nil {
		if err := caller.SendHeader(header); err != nil {
			return err
		}
	}
	for {
		reply := &emptypb.Empty{}
		if err := service.RecvMsg(reply); err != nil {
			caller.SetTrailer(service.Trailer())
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		if err := caller.SendMsg(reply); err != nil {
			return err
		}
	}
}
