package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	collectorv1 "go.opentelemetry.io/proto/slim/otlp/collector/logs/v1"
	commonv1 "go.opentelemetry.io/proto/slim/otlp/common/v1"
	logsv1 "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	resourcev1 "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/proto"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/projector/tenantlog"
)

const protobufType = "application/x-protobuf"

// Collector is an OTLP/HTTP endpoint for logs.
type Collector struct {
	// URL gets the path /v1/logs if it has none.
	URL string
	// Headers is written as OTEL_EXPORTER_OTLP_HEADERS is.
	Headers string
}

// collector posts to one. The otel SDK's exporter does not serve, since it drops what it cannot send.
type collector struct {
	url     string
	headers http.Header
	client  *http.Client
}

func newCollector(config Collector) (*collector, error) {
	endpoint, err := url.Parse(config.URL)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("--audit-otlp must be a URL such as https://collector:4318/v1/logs")
	}
	if endpoint.Path == "" || endpoint.Path == "/" {
		endpoint.Path = "/v1/logs"
	}
	headers := http.Header{"Content-Type": {protobufType}}
	for pair := range strings.FieldsFuncSeq(config.Headers, func(r rune) bool { return r == ',' }) {
		name, escaped, found := strings.Cut(strings.TrimSpace(pair), "=")
		value, err := url.PathUnescape(escaped)
		if !found || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("REINS_AUDIT_OTLP_HEADERS must look like name=value,name=value, with percent-encoded values")
		}
		headers.Set(name, value)
	}
	return &collector{endpoint.String(), headers, &http.Client{
		Timeout: 30 * time.Second, Transport: http.DefaultTransport.(*http.Transport).Clone(),
		// A redirect would carry the headers elsewhere, or turn the POST into a GET that succeeds.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// send returns what the collector says it will never take, if anything.
func (c *collector) send(ctx context.Context, store string, lines []tenantlog.Record) (*collectorv1.ExportLogsPartialSuccess, error) {
	scope := &logsv1.ScopeLogs{Scope: &commonv1.InstrumentationScope{Name: "reins.audit"}}
	for _, line := range lines {
		entry, err := decodeLine(line.Bytes)
		if err != nil {
			return nil, err
		}
		scope.LogRecords = append(scope.LogRecords, logRecord(store, entry, line.Bytes))
	}
	body, err := proto.Marshal(&collectorv1.ExportLogsServiceRequest{ResourceLogs: []*logsv1.ResourceLogs{{
		Resource:  &resourcev1.Resource{Attributes: []*commonv1.KeyValue{{Key: "service.name", Value: text("reins")}}},
		ScopeLogs: []*logsv1.ScopeLogs{scope},
	}}})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = c.headers.Clone()
	response, err := c.client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // The outer error quotes the URL, which may hold a key.
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("the collector answered with status %d", response.StatusCode)
	}
	var reply collectorv1.ExportLogsServiceResponse
	if body, err = io.ReadAll(io.LimitReader(response.Body, 1<<20)); err == nil && response.Header.Get("Content-Type") == protobufType {
		err = proto.Unmarshal(body, &reply)
	}
	return reply.GetPartialSuccess(), err
}

func logRecord(store string, entry *auditv1.Entry, line []byte) *logsv1.LogRecord {
	record := &logsv1.LogRecord{
		TimeUnixNano: uint64(entry.GetAt().AsTime().UnixNano()), ObservedTimeUnixNano: uint64(time.Now().UnixNano()),
		SeverityNumber: logsv1.SeverityNumber_SEVERITY_NUMBER_INFO, EventName: "reins.audit." + kindOf(entry), Body: text(string(line)),
	}
	uid := store + "/" + url.PathEscape(entry.GetTenant()) + "/" + tenantlog.Cursor(entry.GetSeq(), entry.GetLogId())
	for _, attribute := range [][2]string{
		{"log.record.uid", uid}, {"reins.tenant", entry.GetTenant()}, {"reins.kind", kindOf(entry)}, {"reins.source", sourceOf(entry)},
		{"reins.actor", entry.GetActor()}, {"reins.agent", entry.GetAgent()}, {"reins.session", entry.GetSession()}, {"reins.pending_id", entry.GetPendingId()},
	} {
		if attribute[1] != "" {
			record.Attributes = append(record.Attributes, &commonv1.KeyValue{Key: attribute[0], Value: text(attribute[1])})
		}
	}
	return record
}

func text(value string) *commonv1.AnyValue {
	return &commonv1.AnyValue{Value: &commonv1.AnyValue_StringValue{StringValue: value}}
}
