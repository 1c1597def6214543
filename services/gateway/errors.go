package gateway

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/gateway/routes"
)

// wrongMethod is the one error that gRPC has no match for.
const wrongMethod fault.Code = "method_not_allowed"

func (g *gateway) handleError(ctx context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	switch c, routed := ctx.Value(callKey{}).(*call); {
	case !routed:
		g.refuse(w, r, credentials(r), fault.Field("path", "%v", err))
	case !c.sent:
		g.refuse(w, r, c.metadata, err)
	default:
		g.fail(w, r, err)
	}
}

func (g *gateway) handleNoRoute(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, _ int) {
	var allowed []string
	for _, e := range g.endpoints {
		if routes.Matches(e.Path, r.URL.EscapedPath()) {
			allowed = append(allowed, e.Method)
		}
	}
	g.refuse(w, r, credentials(r), noRoute(w, r, allowed...))
}

func noRoute(w http.ResponseWriter, r *http.Request, allowed ...string) error {
	if len(allowed) == 0 {
		return fault.New(fault.NotFound, "there is no route %s; /openapi.json lists them", quotable(r.URL.EscapedPath()))
	}
	slices.Sort(allowed)
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return fault.New(wrongMethod, "%s takes %s, not %s", quotable(r.URL.EscapedPath()), strings.Join(allowed, " or "), quotable(r.Method))
}

// quotable bounds what an error repeats of a request.
func quotable(text string) string { return fmt.Sprintf("%.200s", strings.ToValidUTF8(text, "\uFFFD")) }

// refuse fails a call that no service has seen. A bad token still comes before any other fault.
func (g *gateway) refuse(w http.ResponseWriter, r *http.Request, caller metadata.MD, err error) {
	ctx, cancel := context.WithTimeout(metadata.NewOutgoingContext(r.Context(), caller), briefly)
	defer cancel()
	if _, check := runtimev1.NewRuntimeServiceClient(g.Conn).GetIdentity(ctx, &runtimev1.GetIdentityRequest{}); fault.Is(check, fault.Unauthorized) {
		w.Header().Del("Allow")
		err = check
	}
	g.fail(w, r, err)
}

func (g *gateway) fail(w http.ResponseWriter, r *http.Request, err error) {
	failure := g.explain(r, err)
	code := failure.Code.HTTPStatus()
	switch failure.Code {
	case wrongMethod:
		code = http.StatusMethodNotAllowed
	case fault.Unauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case fault.Overloaded, fault.Unavailable:
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(failure.Pause().Seconds()))))
	}
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(code)
	_ = marshaler{}.NewEncoder(w).Encode(failure.Body())
}

// explain returns what the caller is told, and logs what is kept from them.
func (g *gateway) explain(r *http.Request, err error) *fault.Error {
	failure := fault.From(hideAddresses(err))
	if failure.Cause != nil && r.Context().Err() == nil {
		g.Log.WarnContext(r.Context(), "request failed", "method", r.Method, "path", quotable(r.URL.EscapedPath()), "error", failure.Cause)
	}
	return failure
}

// hideAddresses replaces the transport's own errors, which name the hosts behind the gateway.
func hideAddresses(err error) error {
	if status.Code(err) == codes.Unavailable && !fault.Explained(err) {
		return fault.Retry("the service", err)
	}
	return err
}
