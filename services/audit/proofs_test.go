package audit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/client/verify"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/projector/journaltest"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

// rootOf is RFC 6962's definition, with none of the product's code.
func rootOf(leaves []string) [sha256.Size]byte {
	if len(leaves) == 1 {
		return sha256.Sum256([]byte("\x00" + leaves[0]))
	}
	half := 1
	for 2*half < len(leaves) {
		half *= 2
	}
	left, right := rootOf(leaves[:half]), rootOf(leaves[half:])
	return sha256.Sum256([]byte("\x01" + string(left[:]) + string(right[:])))
}

func keysOf(ctx context.Context, tb testing.TB, s *Service) verify.Keys {
	reply, err := s.GetKeys(ctx, &auditv1.GetKeysRequest{})
	require.NoError(tb, err)
	keys, err := verify.ParseKeys(strings.Join(reply.GetKeys(), "\n"))
	require.NoError(tb, err)
	return keys
}

func checkpointOf(ctx context.Context, tb testing.TB, s *Service) verify.Checkpoint {
	reply, err := s.GetCheckpoint(ctx, &auditv1.GetCheckpointRequest{})
	require.NoError(tb, err)
	checkpoint, err := keysOf(ctx, tb, s).Checkpoint(reply.GetCheckpoint())
	require.NoError(tb, err)
	return checkpoint
}

func exportOf(ctx context.Context, tb testing.TB, s *Service) *bytes.Buffer {
	var export bytes.Buffer
	for request := (&auditv1.ExportEntriesRequest{}); ; {
		page, err := s.ExportEntries(ctx, request)
		require.NoError(tb, err)
		export.WriteString(page.GetLines())
		if request.Cursor = page.GetNext(); request.Cursor == "" {
			return &export
		}
	}
}

func TestReplicasThatWriteAtOnceSignOneTreeThatAnyoneCanRecompute(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		ctx := w.as("acme")
		s, _ := w.start(at)
		replicas := []*Service{s, s}
		if at.Postgres != "" {
			replicas[1], _ = w.start(at)
		}
		w.ask("first")
		keys := keysOf(ctx, t, s)
		var mu sync.Mutex
		var signed []string
		var writers sync.WaitGroup
		for i, replica := range replicas {
			writers.Go(func() {
				for round := range 8 {
					w.ask(strings.Repeat("x", round*round*1000))
					// Both replicas send the same ids too.
					for _, prefix := range []string{"shared", fmt.Sprint("own", i)} {
						_, err := replica.RecordEvents(ctx, handoffs(fmt.Sprint(prefix, "-", round), 1+round*20))
						assert.NoError(t, err)
					}
					reply, err := replica.GetCheckpoint(ctx, &auditv1.GetCheckpointRequest{})
					assert.NoError(t, err)
					mu.Lock()
					signed = append(signed, reply.GetCheckpoint())
					mu.Unlock()
				}
			})
		}
		writers.Wait()

		export := exportOf(ctx, t, replicas[1]).String()
		leaves := strings.Split(strings.TrimSuffix(export, "\n"), "\n")
		require.Len(t, leaves, 1+2*8+3*568)
		random := rand.New(rand.NewPCG(1, 1))
		for _, text := range signed {
			old, err := keys.Checkpoint(text)
			require.NoError(t, err)
			assert.EqualValues(t, rootOf(leaves[:old.Size]), old.Root)
			unproven, err := verify.Export(strings.NewReader(export), old)
			require.NoError(t, err)
			assert.EqualValues(t, len(leaves), old.Size+unproven)

			seq := 1 + random.IntN(len(leaves))
			reply, err := s.GetProof(ctx, &auditv1.GetProofRequest{Seq: int64(seq), Extends: old.Size})
			require.NoError(t, err)
			now, err := keys.Receipt(reply.GetReceipt())
			require.NoError(t, err)
			assert.Equal(t, old.Origin, now.Origin)
			assert.Equal(t, leaves[seq-1], reply.GetReceipt().GetEntries()[0].GetLine())
			assert.NoError(t, now.Extends(old, reply.GetReceipt().GetConsistency()))
		}

		other := checkpointOf(w.as("a b/c"), t, s)
		assert.Equal(t, verify.Checkpoint{Origin: "reins/" + s.signer.store + "/j_first/a%20b%2Fc", Root: sha256.Sum256(nil)}, other)
		_, err := s.GetProof(w.as("acme", "b"), &auditv1.GetProofRequest{Seq: 1})
		assert.True(t, fault.Is(err, fault.NotFound), err)
		_, err = s.GetProof(ctx, &auditv1.GetProofRequest{Seq: int64(len(leaves) + 1)})
		assert.True(t, fault.Is(err, fault.NotFound), err)
		_, err = s.ExportEntries(w.as("acme", "a"), &auditv1.ExportEntriesRequest{})
		assert.True(t, fault.Is(err, fault.Forbidden), err)
	})
}

func TestARewrittenDatabaseFailsAgainstAnOlderCheckpoint(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		ctx := w.as("acme")
		s, _ := w.start(at)
		w.ask("pay 10")
		w.ask("pay 20")
		kept, entries := checkpointOf(ctx, t, s), listAll(ctx, t, s, &auditv1.ListEntriesRequest{})

		// The rewrite is thorough: its tree is sound, and the true key signs it.
		entries[0].GetRequestCreated().Prompt = "pay 99"
		require.NoError(t, s.db.Write(ctx, func(tx sqldb.Tx) error {
			for _, table := range []string{"chunks", "terms", "clocks", "hashes", "trees"} {
				tx.Exec(`DELETE FROM ` + table)
			}
			for end, i := (logEnd{tenant: "acme"}), 0; i < len(entries); i++ {
				entries[i].Seq = 0
				d, err := draftOf(entries[i])
				require.NoError(t, err)
				end.append(tx, []draft{d})
			}
			return nil
		}))
		w.ask("pay 30")
		forged := checkpointOf(ctx, t, s)
		_, err := verify.Export(exportOf(ctx, t, s), forged)
		require.NoError(t, err)

		_, err = verify.Export(exportOf(ctx, t, s), kept)
		assert.ErrorContains(t, err, "an entry was changed")
		reply, err := s.GetCheckpoint(ctx, &auditv1.GetCheckpointRequest{Extends: kept.Size})
		require.NoError(t, err)
		assert.ErrorContains(t, forged.Extends(kept, reply.GetConsistency()), "not proved")
	})
}

func TestKeysAreSharedRotatedAndNeverReplacedByMistake(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		ctx := w.as("acme")
		w.ask("first")
		// signWith starts a replica, and returns the public keys that its checkpoint holds under.
		signWith := func(keys string, candidates ...string) (holds []string, public []string, _ error) {
			s, err := Open(ctx, Config{Store: at, Bus: w.bus, Runtime: w, Keys: keys, Dir: w.dir})
			if err != nil {
				return nil, nil, err
			}
			defer s.Close()
			defer journaltest.Run(t, s.Run)()
			reply, err := s.GetCheckpoint(ctx, &auditv1.GetCheckpointRequest{})
			for _, key := range candidates {
				trusted, _ := verify.ParseKeys(key)
				if _, err := trusted.Checkpoint(reply.GetCheckpoint()); err == nil {
					holds = append(holds, key)
				}
			}
			return holds, s.signer.publicKeys("acme"), err
		}
		_, made, err := signWith("")
		require.NoError(t, err)
		own := w.dir
		w.dir = datadir.Dir(t.TempDir())
		_, _, err = signWith("")
		assert.ErrorContains(t, err, "lacks the log's signing key", "the database is not enough to sign with")
		assert.NoFileExists(t, w.dir.Path(datadir.AuditKeyFile))
		w.dir = own

		private1, _ := NewKey()
		private2 := strings.Repeat("5e", shortestKey)
		_, public1 := tenantKey(private1, "acme")
		_, public2 := tenantKey(private2, "acme")
		for _, step := range []struct {
			keys string
			want []string
		}{{"", made}, {private1, []string{public1}}, {private1 + "\r\n" + private2, []string{public1, public2}}, {private2, []string{public2}}} {
			holds, public, err := signWith(step.keys, made[0], public1, public2)
			require.NoError(t, err)
			assert.Equal(t, step.want, holds)
			assert.Equal(t, step.want, public)
		}
		_, _, err = signWith("")
		assert.ErrorContains(t, err, "lacks the log's signing key")
		for _, unfit := range []string{private1[:len(private1)-2], public1, private2[2:]} {
			_, _, err = signWith(unfit)
			assert.ErrorContains(t, err, "signing key 1")
			assert.NotContains(t, err.Error(), unfit)
		}
	})
}
