package audit

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/restjson/shape"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

func testdata(t *testing.T, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return data
}

// The lines are a stored format, so this test pins their bytes.
func TestEveryEventIsStoredAndListedAsItsLine(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		var journal runtimev1.ReadJournalResponse
		require.NoError(t, prototext.Unmarshal(testdata(t, "journal.txtpb"), &journal))
		w := newWorld(t)
		s, _ := w.start(at)
		for _, entry := range journal.GetEntries() {
			entry.Tenant, entry.At = "acme", timestamppb.New(time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC))
			w.Append(entry)
		}
		var listed []byte
		for _, entry := range listAll(w.as("acme"), t, s, &auditv1.ListEntriesRequest{}) {
			line, err := restjson.Marshal(entry)
			require.NoError(t, err)
			listed = append(append(listed, line...), '\n')
		}
		stored, err := sqldb.All(t.Context(), s.db, func(scan sqldb.Scan) (lines []byte, err error) {
			err = scan(&lines)
			return lines, err
		}, `SELECT records FROM chunks ORDER BY last_seq`)
		require.NoError(t, err)
		want := string(testdata(t, "log.jsonl"))
		assert.Equal(t, want, string(bytes.Join(stored, nil)))
		assert.Equal(t, want, string(listed))
	})
}

func TestEveryKindIsPinnedAndDocumented(t *testing.T) {
	pinned, manual := string(testdata(t, "log.jsonl")), string(testdata(t, "../../../docs/security/audit.md"))
	for _, kind := range shape.Names(restjson.Shape((&auditv1.Entry{}).ProtoReflect().Descriptor()).Variants) {
		if kind != "events.dropped" { // Only a program records it.
			assert.Contains(t, pinned, `"kind":"`+kind+`"`)
		}
		assert.Contains(t, manual, "`"+kind+"`")
	}
}

func TestContentIsExactWhenSmallAndSoundAndAlwaysHashed(t *testing.T) {
	largest := `"` + strings.Repeat("x", inlineBytes-2) + `"`
	for text, value := range map[string]string{
		largest: largest, largest + " ": "", "null": "null", "{\"a\":\n1.10}": `{"a":1.10}`,
		`{"a":1,"a":2}`: "", "\"\xff\"": "", `1,"kind":"token.created"`: "", strings.Repeat("[", 300) + strings.Repeat("]", 300): "",
	} {
		got := content(text)
		assert.Equal(t, value, got.GetValueJson())
		assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte(text))), got.GetSha256())
		assert.EqualValues(t, len(text), got.GetSize())
	}
	assert.Nil(t, content(""))
}
