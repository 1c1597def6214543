// Package gateway serves the REST API as a gRPC client of the services, so one chain of interceptors guards both ways in.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoregistry"

	auditrest "github.com/reins-dev/reins/gen/gateway/reins/audit/v1"
	runtimerest "github.com/reins-dev/reins/gen/gateway/reins/runtime/v1"
	superviserest "github.com/reins-dev/reins/gen/gateway/reins/supervise/v1"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/admission"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/services/gateway/routes"
)

// Config is what a gateway needs.
type Config struct {
	// Conn reaches the runtime, supervise and audit services. It must add no credential of its own.
	Conn grpc.ClientConnInterface
	// Ready answers /readyz.
	Ready func(context.Context) error
	Log   *slog.Logger
}

type gateway struct {
	Config
	mux *runtime.ServeMux
	// endpoints is keyed by the method and grpc-gateway's form of the path.
	endpoints map[string]*endpoint
	uploads   admission.Uploads
}

// New returns the handler of every HTTP route. Serve it directly: http.ServeMux would rewrite a session named "..".
func New(config Config) (http.Handler, error) {
	if config.Conn == nil || config.Ready == nil {
		return nil, errors.New("gateway: Conn and Ready are required")
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	all, err := routes.Load(protoregistry.GlobalFiles, restjson.Shape)
	if err != nil {
		return nil, err
	}
	g := &gateway{Config: config, endpoints: map[string]*endpoint{}, uploads: admission.NewUploads()}
	for _, route := range all {
		e, err := newEndpoint(route)
		if err != nil {
			return nil, err
		}
		g.endpoints[e.key()] = e
	}
	none := func(string) (string, bool) { return "", false }
	g.mux = runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, marshaler{}),
		runtime.WithMiddlewares(g.prepare),
		// The path is split before it is unescaped, so an id may hold a slash.
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		runtime.WithDisablePathLengthFallback(),
		runtime.WithOutgoingHeaderMatcher(none),
		runtime.WithWriteContentLength(),
		runtime.WithErrorHandler(g.handleError),
		runtime.WithRoutingErrorHandler(g.handleNoRoute),
	)
	ctx, conn := context.Background(), completingConn{config.Conn}
	return g, errors.Join(
		runtimerest.RegisterRuntimeServiceHandlerClient(ctx, g.mux, runtimev1.NewRuntimeServiceClient(conn)),
		superviserest.RegisterSuperviseServiceHandlerClient(ctx, g.mux, supervisev1.NewSuperviseServiceClient(conn)),
		auditrest.RegisterAuditServiceHandlerClient(ctx, g.mux, auditv1.NewAuditServiceClient(conn)),
	)
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch authorization := r.Header.Get("Authorization"); {
	case strings.HasPrefix(r.URL.Path, slackPath):
		g.serveSlack(w, r)
	case r.URL.Path != "/v1" && !strings.HasPrefix(r.URL.Path, "/v1/"):
		g.serveOpen(w, r)
	case authorization == "" && r.Header.Get(keyHeader) != "":
		g.asBrowser(w, r, g.mux)
	case authorization == "" || !printable(authorization):
		g.fail(w, r, fault.New(fault.Unauthorized, `no token: send "Authorization: Bearer TOKEN"`))
	default:
		g.mux.ServeHTTP(w, r)
	}
}

// printable reports whether gRPC metadata can carry a value.
func printable(value string) bool {
	return !strings.ContainsFunc(value, func(c rune) bool { return c < ' ' || c > '~' })
}

// credentials is the metadata that says who the caller is.
func credentials(r *http.Request) metadata.MD {
	return metadata.MD{"authorization": {r.Header.Get("Authorization")}}
}
