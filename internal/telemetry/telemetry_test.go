package telemetry

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"
)

func setOnly(t *testing.T, settings string) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

func TestTheVariablesChooseExporters(t *testing.T) {
	for settings, want := range map[string][]string{
		"":                                 nil,
		"SERVICE_NAME=x":                   nil,
		"EXPORTER_OTLP_ENDPOINT=x":         {"otlp"},
		"EXPORTER_OTLP_METRICS_ENDPOINT=x": {"otlp"},
		"EXPORTER_OTLP_TRACES_ENDPOINT=x":  nil,
		"METRICS_EXPORTER=otlp,Prometheus": {"otlp", "prometheus"},
		"METRICS_EXPORTER=none EXPORTER_OTLP_ENDPOINT=x": nil,
		"SDK_DISABLED=true EXPORTER_OTLP_ENDPOINT=x":     nil,
	} {
		setOnly(t, settings)
		got, err := chosen("METRICS", "otlp", "prometheus")
		require.NoError(t, err, settings)
		require.Equal(t, want, got, settings)
	}
}

func TestStartIsOffByDefaultAndRefusesWhatItCannotDo(t *testing.T) {
	setOnly(t, "")
	exporters, err := Start(t.Context(), "reins", slog.Default())
	require.NoError(t, err)
	require.False(t, exporters.On())
	for settings, want := range map[string]string{
		"TRACES_EXPORTER=zipkin":                                  "OTEL_TRACES_EXPORTER",
		"TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=http/json":   "OTEL_EXPORTER_OTLP_PROTOCOL",
		"METRICS_EXPORTER=prometheus EXPORTER_PROMETHEUS_PORT=-1": "OTEL_EXPORTER_PROMETHEUS_HOST and _PORT",
	} {
		setOnly(t, settings)
		_, err := Start(t.Context(), "reins", slog.Default())
		require.ErrorContains(t, err, want)
	}
}

func TestLogLinesCarryTheirTrace(t *testing.T) {
	var lines strings.Builder
	log := slog.New(WithTraceIDs(slog.NewTextHandler(&lines, nil))).With("role", "runtime")
	log.InfoContext(t.Context(), "outside")
	require.NotContains(t, lines.String(), "trace_id")
	span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{15: 1}, SpanID: trace.SpanID{7: 2}})
	log.InfoContext(trace.ContextWithSpanContext(t.Context(), span), "inside")
	require.Contains(t, lines.String(), "role=runtime trace_id=00000000000000000000000000000001 span_id=0000000000000002")
}
