package gateway

import (
	"errors"
	"io"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// Forward returns a grpc.UnknownServiceHandler that passes calls of the three public services on to conn, which
// routes by service name and must add no credential of its own. The services check the caller's token.
func Forward(conn grpc.ClientConnInterface) grpc.StreamHandler {
	public := []string{
		runtimev1.RuntimeService_ServiceDesc.ServiceName,
		supervisev1.SuperviseService_ServiceDesc.ServiceName,
		auditv1.AuditService_ServiceDesc.ServiceName,
	}
	return func(_ any, caller grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(caller)
		if parts := strings.Split(method, "/"); len(parts) != 3 || !slices.Contains(public, parts[1]) {
			return status.Errorf(codes.Unimplemented, "there is no RPC %s", quotable(method))
		}
		return hideAddresses(forward(conn, method, caller))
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
