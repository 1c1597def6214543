package bus

import (
	"crypto/x509"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

func connect(t *testing.T, url string, roots *x509.CertPool) *Redis {
	t.Helper()
	bus, err := NewRedis(url, roots, slog.New(slog.NewTextHandler(t.Output(), nil)))
	require.NoError(t, err)
	bus.SetKey([]byte("the journal's key"))
	t.Cleanup(func() { require.NoError(t, bus.Close()) })
	return bus
}

func startRedis(t *testing.T, yard *servers.Yard, settings ...string) *servers.Redis {
	t.Helper()
	server, err := yard.Redis(settings...)
	servers.Check(t, err)
	return server
}

// flows publishes until a new message arrives, since a bus may lose messages while it connects.
func flows(t *testing.T, from Bus, to <-chan Message) {
	t.Helper()
	probe := Message{JournalID: "probe", Position: time.Now().UnixNano()}
	deadline := time.After(time.Minute)
	for {
		from.Publish(JournalTopic, probe)
		select {
		case got := <-to:
			for ; len(to) > 0 && got.Position != probe.Position; got = <-to {
				continue
			}
			if got.Position == probe.Position {
				return
			}
		case <-time.After(20 * time.Millisecond):
		case <-deadline:
			t.Fatal("nothing arrives")
		}
	}
}

func next(t *testing.T, messages <-chan Message) Message {
	t.Helper()
	for {
		select {
		case message := <-messages:
			if message.JournalID != "probe" {
				return message
			}
		case <-time.After(time.Minute):
			t.Fatal("nothing arrives")
		}
	}
}

func commit(position int64, bytes int) Message {
	return Message{JournalID: "j", Position: position, Entries: []*runtimev1.Entry{{Position: position, Owner: strings.Repeat("x", bytes)}}}
}

func TestASlowReaderLosesTheOldest(t *testing.T) {
	bus := NewMemory()
	messages, others := bus.Subscribe(t.Context(), JournalTopic), bus.Subscribe(t.Context(), "other")
	for position := range int64(backlog + 10) {
		bus.Publish(JournalTopic, Message{Position: position})
	}
	require.EqualValues(t, 10, (<-messages).Position)
	require.Empty(t, others)
}

func TestRedisCarriesMessagesInOrderAndOnce(t *testing.T) {
	t.Parallel()
	server := startRedis(t, servers.TestYard(t))
	here, there := connect(t, server.URL(), nil), connect(t, server.URL(), nil)
	local, remote := here.Subscribe(t.Context(), JournalTopic), there.Subscribe(t.Context(), JournalTopic)
	flows(t, here, remote)
	flows(t, there, local)

	for position := range int64(100) {
		here.Publish(JournalTopic, commit(position, 10))
	}
	for position := range int64(100) {
		got := next(t, remote)
		require.Equal(t, position, got.Position)
		require.True(t, proto.Equal(commit(position, 10).Entries[0], got.Entries[0]))
		require.Equal(t, position, next(t, local).Position)
	}

	require.NoError(t, here.client.XAdd(t.Context(), &redis.XAddArgs{Stream: streamKey(JournalTopic), Values: []any{"foreign", "x"}}).Err())
	there.Publish(JournalTopic, commit(100, entryBytes))
	require.Equal(t, Message{JournalID: "j", Position: 100}, next(t, local), "no echo, nothing foreign, and large entries left out")
	require.Len(t, next(t, remote).Entries, 1, "the publisher's own process gets them all the same")
}

func TestRedisCanNeitherReadNorForgeAMessage(t *testing.T) {
	t.Parallel()
	server := startRedis(t, servers.TestYard(t))
	here, stranger := connect(t, server.URL(), nil), connect(t, server.URL(), nil)
	stranger.SetKey([]byte("another key"))
	remote := connect(t, server.URL(), nil).Subscribe(t.Context(), JournalTopic)
	flows(t, here, remote)

	const journal, position, entries = 3, 5, 7
	changed := func(field int, value any) *redis.XAddArgs {
		message := here.encode(outgoing{JournalTopic, commit(1, 100)})
		message.Values.([]any)[field] = value
		return message
	}
	plain, err := proto.Marshal(&runtimev1.ReadJournalResponse{Entries: commit(1, 100).Entries})
	require.NoError(t, err)
	moved := here.encode(outgoing{"other", commit(1, 100)})
	moved.Stream = streamKey(JournalTopic)
	for _, forged := range []*redis.XAddArgs{
		stranger.encode(outgoing{JournalTopic, commit(1, 100)}), moved,
		changed(journal, "k"), changed(position, "3"), changed(entries, plain), changed(entries, ""),
	} {
		require.NoError(t, here.client.XAdd(t.Context(), forged).Err())
	}
	here.Publish(JournalTopic, commit(2, 100))
	require.EqualValues(t, 2, next(t, remote).Position)

	stored := here.client.XRevRangeN(t.Context(), streamKey(JournalTopic), "+", "-", 1).Val()[0]
	require.Equal(t, "2", stored.Values["position"])
	require.NotContains(t, stored.Values["entries"], "xxxxxxxx")
}

func TestAStreamIsBounded(t *testing.T) {
	t.Parallel()
	server := startRedis(t, servers.TestYard(t))
	here := connect(t, server.URL(), nil)
	remote := connect(t, server.URL(), nil).Subscribe(t.Context(), JournalTopic)
	flows(t, here, remote)
	for position := range int64(2 * streamLength) {
		here.Publish(JournalTopic, commit(position, 10))
		next(t, remote)
	}
	require.InDelta(t, streamLength, here.client.XLen(t.Context(), streamKey(JournalTopic)).Val(), 100)
}

func TestTheBusOutlivesRedis(t *testing.T) {
	t.Parallel()
	server := startRedis(t, servers.TestYard(t))
	server.Kill()
	here := connect(t, server.URL(), nil)
	remote := connect(t, server.URL(), nil).Subscribe(t.Context(), JournalTopic)
	local := here.Subscribe(t.Context(), JournalTopic)
	here.Publish(JournalTopic, commit(1, 10))
	require.Len(t, local, 1)
	require.NoError(t, server.Start())
	flows(t, here, remote)

	// Ids from a clock that was ahead, then a flush.
	require.NoError(t, here.client.XAdd(t.Context(), &redis.XAddArgs{Stream: streamKey(JournalTopic), ID: "99999999999999-0", Values: []any{"position", 0}}).Err())
	flows(t, here, remote)
	require.NoError(t, here.client.FlushAll(t.Context()).Err())
	flows(t, here, remote)

	server.Freeze()
	for position := range int64(4 * backlog) {
		here.Publish(JournalTopic, commit(position, 10))
	}
	server.Kill()
	require.NoError(t, server.Start())
	flows(t, here, remote)
}

func TestSentinelLeadsToTheNewMaster(t *testing.T) {
	t.Parallel()
	yard := servers.TestYard(t)
	master := startRedis(t, yard, "repl-diskless-sync-delay 0")
	replica := startRedis(t, yard, "masterauth $PASSWORD", "replicaof "+strings.Replace(master.Addr, ":", " ", 1))
	require.Eventually(t, func() bool { return strings.Contains(replica.Log(), "Finished with success") }, time.Minute, 10*time.Millisecond)
	sentinel, err := yard.Sentinel("main", master)
	require.NoError(t, err)
	url := sentinel.URL() + "?master_name=main&password=" + master.Password
	here := connect(t, url, nil)
	remote := connect(t, url, nil).Subscribe(t.Context(), JournalTopic)
	flows(t, here, remote)

	require.Eventually(t, func() bool { return strings.Contains(sentinel.Log(), "+slave") }, time.Minute, 10*time.Millisecond)
	master.Kill()
	flows(t, here, remote)
}

func TestTLSIsVerified(t *testing.T) {
	t.Parallel()
	yard := servers.TestYard(t)
	files, err := yard.Certificate()
	require.NoError(t, err)
	server := startRedis(t, yard, "port 0", "tls-port $PORT", "tls-auth-clients no", "tls-cert-file "+files.Cert, "tls-key-file "+files.Key)
	url := strings.Replace(server.URL(), "redis:", "rediss:", 1)
	authority, err := os.ReadFile(files.Cert)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)

	flows(t, connect(t, url, roots), connect(t, url, roots).Subscribe(t.Context(), JournalTopic))
	require.ErrorContains(t, connect(t, url, nil).client.Ping(t.Context()).Err(), "certificate")
}

func TestABadURLIsRefusedWithoutQuotingIt(t *testing.T) {
	for _, url := range []string{
		"redis://:hunter2%zz@localhost", "redis://:hunter2/x@localhost", "http://:hunter2@localhost", "hunter2",
		"redis://localhost?hunter2=1", "redis://localhost?master_name=m&password=hunter2&route_randomly=true",
	} {
		_, err := NewRedis(url, nil, slog.Default())
		require.ErrorContains(t, err, "the Redis URL must", url)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
