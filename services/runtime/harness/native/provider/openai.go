package provider

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/reins-dev/reins/services/runtime/plan"
)

// openAI is what OpenAI's two APIs share.
type openAI struct {
	plan.Model
	options []option.RequestOption
}

func newOpenAI(settings plan.Model, key string, client *http.Client) openAI {
	options := []option.RequestOption{
		option.WithBaseURL(settings.BaseURL), option.WithHTTPClient(client), option.WithMaxRetries(retries),
	}
	if key != "" {
		options = append(options, option.WithAPIKey(key))
	}
	return openAI{settings, options}
}

func (o openAI) postTo(ctx context.Context, path string, body []byte) (response *http.Response, err error) {
	// NewClient would add options from the environment.
	client := openai.Client{Options: o.options}
	err = client.Post(ctx, path, body, &response)
	return refused(response, err)
}

func (o openAI) effort() string {
	if o.Thinking == "off" {
		return "none"
	}
	return o.Thinking
}

// whyEnded explains a stream that stopped before its reply did.
func whyEnded(err error) error {
	if failure, ok := errors.AsType[*ssestream.StreamError](err); ok {
		return refusalIn(0, failure.Event.Data)
	}
	return cmp.Or(err, errUnfinished)
}

// inputDetails is the part of a usage that says how the cache was used.
type inputDetails struct {
	Cached  int64 `json:"cached_tokens"`
	Written int64 `json:"cache_write_tokens"`
}
