package services_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/reins-dev/reins"

// The files are read whatever their build tags, and a service's own tests are held to the rule too.
func TestServicesDoNotImportEachOther(t *testing.T) {
	services, err := os.ReadDir(".")
	require.NoError(t, err)
	for _, service := range services {
		if !service.IsDir() {
			continue
		}
		own, seen := "services/"+service.Name()+"/", map[string]bool{}
		var follow func(file string)
		follow = func(file string) {
			for _, imported := range importsOf(t, file) {
				if strings.HasPrefix(imported, own) || strings.HasPrefix(imported, "gen/") || seen[imported] {
					continue
				}
				seen[imported] = true
				if !assert.False(t, strings.HasPrefix(imported, "services/"), "%s depends on %s through %s", own, imported, file) {
					continue
				}
				files, err := filepath.Glob("../" + imported + "*.go")
				require.NoError(t, err)
				for _, next := range files {
					if !strings.HasSuffix(next, "_test.go") {
						follow(next)
					}
				}
			}
		}
		require.NoError(t, filepath.WalkDir(service.Name(), func(file string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(file, ".go") {
				follow(file)
			}
			return err
		}))
		assert.NotEmpty(t, seen, "no import of %s was found", own)
	}
}

// importsOf returns the folders of this module that a file imports, each with a slash at its end.
func importsOf(t *testing.T, file string) (folders []string) {
	parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
	require.NoError(t, err)
	for _, spec := range parsed.Imports {
		if folder, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`)+"/", module+"/"); ours {
			folders = append(folders, folder)
		}
	}
	return folders
}
