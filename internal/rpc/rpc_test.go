package rpc

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/resolver"
	"google.golang.org/protobuf/types/known/durationpb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

const secret = "supervise's secret"

// journal does what the id of a request says.
type journal struct {
	runtimev1.UnimplementedJournalServiceServer
	name     string
	waiting  chan struct{}
	resolves atomic.Int64
}

func (j *journal) GetHead(ctx context.Context, _ *runtimev1.GetHeadRequest) (*runtimev1.GetHeadResponse, error) {
	return &runtimev1.GetHeadResponse{JournalId: j.name + auth.IdempotencyKey(ctx)}, grpc.SetHeader(ctx, metadata.Pairs("from", j.name))
}

func (j *journal) ReadPending(ctx context.Context, request *runtimev1.ReadPendingRequest) (*runtimev1.ReadPendingResponse, error) {
	switch request.GetId() {
	case "panic":
		panic("private panic")
	case "fail":
		return nil, fault.Retry("the database", errors.New("private cause"))
	case j.name:
		j.waiting <- struct{}{}
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return &runtimev1.ReadPendingResponse{}, nil
}

func (j *journal) Resolve(context.Context, *runtimev1.ResolveRequest) (*runtimev1.ResolveResponse, error) {
	j.resolves.Add(1)
	return nil, fault.Retry("the database", nil)
}

type lockedLog struct {
	sync.Mutex
	text strings.Builder
}

func (l *lockedLog) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(line)
}

type replica struct {
	*journal
	health *Health
	server *grpc.Server
	local  *Local
	addr   string
	drain  func()
	log    lockedLog
}

func startReplica(t *testing.T, name string) *replica {
	r := &replica{journal: &journal{name: name, waiting: make(chan struct{}, 1)}, health: NewHealth()}
	chain := &Chain{Guard: auth.NewGuard(nil, map[string]string{auth.SuperviseService: secret}), Log: slog.New(slog.NewTextHandler(&r.log, nil))}
	chain.Draining, r.drain = context.WithCancel(t.Context())
	r.server = chain.NewServer()
	var err error
	r.local, err = NewLocal(chain, nil)
	require.NoError(t, err)
	for _, registrar := range []grpc.ServiceRegistrar{r.server, r.local} {
		runtimev1.RegisterJournalServiceServer(registrar, r.journal)
		healthpb.RegisterHealthServer(registrar, r.health)
	}
	r.health.Set(nil)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r.addr = listener.Addr().String()
	go func() { _ = r.server.Serve(listener) }()
	go func() { _ = r.local.Serve() }()
	t.Cleanup(func() {
		r.server.Stop()
		require.NoError(t, r.local.Close())
	})
	return r
}

func dial(t *testing.T, addrs string) *Replicas {
	conn, err := Dial("runtime", addrs, insecure.NewCredentials())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	require.Eventually(t, func() bool { return conn.Ready(t.Context()) == nil }, time.Minute, time.Millisecond)
	return conn
}

func TestLocalAndRemoteCallsBehaveAlike(t *testing.T) {
	for name, connect := range map[string]func(*testing.T, *replica) grpc.ClientConnInterface{
		"local":  func(_ *testing.T, r *replica) grpc.ClientConnInterface { return r.local },
		"remote": func(t *testing.T, r *replica) grpc.ClientConnInterface { return dial(t, r.addr).conn },
	} {
		t.Run(name, func(t *testing.T) {
			r := startReplica(t, "a")
			conn := connect(t, r)
			client := runtimev1.NewJournalServiceClient(As(secret, conn))
			read := func(id string) *fault.Error {
				_, err := client.ReadPending(t.Context(), &runtimev1.ReadPendingRequest{Id: id, Wait: durationpb.New(time.Minute)})
				require.Error(t, err)
				require.NotContains(t, err.Error(), "private")
				return fault.From(err)
			}

			caller := metadata.Pairs("authorization", "Bearer "+secret, "idempotency-key", "the caller's")
			serving := metadata.NewIncomingContext(t.Context(), caller)
			_, err := runtimev1.NewJournalServiceClient(conn).GetHead(serving, &runtimev1.GetHeadRequest{})
			require.True(t, fault.Is(err, fault.Unauthorized), "a caller's credential does not pass on by itself: %v", err)
			var header metadata.MD
			head, err := client.GetHead(metadata.NewOutgoingContext(serving, caller), &runtimev1.GetHeadRequest{}, grpc.Header(&header))
			require.NoError(t, err)
			require.Equal(t, "a", head.GetJournalId())
			require.Equal(t, []string{"a"}, header.Get("from"))

			require.Equal(t, fault.TooLarge, read(strings.Repeat("x", limits.Request)).Code)
			require.Equal(t, fault.Internal, read("panic").Code)
			require.Equal(t, fault.Unavailable, read("fail").Code)
			r.log.Lock()
			require.Regexp(t, "(?s)private panic.*private cause", r.log.text.String())
			r.log.Unlock()

			stream, err := healthpb.NewHealthClient(conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})
			require.NoError(t, err)
			_, err = stream.Recv()
			require.NoError(t, err)
			go func() {
				<-r.waiting
				r.drain()
			}()
			stopping := fault.New(fault.Unavailable, "the server is stopping; try again")
			require.Equal(t, stopping, read("a"))
			_, err = stream.Recv()
			require.Equal(t, stopping, fault.From(err))
		})
	}
}

func TestCallsSpreadOverTheReadyReplicas(t *testing.T) {
	t.Parallel()
	a, b := startReplica(t, "a"), startReplica(t, "b")
	client := runtimev1.NewJournalServiceClient(As(secret, dial(t, a.addr+", "+b.addr)))
	reaches := func(want ...string) {
		t.Helper()
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			seen := map[string]bool{}
			for range 6 {
				head, _ := client.GetHead(context.Background(), &runtimev1.GetHeadRequest{})
				seen[head.GetJournalId()] = true
			}
			assert.ElementsMatch(t, want, slices.Collect(maps.Keys(seen)))
		}, time.Minute, time.Millisecond)
	}
	reaches("a", "b")
	_, err := client.Resolve(t.Context(), &runtimev1.ResolveRequest{})
	require.Error(t, err)
	require.EqualValues(t, 1, a.resolves.Load()+b.resolves.Load(), "a write is never repeated")

	b.health.Set(errors.New("no database"))
	reaches("a")
	held := make(chan error)
	go func() {
		_, err := client.ReadPending(t.Context(), &runtimev1.ReadPendingRequest{Id: "a"})
		held <- err
	}()
	<-a.waiting
	b.health.Set(nil)
	reaches("a", "b")
	a.server.Stop()
	require.NoError(t, <-held, "a read moves to another replica")

	b.server.Stop()
	_, err = client.GetHead(t.Context(), &runtimev1.GetHeadRequest{})
	require.Equal(t, "the runtime service is unavailable; try again", fault.From(err).Message)
}

func TestTheFinderFollowsDNSAndOutlastsIt(t *testing.T) {
	records := map[string][]string{"runtime": {"127.0.0.2"}}
	finder, err := newFinder("runtime:1,other:2", func(_ context.Context, host string) ([]string, error) {
		if records[host] == nil {
			return nil, errors.New("no such host")
		}
		return records[host], nil
	})
	require.NoError(t, err)
	found, _ := finder.find(t.Context())
	require.Equal(t, []resolver.Address{{Addr: "127.0.0.2:1", ServerName: "runtime:1"}}, found)
	records = map[string][]string{"other": {"::1", "127.0.0.3"}}
	found, _ = finder.find(t.Context())
	require.Equal(t, []resolver.Address{
		{Addr: "127.0.0.2:1", ServerName: "runtime:1"}, {Addr: "[::1]:2", ServerName: "other:2"}, {Addr: "127.0.0.3:2", ServerName: "other:2"},
	}, found)

	for _, bad := range []string{"", "host", ":1", "a:1,", "http://host:1", "host:port"} {
		_, err := newFinder(bad, nil)
		require.ErrorContains(t, err, "is not HOST:PORT", bad)
	}
}
