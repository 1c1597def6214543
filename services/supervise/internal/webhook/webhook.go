// Package webhook sends inbox events as Standard Webhooks.
package webhook

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/restjson/shape"
	"github.com/reins-dev/reins/services/supervise/internal/outbox"
)

// maxData is the size that the standard advises. Above it, an agent could stop the route with a body that is refused.
const maxData = 20 << 10

// Sender is one endpoint.
type Sender struct {
	tenant, url string
	keys        []*standard.Webhook
	events      []string
	client      *http.Client
}

// New signs with each of some secrets, which spaces separate. Its errors begin with the setting at fault.
func New(tenant, address, secrets string, events []string) (*Sender, error) {
	s := &Sender{tenant: tenant, url: address, events: events, client: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for secret := range strings.FieldsSeq(secrets) {
		raw, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(raw) < 24 || len(raw) > 64 {
			return nil, errors.New(`secretEnv: must hold 24 to 64 bytes in base64; make it with: echo "whsec_$(openssl rand -base64 32)"`)
		}
		key, err := standard.NewWebhookRaw(raw)
		if err != nil {
			return nil, err
		}
		s.keys = append(s.keys, key)
	}
	known := shape.Names(eventShape().Variants)
	for _, kind := range events {
		if !slices.Contains(known, kind) {
			return nil, fmt.Errorf("events: %q is not one of %s", kind, strings.Join(known, ", "))
		}
	}
	return s, nil
}

func eventShape() *shape.Message {
	return restjson.Shape((*supervisev1.InboxEvent)(nil).ProtoReflect().Descriptor())
}

func kindOf(event outbox.Event) string {
	form := eventShape()
	set := event.ProtoReflect().WhichOneof(form.Oneof)
	return form.Variants[slices.IndexFunc(form.Variants, func(variant *shape.Field) bool { return variant.Desc == set })].Name
}

// Wants implements outbox.Sink.
func (s *Sender) Wants(event outbox.Event) bool {
	return len(s.events) == 0 || slices.Contains(s.events, kindOf(event))
}

// Deliver implements outbox.Sink.
func (s *Sender) Deliver(ctx context.Context, event outbox.Event) error {
	request, err := s.request(ctx, event)
	if err != nil {
		return err
	}
	reply, err := s.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // The URL stays out of the log, since some hold a secret.
	} else if err != nil {
		return err
	}
	defer reply.Body.Close()
	switch {
	case reply.StatusCode/100 == 2:
		return nil
	case reply.StatusCode == http.StatusGone:
		return outbox.ErrGone
	}
	return &outbox.BusyError{Cause: fmt.Errorf("the receiver answered %d", reply.StatusCode), RetryAfter: retryAfter(reply.Header.Get("Retry-After"))}
}

func (s *Sender) request(ctx context.Context, event outbox.Event) (*http.Request, error) {
	data, err := restjson.Marshal(event.InboxEvent)
	if err != nil {
		return nil, err
	}
	at := event.GetAt().AsTime().Format(time.RFC3339Nano)
	body := fmt.Appendf(nil, `{"type":%q,"timestamp":%q,"tenant":%s,"agent":%s,"pendingId":%q,`,
		kindOf(event), at, exactjson.Encode(s.tenant), exactjson.Encode(event.Agent), event.PendingID())
	if len(data) <= maxData {
		body = fmt.Appendf(body, `"data":%s}`, data)
	} else {
		body = append(body, `"dataOmitted":true}`...)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256([]byte(event.PendingID() + " " + event.GetCursor()))
	id, now := fmt.Sprintf("msg_%x", hash[:16]), time.Now()
	signatures := make([]string, len(s.keys))
	for i, key := range s.keys {
		if signatures[i], err = key.Sign(id, now, body); err != nil {
			return nil, err
		}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standard.HeaderWebhookID, id)
	request.Header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standard.HeaderWebhookSignature, strings.Join(signatures, " "))
	return request, nil
}

func retryAfter(header string) time.Duration {
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseInt(header, 10, 32)
	return time.Duration(seconds) * time.Second
}
