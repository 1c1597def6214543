// Package schematest checks real bodies against the JSON Schemas and the OpenAPI document.
// Its checks mark a test as failed without stopping it, so any goroutine may call them.
package schematest

import (
	"bytes"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/reins-dev/reins/gen/openapi"
	"github.com/reins-dev/reins/internal/testenv"
)

// document compiles the parts of a JSON document as they are asked for.
type document struct {
	name     string
	root     any
	err      error
	mutex    sync.Mutex
	compiler *jsonschema.Compiler
}

const location = "reins:///document"

func load(name, text string) *document {
	d := &document{name: name, compiler: jsonschema.NewCompiler()}
	d.compiler.DefaultDraft(jsonschema.Draft2020)
	d.compiler.AssertFormat()
	if d.root, d.err = jsonschema.UnmarshalJSON(strings.NewReader(text)); d.err == nil {
		d.err = d.compiler.AddResource(location, d.root)
	}
	return d
}

var (
	ours      = sync.OnceValue(func() *document { return load("our schema", openapi.Schema) })
	api       = sync.OnceValue(func() *document { return load("the OpenAPI document", openapi.Document) })
	published = sync.OnceValues(func() (*document, error) {
		text, err := os.ReadFile(filepath.Join(testenv.Root(), "..", "shared", "contracts", "supervise.schema.json"))
		return load("the published schema", string(text)), err
	})
)

// at returns the object under a series of keys, or nil.
func (d *document) at(keys ...string) map[string]any {
	found, _ := d.root.(map[string]any)
	for _, key := range keys {
		found, _ = found[key].(map[string]any)
	}
	return found
}

func (d *document) check(tb testing.TB, body []byte, keys ...string) {
	tb.Helper()
	if err := d.validate(body, keys); err != nil {
		tb.Errorf("body does not match %s of %s: %v\n%.2000s", strings.Join(keys, " "), d.name, err, body)
	}
}

func (d *document) validate(body []byte, keys []string) error {
	var pointer strings.Builder
	pointer.WriteString(location + "#")
	for _, key := range keys {
		pointer.WriteString("/" + url.PathEscape(strings.ReplaceAll(key, "/", "~1")))
	}
	d.mutex.Lock()
	schema, err := d.compiler.Compile(pointer.String())
	d.mutex.Unlock()
	value, syntax := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err := errors.Join(d.err, err, syntax); err != nil {
		return err
	}
	return schema.Validate(value)
}

// Check validates a body against a type of the supervision contract, such as "PendingAction", both in our schema and
// in the published one. Any other name, such as "Turn", is looked up in the OpenAPI document.
func Check(tb testing.TB, name string, body []byte) {
	tb.Helper()
	if ours().at("$defs", name) == nil {
		api().check(tb, body, "components", "schemas", name)
		return
	}
	ours().check(tb, body, "$defs", name)
	switch theirs, err := published(); {
	case errors.Is(err, fs.ErrNotExist) && os.Getenv("CI") != "true":
	case err != nil || theirs.err != nil:
		tb.Errorf("read the published schema, in a folder named shared beside the checkout: %v", errors.Join(err, theirs.err))
	case theirs.at("$defs", name) != nil:
		theirs.check(tb, body, "$defs", name)
	}
}

// Operation returns the id of the documented operation that a request calls, or "".
func Operation(request *http.Request) string {
	id, _ := api().at(operation(request)...)["operationId"].(string)
	return id
}

// Operations lists the ids of all documented operations.
func Operations() []string {
	var ids []string
	for path := range api().at("paths") {
		for method := range api().at("paths", path) {
			ids = append(ids, api().at("paths", path, method)["operationId"].(string))
		}
	}
	return ids
}

// operation returns the keys of the operation whose template the request fills in.
func operation(request *http.Request) []string {
	segments := strings.Split(request.URL.EscapedPath(), "/")
	for template := range api().at("paths") {
		filled := strings.Split(template, "/")
		for i := range min(len(filled), len(segments)) {
			if strings.HasPrefix(filled[i], "{") {
				filled[i] = segments[i]
			}
		}
		if strings.Join(filled, "/") == request.URL.EscapedPath() {
			return []string{"paths", template, strings.ToLower(request.Method)}
		}
	}
	return []string{"paths", request.URL.EscapedPath()}
}

// CheckRequest validates a JSON body against what the OpenAPI document says that its route takes.
func CheckRequest(tb testing.TB, request *http.Request, body []byte) {
	tb.Helper()
	api().check(tb, body, append(operation(request), "requestBody", "content", "application/json", "schema")...)
}

// CheckReply validates a reply, or one event of a stream, against what the OpenAPI document says that its route
// returns. A body of the supervision contract also goes through Check.
func CheckReply(tb testing.TB, reply *http.Response, body []byte) {
	tb.Helper()
	if reply.StatusCode != http.StatusOK {
		Check(tb, "SuperviseError", body)
		api().check(tb, body, "components", "responses", "Error", "content", reply.Header.Get("Content-Type"), "schema")
		return
	}
	keys := append(operation(reply.Request), "responses", "200", "content", reply.Header.Get("Content-Type"), "schema")
	api().check(tb, body, keys...)
	ref, _ := api().at(keys...)["$ref"].(string)
	if name := strings.TrimPrefix(ref, "#/components/schemas/"); ours().at("$defs", name) != nil {
		Check(tb, name, body)
	}
}
