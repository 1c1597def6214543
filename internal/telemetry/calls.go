package telemetry

import (
	"net/http"
	"strings"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/stats"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// GRPCServer records the calls that a server takes.
func GRPCServer() stats.Handler { return otelgrpc.NewServerHandler(otelgrpc.WithFilter(isWork)) }

// GRPCClient records the calls that a client makes, and passes their trace on.
func GRPCClient() stats.Handler {
	// A span in error holds the error's message, and a refusal's message may quote the caller's content.
	refusals := otelgrpc.WithNonErrorCodes(codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
		codes.Unauthenticated, codes.ResourceExhausted, codes.Canceled)
	return otelgrpc.NewClientHandler(otelgrpc.WithFilter(isWork), refusals)
}

// isWork leaves out the probes and polls that an idle cluster makes every second.
func isWork(call *stats.RPCTagInfo) bool {
	return strings.HasPrefix(call.FullMethodName, "/reins.") && call.FullMethodName != runtimev1.JournalService_GetHead_FullMethodName
}

// HTTP records the requests to the REST API.
func HTTP(handler http.Handler) http.Handler {
	// A server name keeps the Host header, which callers choose freely, out of the metrics' labels.
	return otelhttp.NewHandler(handler, "", otelhttp.WithServerName("reins:0"),
		otelhttp.WithFilter(func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/v1/") }))
}
