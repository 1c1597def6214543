//go:build linux

package robustness

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

// pastLease outlasts a runtime's lease, a lock's hold on a frozen process, and the silence that drops a connection.
const pastLease = 8 * time.Second

// fault breaks something, and mends it before it returns.
type fault func(*trial, *rand.Rand)

// kill is kill -9 of one process, which starts again at once.
func kill(role string) fault {
	return func(tr *trial, random *rand.Rand) {
		node := pick(random, tr.Playing(role))
		node.Kill()
		tr.kills++
		require.NoError(tr.t, node.Start())
	}
}

func killEverything(tr *trial, _ *rand.Rand) {
	tr.Kill()
	tr.kills++
	require.NoError(tr.t, tr.Start())
}

// inBursts repeats a fault so soon that it strikes the recovery from the last.
func inBursts(inflict fault) fault {
	return func(tr *trial, random *rand.Rand) {
		for range 4 {
			inflict(tr, random)
			tr.faults++
			tr.pause(time.Duration(random.IntN(100)) * time.Millisecond)
		}
		inflict(tr, random)
	}
}

// killOwner leaves a runtime dead until the other has taken its turns.
func killOwner(tr *trial, random *rand.Rand) {
	node := pick(random, tr.Playing(server.Runtime))
	node.Kill()
	tr.kills++
	tr.pause(pastLease)
	require.NoError(tr.t, node.Start())
}

// freezeWhen stops a process over and over, until it is caught in a state, and then leaves it stopped for long.
func freezeWhen(role string, caught func(*trial, *deployment.Node) bool) fault {
	return func(tr *trial, random *rand.Rand) {
		var node *deployment.Node
		tr.await("the moment to freeze "+role, func() bool {
			node = pick(random, tr.Playing(role))
			node.Freeze()
			hit := caught(tr, node)
			if !hit {
				node.Thaw()
			}
			return hit
		})
		tr.pause(pastLease)
		node.Thaw()
	}
}

func anyTime(*trial, *deployment.Node) bool { return true }

func runsTool(tr *trial, node *deployment.Node) bool { return tr.childrenOf(node) > 0 }

// holdsLock is true of a runtime in a transaction on the journal, and of the leader of a projection.
func holdsLock(tr *trial, node *deployment.Node) bool {
	return slices.Contains(tr.query(`SELECT application_name FROM pg_stat_activity JOIN pg_locks USING (pid)
		WHERE locktype = 'advisory' AND granted AND state LIKE 'idle%'`), node.Name)
}

func (tr *trial) query(statement string) []string {
	if tr.sql == nil || tr.sql.Ping(tr.ctx) != nil {
		conn, err := pgx.Connect(tr.ctx, tr.Database)
		require.NoError(tr.t, err)
		tr.sql = conn // It ends with its server.
	}
	rows, _ := tr.sql.Query(tr.ctx, statement) // CollectRows has the error.
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(tr.t, err)
	return values
}

// auditOutage shows that agents do not wait for the audit log.
func auditOutage(tr *trial, _ *rand.Rand) {
	for _, node := range tr.Playing(server.Audit) {
		node.Kill()
	}
	tr.kills++
	tr.awaitProgress()
	tr.awaitProgress()
	require.NoError(tr.t, tr.Start())
}

func flushRedis(tr *trial, _ *rand.Rand) {
	conn := redis.NewClient(&redis.Options{Addr: tr.Redis.Addr, Password: tr.Redis.Password})
	defer conn.Close()
	require.NoError(tr.t, conn.FlushAll(tr.ctx).Err())
}

func restartRedis(tr *trial, _ *rand.Rand) {
	tr.Redis.Kill()
	require.NoError(tr.t, tr.Redis.Start())
}

// redisOutage shows that decisions work while Redis refuses connections, and while it answers nothing on them.
func redisOutage(tr *trial, _ *rand.Rand) {
	keepDeciding := func() {
		for began := time.Now(); time.Since(began) < pastLease/2; {
			tr.awaitProgress()
		}
	}
	tr.Redis.Freeze()
	keepDeciding()
	tr.Redis.Kill()
	keepDeciding()
	require.NoError(tr.t, tr.Redis.Start())
}

func restartPostgres(tr *trial, _ *rand.Rand) {
	require.NoError(tr.t, tr.Postgres.Stop())
	require.NoError(tr.t, tr.Postgres.Start())
}

// crashPostgres also loses the commits that the inbox's index does not wait to sync.
func crashPostgres(tr *trial, _ *rand.Rand) {
	tr.Postgres.Kill()
	require.NoError(tr.t, tr.Postgres.Start())
}

func rollingRestart(tr *trial, random *rand.Rand) {
	for _, i := range random.Perm(len(tr.Nodes)) {
		require.NoError(tr.t, tr.Nodes[i].Stop())
		require.NoError(tr.t, tr.Nodes[i].Start())
	}
}

// answers reports whether PostgreSQL takes a connection.
func (tr *trial) answers() bool {
	conn, err := pgx.Connect(tr.ctx, tr.Database)
	return err == nil && conn.Close(tr.ctx) == nil
}
