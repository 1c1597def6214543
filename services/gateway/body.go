package gateway

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc/metadata"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

// smallBody is as much as the gateway reads before it knows whose the request is.
const smallBody = 64 << 10

func (g *gateway) readBody(w http.ResponseWriter, r *http.Request, c *call) error {
	if r.ContentLength == 0 {
		return nil
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(patience))
	if err := g.receiveBody(r, c); err != nil {
		// Many clients read no reply until they have sent everything, and would see only a broken pipe.
		if r.Header.Get("Expect") == "" {
			_ = control.SetReadDeadline(time.Now().Add(briefly))
			_, _ = io.Copy(io.Discard, r.Body)
		}
		return err
	}
	_ = control.SetReadDeadline(time.Time{})
	if c.Body == nil && c.Text == nil && len(c.body) > 0 {
		return fault.Field("body", "%s %s takes none", c.Method, c.Path)
	}
	return nil
}

func (g *gateway) receiveBody(r *http.Request, c *call) (err error) {
	if r.ContentLength > limits.Request {
		return bodyTooLarge()
	}
	if r.ContentLength <= smallBody {
		if c.body, err = io.ReadAll(io.LimitReader(r.Body, smallBody+1)); err != nil {
			return fault.Field("body", "was cut short")
		} else if len(c.body) <= smallBody {
			return nil
		}
	}
	// A large body may take a minute to come, and no service counts it until then.
	caller, err := runtimev1.NewRuntimeServiceClient(g.Conn).GetIdentity(metadata.NewOutgoingContext(r.Context(), credentials(r)), &runtimev1.GetIdentityRequest{})
	if err != nil {
		return err
	}
	share, size := g.uploads.Of(c.FullMethod(), auth.Principal{Token: caller.GetToken()}), cmp.Or(max(r.ContentLength, 0), limits.Request)
	if err := share.Take(size); err != nil {
		return err
	}
	defer share.Add(-size)
	if c.body, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(c.body), r.Body), limits.Request+1)); err != nil {
		return fault.Field("body", "was cut short")
	} else if len(c.body) > limits.Request {
		return bodyTooLarge()
	}
	return nil
}

func bodyTooLarge() error {
	return fault.New(fault.TooLarge, "body: is over the limit of %d bytes", limits.Request)
}
