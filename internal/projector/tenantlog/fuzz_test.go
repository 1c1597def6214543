package tenantlog

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/projector"
	"github.com/reins-dev/reins/internal/sqldb"
)

func FuzzOnlyACursorThatWasGivenIsTaken(f *testing.F) {
	db, err := sqldb.Open(f.Context(), sqldb.Location{Dir: f.TempDir()}, sqldb.Schema{Service: "test", Migrations: fstest.MapFS{"0001.sql": {Data: []byte(`
		CREATE TABLE eras (tenant TEXT NOT NULL, id TEXT NOT NULL, first_seq INTEGER NOT NULL, PRIMARY KEY (tenant, id));
		INSERT INTO eras VALUES ('t', 'a', 2), ('t', 'b', 4), ('other', 'c', 1);`)}}})
	require.NoError(f, err)
	f.Cleanup(func() { require.NoError(f, db.Close()) })
	log := New(projector.New(projector.Config{Service: "test", DB: db, Bus: bus.NewMemory()}), Format[int]{})
	given := map[string]int64{"0": 0, "1": 1, "2@a": 2, "3@a": 3, "4@b": 4}
	for _, seed := range []string{"0", "1", "3@a", "4@b", "5@b", "4@a", "2", "1@", "1@c", "01", "+1", "-0", "1\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		seq, err := log.ParseCursor(t.Context(), "t", cursor, 4)
		if want, known := given[cursor]; known {
			require.NoError(t, err)
			require.Equal(t, want, seq)
		} else {
			require.True(t, fault.Is(err, fault.Invalid), "%v", err)
		}
	})
}
