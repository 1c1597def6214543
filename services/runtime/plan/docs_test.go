package plan_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/services/runtime/plan"
)

func TestTheManualListsEveryKey(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "plans.md"))
	require.NoError(t, err)
	_, index, _ := strings.Cut(string(page), "## Every key")
	var visit func(reflect.Type)
	visit = func(of reflect.Type) {
		switch of.Kind() {
		case reflect.Slice, reflect.Map, reflect.Pointer:
			visit(of.Elem())
		case reflect.Struct:
			for field := range of.Fields() {
				if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
					assert.True(t, strings.Contains(index, "`"+key+"`") || strings.Contains(index, "`"+key+".NAME`"), "%s in %s", key, of)
					visit(field.Type)
				}
			}
		default:
		}
	}
	visit(reflect.TypeFor[plan.Plan]())
}
