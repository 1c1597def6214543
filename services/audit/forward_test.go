package audit

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorv1 "go.opentelemetry.io/proto/slim/otlp/collector/logs/v1"
	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/internal/projector/journaltest"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

func TestTheCollectorGetsEveryEntryOnceThroughOutagesAndRestarts(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		var down atomic.Bool
		bodies := make(chan string, 10)
		collector := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
			if down.Load() {
				http.Redirect(reply, request, "/login", http.StatusFound)
				return
			}
			assert.Equal(t, []string{"POST", "/v1/logs", "application/x-protobuf", "Bearer a,b"},
				[]string{request.Method, request.URL.Path, request.Header.Get("Content-Type"), request.Header.Get("Authorization")})
			body, _ := io.ReadAll(request.Body)
			var logs collectorv1.ExportLogsServiceRequest
			assert.NoError(t, proto.Unmarshal(body, &logs))
			for _, record := range logs.GetResourceLogs()[0].GetScopeLogs()[0].GetLogRecords() {
				assert.Equal(t, "reins.audit.request.created", record.GetEventName())
				bodies <- record.GetBody().GetStringValue() + "\n"
			}
		}))
		defer collector.Close()
		config := Collector{URL: collector.URL, Headers: "Authorization=Bearer%20a%2Cb, x=y"}

		w := newWorld(t)
		ctx := w.as("acme")
		s, stop := w.start(at)
		f, err := newForwarder(s, config)
		require.NoError(t, err)
		w.ask("one")
		require.NoError(t, s.projector.Sync(ctx))
		down.Store(true)
		_, err = f.round(ctx)
		require.ErrorContains(t, err, "302")
		down.Store(false)
		_, err = f.round(ctx)
		require.NoError(t, err)
		w.ask("two")
		want := exportOf(ctx, t, s).String()
		stop()

		again, err := Open(context.Background(), Config{Store: at, Bus: w.bus, Runtime: w, Dir: w.dir, Collector: config})
		require.NoError(t, err)
		defer again.Close()
		defer journaltest.Run(t, again.Run)()
		assert.Equal(t, want, strings.Join([]string{<-bodies, <-bodies}, ""))
	})
}
