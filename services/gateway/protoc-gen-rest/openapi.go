package main

import (
	"net/http"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/restjson/shape"
	"github.com/reins-dev/reins/services/gateway/routes"
)

func openAPI(s *schemas, all []routes.Route, failure *shape.Message) object {
	paths := openPaths()
	for _, route := range all {
		if paths[route.Path] == nil {
			paths[route.Path] = object{}
		}
		paths[route.Path][strings.ToLower(route.Method)] = operation(s, route)
	}
	return object{
		"openapi": "3.1.0",
		"info": object{
			"title":       "Reins",
			"version":     contractVersion,
			"description": "Run agents, supervise what they do, and read the audit log. Ignore unknown fields and kinds in replies.",
			"license":     object{"name": "Apache 2.0", "identifier": "Apache-2.0"},
		},
		"security": []object{{"token": []string{}}},
		"paths":    paths,
		"components": object{
			"schemas":         s.definitions,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
			"responses":       object{"Error": object{"description": "The call failed.", "content": jsonContent(s.ref(failure))}},
		},
	}
}

func jsonContent(schema object) object { return object{"application/json": object{"schema": schema}} }

func responses(success object) object {
	return object{"200": success, "default": object{"$ref": "#/components/responses/Error"}}
}

func operation(s *schemas, route routes.Route) object {
	op := object{
		"operationId": route.RPC.Name(),
		"tags":        []string{strings.TrimSuffix(string(route.RPC.Parent().Name()), "Service")},
		"description": description(route.RPC),
		"parameters":  parameters(s, route),
		"responses":   responses(reply(s, route)),
	}
	switch {
	case route.Text != nil:
		op["requestBody"] = object{"required": true, "description": description(route.Text.Desc), "content": object{
			"application/json": object{"schema": object{"type": "object"}},
			"application/yaml": object{"schema": object{"type": "object"}},
		}}
	case route.Body != nil:
		needed := route.Body.Oneof != nil || slices.ContainsFunc(route.Body.Fields, func(field *shape.Field) bool {
			return field.Required && !slices.Contains(route.InPath, field)
		})
		op["requestBody"] = object{"required": needed, "content": jsonContent(s.ref(route.Body, route.InPath...))}
	}
	return op
}

func parameters(s *schemas, route routes.Route) []object {
	var all []object
	for _, field := range slices.Concat(route.InPath, route.InQuery) {
		parameter := object{"name": field.Name, "in": "query", "required": field.Required, "description": description(field.Desc), "schema": s.field(field)}
		if slices.Contains(route.InPath, field) {
			parameter["in"], parameter["required"] = "path", true
		}
		if field.Desc.IsList() {
			parameter["explode"] = false
		}
		all = append(all, parameter)
	}
	header := func(name, text string) object {
		return object{"name": name, "in": "header", "description": text, "schema": object{"type": "string"}}
	}
	if route.Method == http.MethodPost {
		all = append(all, header("Idempotency-Key", "Makes the call safe to repeat. The same key with another request is invalid."))
	}
	if route.RPC.IsStreamingServer() {
		all = append(all, header("Last-Event-ID", "Resumes after this cursor, in place of the cursor parameter."))
	}
	return all
}

func reply(s *schemas, route routes.Route) object {
	schema := s.ref(route.Reply)
	if !route.RPC.IsStreamingServer() {
		return object{"description": description(route.Reply.Desc), "content": jsonContent(schema)}
	}
	return object{
		"description": "A stream. The schema is that of each line, or of each server-sent event's data. " +
			"A stream that fails ends with a SuperviseError.",
		"headers": object{"Reins-Cursor": object{"description": "Where the stream starts.", "schema": object{"type": "string"}}},
		"content": object{"application/x-ndjson": object{"schema": schema}, "text/event-stream": object{"schema": schema}},
	}
}

// openPaths are the gateway's own, which need no token and have no RPC.
func openPaths() map[string]object {
	text := object{"type": "string"}
	get := func(id, about string, properties object) object {
		return object{"get": object{
			"operationId": id, "tags": []string{"Server"}, "description": about, "security": []object{},
			"responses": responses(object{"description": "Success.", "content": jsonContent(object{"type": "object", "properties": properties})}),
		}}
	}
	return map[string]object{
		"/healthz":               get("GetHealth", "Succeeds while the process runs.", object{"status": text}),
		"/readyz":                get("GetReadiness", "Succeeds while the process can serve calls.", object{"status": text}),
		"/openapi.json":          get("GetOpenAPI", "Returns this document.", object{}),
		"/schema/supervise.json": get("GetSchema", "Returns the JSON Schema of the supervision contract.", object{}),
		"/.well-known/reins": get("GetCapabilities", "Says which contract the server keeps, and what it adds.", object{
			"contractVersion": object{"type": "integer"}, "schemaId": text, "capabilities": object{"type": "array", "items": text},
		}),
	}
}
