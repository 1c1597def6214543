package gateway

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/restjson/shape"
	"github.com/reins-dev/reins/services/gateway/routes"
)

const (
	// patience is how long a client may take to send its body, or to take a piece of a stream.
	patience = time.Minute
	// briefly bounds each step spent on a request that is already refused.
	briefly = 3 * time.Second
)

type endpoint struct {
	routes.Route
	request, response protoreflect.MessageType
	pathKeys          []string
}

func newEndpoint(route routes.Route) (*endpoint, error) {
	request, requestErr := protoregistry.GlobalTypes.FindMessageByName(route.RPC.Input().FullName())
	response, responseErr := protoregistry.GlobalTypes.FindMessageByName(route.RPC.Output().FullName())
	return &endpoint{route, request, response, shape.Names(route.InPath)}, errors.Join(requestErr, responseErr)
}

func (e *endpoint) key() string {
	path := e.Path
	for _, field := range e.InPath {
		path = strings.Replace(path, "{"+field.Name+"}", "{"+string(field.Desc.Name())+"=*}", 1)
	}
	return e.Method + path
}

// call is an HTTP request that has been read and checked, all but the JSON in its body.
type call struct {
	*endpoint
	metadata metadata.MD
	// fromURL is the RPC's request, with only the fields that the path and the query give.
	fromURL proto.Message
	body    []byte
	// sent is set once a service has seen the call, and so has checked its token.
	sent bool
}

type callKey struct{}

// prepare runs between grpc-gateway's router and its generated handlers. Those would ignore a misspelt parameter
// and pass on metadata of the client's choice, so they are shown no query and no headers.
func (g *gateway) prepare(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, path map[string]string) {
		pattern, _ := runtime.HTTPPattern(r.Context())
		c := &call{endpoint: g.endpoints[r.Method+pattern.String()], metadata: credentials(r)}
		err := c.read(r, path)
		if err == nil {
			err = g.readBody(w, r, c)
		}
		if err != nil {
			g.refuse(w, r, c.metadata, err)
			return
		}
		if c.RPC.IsStreamingServer() {
			g.stream(w, r, c)
			return
		}
		bare := &http.Request{Method: r.Method, URL: &url.URL{Path: r.URL.Path}, Body: &body{Reader: bytes.NewReader(nil), call: c}}
		next(w, bare.WithContext(context.WithValue(r.Context(), callKey{}, c)), path)
	}
}

func (c *call) read(r *http.Request, path map[string]string) error {
	c.fromURL = c.request.New().Interface()
	for _, field := range c.InPath {
		if err := restjson.SetParameter(c.fromURL, field, path[string(field.Desc.Name())]); err != nil {
			return err
		}
	}
	if err := c.readQuery(r.URL.RawQuery); err != nil {
		return err
	}
	return c.readHeaders(r.Header)
}

func (c *call) readQuery(text string) error {
	query, err := url.ParseQuery(text)
	if err != nil {
		return fault.Field("query", "%v", err)
	}
	for name, values := range query {
		i := slices.IndexFunc(c.InQuery, func(field *shape.Field) bool { return field.Name == name })
		switch {
		case i < 0 && len(c.InQuery) == 0:
			return fault.Field(quotable(name), "is not a known query parameter; this route has none")
		case i < 0:
			return fault.Field(quotable(name), "is not a known query parameter; this route has %s", strings.Join(shape.Names(c.InQuery), ", "))
		case len(values) > 1 && !c.InQuery[i].Desc.IsList():
			return fault.Field(name, "appears twice")
		}
		for _, value := range values {
			if value == "" {
				continue
			}
			if err := restjson.SetParameter(c.fromURL, c.InQuery[i], value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *call) readHeaders(header http.Header) error {
	if keys := header.Values("Idempotency-Key"); len(keys) > 0 {
		if len(keys) > 1 || len(keys[0]) > limits.Name || !printable(keys[0]) {
			return fault.Field("Idempotency-Key", "must be one value of at most %d printable ASCII characters", limits.Name)
		}
		c.metadata["idempotency-key"] = keys
	}
	// A client that reconnects repeats its first URL, so the header outranks the cursor there.
	if last := header.Get("Last-Event-ID"); last != "" && c.RPC.IsStreamingServer() {
		return restjson.SetParameter(c.fromURL, restjson.Shape(c.RPC.Input()).Field("cursor"), last)
	}
	return nil
}
