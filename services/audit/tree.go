package audit

import (
	"context"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/reins-dev/reins/client/verify"
	"github.com/reins-dev/reins/internal/sqldb"
)

// readTree returns a tenant's tree. It is written with the entries that it covers, so outside a transaction it
// covers only what is durable, and is the same on every replica.
func readTree(ctx context.Context, from sqldb.Reader, tenant string) (tree verify.Tree, err error) {
	var edge []byte
	if _, err = sqldb.One(ctx, from, []any{&tree.Size, &edge}, `SELECT size, edge FROM trees WHERE tenant = $1`, tenant); err != nil {
		return tree, err
	}
	if tree.Size < 0 || len(edge) != tlog.HashSize*bits.OnesCount64(uint64(tree.Size)) {
		return tree, fmt.Errorf("the stored tree of tenant %s is damaged", tenant)
	}
	for hash := range slices.Chunk(edge, tlog.HashSize) {
		tree.Edge = append(tree.Edge, tlog.Hash(hash))
	}
	return tree, nil
}

func writeTree(tx sqldb.Tx, tenant string, tree verify.Tree) {
	tx.Exec(`INSERT INTO trees VALUES ($1, $2, $3) ON CONFLICT (tenant) DO UPDATE SET size = excluded.size, edge = excluded.edge`,
		tenant, tree.Size, joinHashes(tree.Edge))
}

func joinHashes(hashes []tlog.Hash) []byte {
	joined := make([]byte, 0, len(hashes)*tlog.HashSize)
	for i := range hashes {
		joined = append(joined, hashes[i][:]...)
	}
	return joined
}

// hashRun is a row of the hashes table: the stored hashes from an index on.
type hashRun struct {
	first  int64
	stored []byte
}

func (r hashRun) holds(index int64) bool {
	return r.first <= index && index < r.first+int64(len(r.stored)/tlog.HashSize)
}

// hashReader reads a tenant's stored hashes for one call. It keeps the rows, since proofs share most of theirs.
func (s *Service) hashReader(ctx context.Context, tenant string) tlog.HashReaderFunc {
	var runs []hashRun
	return func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			at := slices.IndexFunc(runs, func(r hashRun) bool { return r.holds(index) })
			if at < 0 {
				run, err := s.readHashRun(ctx, tenant, index)
				if err != nil {
					return nil, err
				}
				at, runs = len(runs), append(runs, run)
			}
			hashes = append(hashes, tlog.Hash(runs[at].stored[(index-runs[at].first)*tlog.HashSize:]))
		}
		return hashes, nil
	}
}

func (s *Service) readHashRun(ctx context.Context, tenant string, index int64) (run hashRun, err error) {
	// A node is stored by the last entry under it.
	level, n := tlog.SplitStoredHashIndex(index)
	var chunk int64
	_, err = sqldb.One(ctx, s.db, []any{&chunk, &run.stored},
		`SELECT chunk, stored FROM hashes WHERE tenant = $1 AND chunk >= $2 ORDER BY chunk LIMIT 1`, tenant, (n+1)<<level)
	run.first = tlog.StoredHashCount(chunk) - int64(len(run.stored)/tlog.HashSize)
	if err == nil && !run.holds(index) {
		err = fmt.Errorf("the stored tree of tenant %s lacks hash %d", tenant, index)
	}
	return run, err
}

func proofBytes(proof []tlog.Hash) [][]byte {
	return slices.Collect(slices.Chunk(joinHashes(proof), tlog.HashSize))
}
