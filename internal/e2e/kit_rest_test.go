package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/restjson/schematest"
)

// document is JSON as it was sent, so that numbers and key order are kept.
type document struct {
	Body []byte
	t    *testing.T
}

// JSON returns the text at a path of keys and indexes such as "items.0.id", or "" if nothing is there.
func (d document) JSON(path string) string {
	value := json.RawMessage(d.Body)
	for key := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		if index, err := strconv.Atoi(key); err == nil && json.Unmarshal(value, &array) == nil && index < len(array) {
			value = array[index]
		} else {
			_ = json.Unmarshal(value, &object) // What is not an object has no keys.
			value = object[key]
		}
	}
	return string(value)
}

// String returns the string at a path, and ends the test if there is none.
func (d document) String(path string) (text string) {
	d.t.Helper()
	require.NoError(d.t, json.Unmarshal([]byte(d.JSON(path)), &text), "no string at %s in %.2000s", path, d.Body)
	return text
}

// Items returns the elements of the array at a path.
func (d document) Items(path string) (items []document) {
	d.t.Helper()
	var array []json.RawMessage
	require.NoError(d.t, json.Unmarshal([]byte(d.JSON(path)), &array), "no array at %s in %.2000s", path, d.Body)
	for _, item := range array {
		items = append(items, document{item, d.t})
	}
	return items
}

// reply is the answer to a REST call. Status is 0, and Err set, if none came.
type reply struct {
	document
	Status int
	Header http.Header
	Err    error
}

// OK ends the test unless the call succeeded.
func (r reply) OK() reply {
	r.t.Helper()
	require.NoError(r.t, r.Err)
	require.Equal(r.t, http.StatusOK, r.Status, "%.2000s", r.Body)
	return r
}

// Fails ends the test unless the call failed with the code and its status, and returns the message.
func (r reply) Fails(code fault.Code) string {
	r.t.Helper()
	require.NoError(r.t, r.Err)
	require.Equal(r.t, code.HTTPStatus(), r.Status, "%.2000s", r.Body)
	require.EqualValues(r.t, code, r.String("error"))
	return r.String("message")
}

func (c *caller) Get(path string, headers ...string) reply {
	c.of.t.Helper()
	return c.Do(http.MethodGet, path, "", headers...)
}

func (c *caller) Post(path, body string, headers ...string) reply {
	c.of.t.Helper()
	return c.Do(http.MethodPost, path, body, headers...)
}

// Do makes a REST call. The path is sent as it is written; headers look like "Idempotency-Key: k".
func (c *caller) Do(method, path, body string, headers ...string) reply {
	c.of.t.Helper()
	response, err := c.send(method, path, body, headers)
	if err != nil {
		return reply{t: c.of.t, Err: err}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{t: c.of.t, Err: err}
	}
	if strings.HasPrefix(path, "/v1/") || response.StatusCode != http.StatusOK {
		schematest.CheckReply(c.of.t, response, text)
	}
	return reply{document{text, c.of.t}, response.StatusCode, response.Header, nil}
}

func (c *caller) send(method, path, body string, headers []string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(c.Context(), method, "http://"+c.httpAddr+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return c.of.web.Do(request)
}

// feed is an open REST stream.
type feed struct {
	*http.Response
	// LastID is the latest id of a stream of server-sent events.
	LastID string
	lines  *bufio.Reader
	t      *testing.T
}

// Feed opens a stream, and returns once its starting point is fixed. "Accept: text/event-stream" asks for SSE.
func (c *caller) Feed(path string, headers ...string) *feed {
	t := c.of.t
	t.Helper()
	response, err := c.send(http.MethodGet, path, "", headers)
	require.NoError(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		t.Fatalf("%s: %s %s", path, response.Status, text)
	}
	return &feed{Response: response, lines: bufio.NewReader(response.Body), t: t}
}

// Next waits for the next event, and ends the test if the stream ends first.
func (f *feed) Next() document {
	f.t.Helper()
	event, err := f.read()
	require.NoError(f.t, err)
	return event
}

// End reads to the end of the stream, and returns the code of the error that it ended with, or "" if it broke off.
func (f *feed) End() fault.Code {
	f.t.Helper()
	for {
		_, err := f.read()
		require.NoError(f.t, f.Request.Context().Err(), "the stream did not end")
		if told, ok := errors.AsType[*fault.Error](err); ok {
			return told.Code
		} else if err != nil {
			return ""
		}
	}
}

func (f *feed) read() (document, error) {
	f.t.Helper()
	for {
		line, err := f.lines.ReadString('\n')
		if err != nil {
			return document{}, err
		}
		if id, found := strings.CutPrefix(line, "id: "); found {
			f.LastID = strings.TrimSpace(id)
		}
		line = strings.TrimPrefix(line, "data: ")
		if !strings.HasPrefix(line, "{") {
			continue
		}
		event := document{[]byte(line), f.t}
		if event.JSON("error") != "" && event.JSON("cursor") == "" && event.JSON("seq") == "" {
			schematest.Check(f.t, "SuperviseError", event.Body)
			return event, fault.New(fault.Code(event.String("error")), "%s", line)
		}
		schematest.CheckReply(f.t, f.Response, event.Body)
		return event, nil
	}
}
