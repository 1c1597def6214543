package cycle

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// JSONClient calls one HTTP server over kept connections.
type JSONClient struct {
	base, token string
	web         *http.Client
}

// NewJSONClient returns a client of a base URL. The bearer token is optional.
func NewJSONClient(base, token string) JSONClient {
	return JSONClient{base, token, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}}
}

// Open returns the body of a successful response. Headers come as names and values in turn.
func (c JSONClient) Open(ctx context.Context, method, path, body string, headers ...string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.web.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s: %s %s", method, path, response.Status, text)
	}
	return response.Body, nil
}

// Call decodes a successful response into reply, unless that is nil.
func (c JSONClient) Call(ctx context.Context, method, path, body string, reply any) error {
	response, err := c.Open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer response.Close()
	text, err := io.ReadAll(response)
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(text, reply)
}
