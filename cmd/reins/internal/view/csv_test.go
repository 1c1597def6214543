package view

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/restjson"
)

func TestCellsStayTextAndTheLastOneHoldsTheExactEntry(t *testing.T) {
	for session, want := range map[string]string{
		"plain": "plain", "é,\"x\"": "é,\"x\"", "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "  =1": "'  =1",
		"＝1": "'＝1", "1.10": "'1.10", "007": "'007", "'a": "''a", "a;=1;b": "a;'=1;b",
	} {
		var out strings.Builder
		sheet, err := NewSheet(&out)
		require.NoError(t, err)
		require.NoError(t, sheet.Entry(&auditv1.Entry{Session: session, Kind: &auditv1.Entry_TurnCancelled{
			TurnCancelled: &auditv1.Cancellation{Message: "\t=1\r\n=2"},
		}}))
		assert.Equal(t, 2, strings.Count(out.String(), "\n"))
		assert.NotRegexp(t, `;=|[\t\r]`, out.String())
		rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, want, rows[1][6])
		var entry auditv1.Entry
		require.NoError(t, restjson.Unmarshal([]byte(rows[1][11]), &entry))
		assert.Equal(t, session, entry.GetSession())
	}
}
