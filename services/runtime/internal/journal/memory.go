package journal

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/sqldb"
)

const (
	maxQueryWords = 32
	// maxPostings bounds the work for a common word, which then counts only in its newest facts.
	maxPostings = 2000
	maxWordSize = 64
)

// words returns a text's distinct words in lower case. In scripts without spaces, each character is one.
func words(text string) []string {
	var spaced strings.Builder
	for _, r := range strings.ToLower(text) {
		switch {
		case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai):
			spaced.WriteString(" " + string(r) + " ")
		case unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark):
			spaced.WriteRune(r)
		default:
			spaced.WriteByte(' ')
		}
	}
	found := slices.DeleteFunc(strings.Fields(spaced.String()), func(word string) bool { return len(word) > maxWordSize })
	slices.Sort(found)
	return slices.Compact(found)
}

func (b *batch) indexMemory(tenant string, position int64, fact *runtimev1.Remembered) {
	for _, word := range words(fact.Text) {
		b.sql.Exec(`INSERT INTO memory_words VALUES ($1, $2, $3, $4)`, tenant, fact.Namespace, word, position)
	}
}

// Recall returns the entries of the facts that best match a query. A rare word counts for more than a common
// one, and of equal matches the newer comes first.
func (j *Journal) Recall(ctx context.Context, tenant, namespace, query string, most int) ([]*runtimev1.Entry, error) {
	scores := map[int64]float64{}
	wanted := words(query)
	for _, word := range wanted[:min(len(wanted), maxQueryWords)] {
		positions, err := sqldb.All(ctx, j.db, func(scan sqldb.Scan) (position int64, err error) {
			err = scan(&position)
			return position, err
		}, `SELECT remembered FROM memory_words WHERE tenant = $1 AND namespace = $2 AND word = $3 ORDER BY remembered DESC LIMIT $4`,
			tenant, namespace, word, int64(maxPostings))
		if err != nil {
			return nil, err
		}
		for _, position := range positions {
			scores[position] += math.Log(1 + maxPostings/float64(len(positions)))
		}
	}
	best := slices.SortedFunc(maps.Keys(scores), func(a, b int64) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(b, a)) })
	entries := make([]*runtimev1.Entry, min(len(best), most))
	for i := range entries {
		var err error
		if entries[i], err = j.Entry(ctx, best[i]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
