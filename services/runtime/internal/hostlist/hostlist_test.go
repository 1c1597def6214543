package hostlist_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/internal/hostlist"
)

func TestAListCoversOnlyWhatItAllows(t *testing.T) {
	list, err := hostlist.Parse("Example.com", "db.test:5432", "*.pkg.test", "*.0.0.1", "::1")
	require.NoError(t, err)
	for entry, want := range map[string]bool{
		"example.com": true, "example.com:443": true, "EXAMPLE.com.:80": true, "example.com:22": false, "a.example.com": false,
		"*.example.com": false, "db.test:5432": true, "db.test": false, "127.0.0.1": false, "[::1]:443": true,
		"a.b.pkg.test": true, "*.pkg.test": true, "*.a.pkg.test": true, "*.test": false, "pkg.test": false, "a.pkg.test:8443": false,
		"evilpkg.test": false, "a.pkg.test.evil.test": false, "evil.test/.pkg.test": false,
	} {
		assert.Equal(t, want, list.Covers(entry), entry)
	}
}

func TestMalformedEntriesAreRefused(t *testing.T) {
	for _, entry := range []string{"", "*", "a.*.test", "a.test/path", "a.test:0", "a.test:http", "a b", "https://a.test"} {
		_, err := hostlist.Parse(entry)
		assert.Error(t, err, entry)
	}
}
