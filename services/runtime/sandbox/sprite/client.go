package sprite

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const (
	// callTimeout allows for a checkpoint of a large disk.
	callTimeout = 5 * time.Minute
	maxReply    = 32 << 20
)

// client calls the Sprites API about one sprite.
type client struct {
	sprites, name, token string
	web                  *http.Client
}

func newClient(spec sandbox.Spec) client {
	return client{
		sprites: strings.TrimSuffix(spec.BaseURL, "/") + "/v1/sprites", name: spec.Name, token: spec.Token,
		web: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
}

func (c client) url(path string, query url.Values) string {
	return strings.TrimSuffix(c.sprites+"/"+url.PathEscape(c.name)+path+"?"+query.Encode(), "?")
}

func (c client) header() http.Header { return http.Header{"Authorization": {"Bearer " + c.token}} }

// call sends bytes as they are and anything else as JSON. It returns up to most bytes of the reply.
func (c client) call(ctx context.Context, method, address string, body any, most int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	header := c.header()
	content, raw := body.([]byte)
	if raw {
		header.Set("Content-Type", "application/octet-stream")
	} else if body != nil {
		header.Set("Content-Type", "application/json")
		content, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := c.web.Do(request)
	if err != nil {
		return nil, unreachable(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, c.refusal(response)
	}
	if content, err = io.ReadAll(io.LimitReader(response.Body, most)); err != nil {
		return nil, unreachable(err)
	}
	return content, nil
}

func (c client) get(ctx context.Context, path string, query url.Values, into any) error {
	reply, err := c.call(ctx, http.MethodGet, c.url(path, query), nil, maxReply)
	if err != nil {
		return err
	}
	return json.Unmarshal(reply, into)
}

// await makes a call whose progress comes as lines of JSON, of which any may be its failure.
func (c client) await(ctx context.Context, path string, body any) error {
	reply, err := c.call(ctx, http.MethodPost, c.url(path, nil), body, maxReply)
	for lines := json.NewDecoder(bytes.NewReader(reply)); err == nil && lines.More(); {
		var line struct{ Type, Data, Error string }
		if err = lines.Decode(&line); line.Type == "error" {
			return fmt.Errorf("the Sprites service failed: %s", c.masked(cmp.Or(line.Error, line.Data)))
		}
	}
	return err
}

// unreachable leaves out the URL, which may hold a command.
func unreachable(err error) error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	return fault.Retry("the Sprites service", err)
}

func (c client) refusal(response *http.Response) error {
	said, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
	err := fmt.Errorf("the Sprites service answered %d: %s", response.StatusCode, c.masked(string(bytes.TrimSpace(said))))
	switch code := response.StatusCode; {
	case code == http.StatusNotFound:
		return fs.ErrNotExist
	case code == http.StatusTooManyRequests, code > http.StatusInternalServerError:
		return unreachable(err)
	}
	return err
}

func (c client) masked(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, c.token, "[token]"), "\uFFFD")
}
