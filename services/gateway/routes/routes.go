// Package routes says where each field of an RPC's request sits in an HTTP request.
package routes

import (
	"cmp"
	_ "embed" // For routes.yaml.
	"fmt"
	"net/http"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/reins-dev/reins/internal/restjson/shape"
)

//go:embed routes.yaml
var configuration []byte

// Route is one RPC over HTTP.
type Route struct {
	RPC    protoreflect.MethodDescriptor
	Method string
	// Path names its variables by their JSON keys, as in /turns/{turnId}.
	Path            string
	InPath, InQuery []*shape.Field
	// Body is the form of a JSON body. It is nil when there is none, or when Text is set.
	Body *shape.Message
	// Text is the string field that takes the whole body.
	Text *shape.Field
	// Reply is the form of the reply, or of each event. Unwrapped is the response's field that holds it, if one does.
	Reply     *shape.Message
	Unwrapped *shape.Field
}

type rule struct {
	Selector, Get, Post, Put, Delete, Body string
	ResponseBody                           string `yaml:"response_body"`
}

// Load returns every route.
func Load(files *protoregistry.Files, form func(protoreflect.MessageDescriptor) *shape.Message) ([]Route, error) {
	var service struct{ HTTP struct{ Rules []rule } }
	if err := yaml.Unmarshal(configuration, &service); err != nil {
		return nil, err
	}
	var all []Route
	for _, rule := range service.HTTP.Rules {
		desc, _ := files.FindDescriptorByName(protoreflect.FullName(rule.Selector))
		rpc, ok := desc.(protoreflect.MethodDescriptor)
		if !ok {
			return nil, fmt.Errorf("routes.yaml: there is no RPC %s", rule.Selector)
		}
		all = append(all, rule.route(rpc, form(rpc.Input()), form(rpc.Output())))
	}
	return all, nil
}

// route trusts the rule's field names, which grpc-gateway's generator checks.
func (r rule) route(rpc protoreflect.MethodDescriptor, request, response *shape.Message) Route {
	route := Route{RPC: rpc, Path: cmp.Or(r.Get, r.Post, r.Put, r.Delete), Reply: response}
	switch route.Path {
	case r.Get:
		route.Method = http.MethodGet
	case r.Post:
		route.Method = http.MethodPost
	case r.Put:
		route.Method = http.MethodPut
	default:
		route.Method = http.MethodDelete
	}
	if r.Body == "*" {
		route.Body = request
	}
	for _, field := range request.Fields {
		switch name := string(field.Desc.Name()); {
		case strings.Contains(route.Path, "{"+name+"}"):
			route.Path = strings.Replace(route.Path, "{"+name+"}", "{"+field.Name+"}", 1)
			route.InPath = append(route.InPath, field)
		case name == r.Body && field.Kind == shape.Object:
			route.Body = field.Message
		case name == r.Body:
			route.Text = field
		// Every long poll is asked for in the same way, even one that has a body.
		case r.Body != "*" || name == "wait":
			route.InQuery = append(route.InQuery, field)
		}
	}
	for _, field := range response.Fields {
		if string(field.Desc.Name()) == r.ResponseBody {
			route.Reply, route.Unwrapped = field.Message, field
		}
	}
	return route
}

// FullMethod is the RPC's name on the wire.
func (r Route) FullMethod() string {
	return "/" + string(r.RPC.Parent().FullName()) + "/" + string(r.RPC.Name())
}

// Matches reports whether an escaped path fits a template such as Route.Path.
func Matches(template, path string) bool {
	return slices.EqualFunc(strings.Split(template, "/"), strings.Split(path, "/"), func(want, got string) bool {
		return want == got || strings.HasPrefix(want, "{")
	})
}
