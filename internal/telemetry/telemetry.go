// Package telemetry exports traces and metrics as the standard OTEL_* variables say. Without them it does nothing.
package telemetry

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	promexporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// flushFor keeps a collector that is down from holding up a shutdown.
const flushFor = 3 * time.Second

// Exporters is what Start has set running.
type Exporters struct {
	stops []func(context.Context) error
}

// Start sets the otel API's global providers. service is the default of OTEL_SERVICE_NAME.
func Start(ctx context.Context, service string, log *slog.Logger) (*Exporters, error) {
	traces, tracesErr := chosen("TRACES", "otlp")
	metrics, metricsErr := chosen("METRICS", "otlp", "prometheus")
	if err := errors.Join(tracesErr, metricsErr); err != nil {
		return nil, err
	}
	e := &Exporters{}
	if len(traces)+len(metrics) == 0 {
		return e, nil
	}
	process, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.instance.id", rand.Text())),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("telemetry failed", "error", err) }))
	otel.SetTextMapPropagator(propagation.TraceContext{})
	if len(traces) > 0 {
		err = e.startTraces(ctx, process)
	}
	if len(metrics) > 0 && err == nil {
		err = e.startMetrics(ctx, process, metrics)
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// On reports whether anything is exported.
func (e *Exporters) On() bool { return len(e.stops) > 0 }

// Close sends what is left.
func (e *Exporters) Close() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), flushFor)
	defer cancel()
	for _, stop := range e.stops {
		err = errors.Join(err, stop(ctx))
	}
	return err
}

// chosen returns a signal's exporters. OTLP is the default only once it has an endpoint.
func chosen(signal string, known ...string) (names []string, err error) {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return nil, nil
	}
	variable := "OTEL_" + signal + "_EXPORTER"
	list := os.Getenv(variable)
	if list == "" && otlpSetting(signal, "ENDPOINT") != "" {
		list = "otlp"
	}
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		switch name = strings.TrimSpace(name); {
		case name == "" || name == "none" || slices.Contains(names, name):
		case slices.Contains(known, name):
			names = append(names, name)
		default:
			return nil, fmt.Errorf("%s: %q is not one of %s and none", variable, name, strings.Join(known, ", "))
		}
	}
	if protocol := otlpSetting(signal, "PROTOCOL"); slices.Contains(names, "otlp") && !slices.Contains([]string{"", "grpc", "http/protobuf"}, protocol) {
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL: %q is neither grpc nor http/protobuf", protocol)
	}
	return names, nil
}

func otlpSetting(signal, name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func (e *Exporters) startTraces(ctx context.Context, process *resource.Resource) (err error) {
	var exporter trace.SpanExporter
	if otlpSetting("TRACES", "PROTOCOL") == "grpc" {
		exporter, err = otlptracegrpc.New(ctx)
	} else {
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return err
	}
	provider := trace.NewTracerProvider(trace.WithResource(process), trace.WithBatcher(exporter))
	otel.SetTracerProvider(provider)
	e.stops = append(e.stops, provider.Shutdown)
	return nil
}

func (e *Exporters) startMetrics(ctx context.Context, process *resource.Resource, names []string) error {
	options := []metric.Option{metric.WithResource(process)}
	for _, name := range names {
		start := pushMetrics
		if name == "prometheus" {
			start = e.serveMetrics
		}
		reader, err := start(ctx)
		if err != nil {
			return err
		}
		options = append(options, metric.WithReader(reader))
	}
	provider := metric.NewMeterProvider(options...)
	otel.SetMeterProvider(provider)
	e.stops = append(e.stops, provider.Shutdown)
	return nil
}

func pushMetrics(ctx context.Context) (_ metric.Reader, err error) {
	var exporter metric.Exporter
	if otlpSetting("METRICS", "PROTOCOL") == "grpc" {
		exporter, err = otlpmetricgrpc.New(ctx)
	} else {
		exporter, err = otlpmetrichttp.New(ctx)
	}
	if err != nil {
		return nil, err
	}
	return metric.NewPeriodicReader(exporter), nil
}

// serveMetrics has a port of its own because metrics need no token and span tenants.
func (e *Exporters) serveMetrics(ctx context.Context) (metric.Reader, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := promexporter.New(promexporter.WithRegisterer(registry))
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(
		cmp.Or(os.Getenv("OTEL_EXPORTER_PROMETHEUS_HOST"), "localhost"), cmp.Or(os.Getenv("OTEL_EXPORTER_PROMETHEUS_PORT"), "9464")))
	if err != nil {
		return nil, fmt.Errorf("OTEL_EXPORTER_PROMETHEUS_HOST and _PORT: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // It returns when the server is closed.
	e.stops = append(e.stops, func(context.Context) error { return server.Close() })
	return reader, nil
}
