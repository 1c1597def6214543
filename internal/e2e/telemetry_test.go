package e2e

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracesvc "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

// collector receives OTLP: traces over gRPC and metrics over HTTP.
type collector struct {
	tracesvc.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []span
	// raw is every byte received.
	raw []byte
}

type span struct {
	*tracepb.Span
	service string
}

func (c *collector) Export(_ context.Context, request *tracesvc.ExportTraceServiceRequest) (*tracesvc.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, process := range request.GetResourceSpans() {
		var service string
		for _, attribute := range process.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = attribute.GetValue().GetStringValue()
			}
		}
		for _, scope := range process.GetScopeSpans() {
			for _, received := range scope.GetSpans() {
				c.spans = append(c.spans, span{received, service})
			}
		}
	}
	var err error
	c.raw, err = proto.MarshalOptions{}.MarshalAppend(c.raw, request)
	return &tracesvc.ExportTraceServiceResponse{}, err
}

func (c *collector) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw = append(c.raw, body...)
}

// collect returns a collector and the variables that lead to it.
func collect(t *testing.T) (*collector, []string) {
	c := &collector{}
	metrics := httptest.NewServer(c)
	t.Cleanup(metrics.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	traces := grpc.NewServer()
	tracesvc.RegisterTraceServiceServer(traces, c)
	go func() { _ = traces.Serve(listener) }()
	t.Cleanup(traces.Stop)
	return c, []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + metrics.URL,
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://" + listener.Addr().String(), "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=grpc",
	}
}

// find returns a span of a trace whose name starts with a prefix, and the services on the way from the root to it.
func (c *collector) find(t *testing.T, trace, service, prefix string) (found span, way []string) {
	t.Helper()
	var names []string
	byID := map[string]span{}
	for _, s := range c.spans {
		if hex.EncodeToString(s.GetTraceId()) == trace {
			byID[string(s.GetSpanId())], names = s, append(names, s.service+": "+s.GetName())
			if s.service == service && strings.HasPrefix(s.GetName(), prefix) {
				found = s
			}
		}
	}
	require.NotNil(t, found.Span, "no %s: %s among %q", service, prefix, names)
	for s := found; s.Span != nil; s = byID[string(s.GetParentSpanId())] {
		way = slices.Insert(way, 0, s.service)
	}
	return found, slices.Compact(way)
}

func TestOneTraceCrossesEveryProcess(t *testing.T) {
	t.Parallel()
	const (
		submitted = "5eb00000000000000000000000000001"
		decided   = "dec00000000000000000000000000002"
		content   = "confidential"
	)
	within := func(trace string) string { return "Traceparent: 00-" + trace + "-00f067aa0ba902b7-01" }
	received, env := collect(t)
	r := startWith(t, onSharedPostgres(t, deployment.Options{Replicas: 1, Env: env}))
	r.Scripted("fixer", "echo "+content+"; exit 1")
	turn := turn{Agent: "fixer", Session: "s", by: r.caller}
	turn.ID = r.Post("/v1/agents/fixer/sessions/s/turns", `{"text": "`+content+`"}`, within(submitted)).OK().String("turnId")
	id := turn.Parked()
	r.Do(http.MethodPut, "/v1/agents/bad", `{"name": "bad", "harness": {"kind": "`+content+`"}}`).Fails(fault.Invalid)
	r.Post("/v1/pending/"+id+"/decision", `{"kind": "approve"}`, within(decided)).OK()
	turn.Ended()
	r.Get("/v1/pending?status=all").OK()
	r.Get("/v1/audit/entries").OK()
	require.NoError(t, r.Stop())

	received.mu.Lock()
	defer received.mu.Unlock()
	const gateway, runtime, supervise, audit = "reins-gateway", "reins-runtime", "reins-supervise", "reins-audit"
	for _, want := range []struct {
		trace, name string
		way         []string
	}{
		{submitted, "POST", []string{gateway}},
		{submitted, "invoke_agent", []string{gateway, runtime}},
		{submitted, "chat", []string{gateway, runtime}},
		{submitted, "process journal", []string{gateway, runtime, supervise}},
		{submitted, "process journal", []string{gateway, runtime, audit}},
		{decided, "execute_tool shell", []string{gateway, supervise, runtime}},
		{decided, "process journal", []string{gateway, supervise, runtime, audit}},
	} {
		_, way := received.find(t, want.trace, want.way[len(want.way)-1], want.name)
		assert.Equal(t, want.way, way, want.name)
	}
	options, err := redis.ParseURL(r.Redis.URL())
	require.NoError(t, err)
	streams := redis.NewClient(options)
	defer streams.Close()
	carried, err := streams.XRange(t.Context(), "reins:journal", "-", "+").Result()
	require.NoError(t, err)
	assert.NotEmpty(t, carried, "the entries did not go through Redis")
	assert.False(t, strings.Contains(fmt.Sprint(carried), submitted), "Redis can read the entries")
	resumed, _ := received.find(t, decided, runtime, "invoke_agent")
	require.Len(t, resumed.GetLinks(), 1)
	assert.Equal(t, submitted, hex.EncodeToString(resumed.GetLinks()[0].GetTraceId()), "a link crosses the park")

	assert.False(t, strings.Contains(string(received.raw), content), "telemetry holds content")
	assert.False(t, strings.Contains(string(received.raw), r.AdminToken), "telemetry holds the token")
	for _, metric := range []string{"reins.journal.commit.duration", "reins.decision.duration", "rpc.server.call.duration", "http.server.request.duration"} {
		assert.True(t, strings.Contains(string(received.raw), metric), metric)
	}
}

func TestAlertRulesUseMetricsThatAreServed(t *testing.T) {
	t.Parallel()
	r := prepare(t, onSharedPostgres(t, deployment.Options{Shared: true}))
	addr, err := r.Yard.Addr()
	require.NoError(t, err)
	host, port, _ := net.SplitHostPort(addr)
	r.Nodes[0].Env = append(r.Nodes[0].Env, "OTEL_METRICS_EXPORTER=prometheus", "OTEL_EXPORTER_PROMETHEUS_HOST="+host, "OTEL_EXPORTER_PROMETHEUS_PORT="+port)
	r.Restart()
	r.Approve(r.Ask("First?"))
	r.Ask("Second?")
	r.Get("/v1/pending").OK()
	r.Get("/v1/pending/none").Fails(fault.NotFound)

	text, err := os.ReadFile(filepath.Join(testenv.Root(), "deploy", "alerts.yaml"))
	require.NoError(t, err)
	var file struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	require.NoError(t, yaml.Unmarshal(text, &file))
	require.NotEmpty(t, file.Groups[0].Rules)
	metrics, labels := regexp.MustCompile(`\b(?:reins|rpc_server)_\w+`), regexp.MustCompile(`by \((?:le, )?(\w+)\)|(\w+)=~?"`)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		response, err := r.web.Get("http://" + addr + "/metrics")
		require.NoError(t, err)
		defer response.Body.Close()
		served, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		assert.Regexp(t, `(?m)^reins_pending_count\{.*tenant="default"\} 1$`, string(served))
		assert.Contains(t, string(served), `rpc_status_code="NOT_FOUND"`)
		for _, rule := range file.Groups[0].Rules {
			for _, metric := range metrics.FindAllString(rule.Expr, -1) {
				series := regexp.MustCompile(`(?m)^` + metric + `\{.*`).FindString(string(served))
				assert.NotEmpty(t, series, metric)
				for _, found := range labels.FindAllStringSubmatch(rule.Expr, -1) {
					if label := found[1] + found[2]; label != "job" && label != "instance" { // Prometheus adds these.
						assert.Contains(t, series, label+`="`)
					}
				}
			}
		}
	}, patience, 50*time.Millisecond)
}
