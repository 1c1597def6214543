package limits

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheManualsTableHasEveryLimitAsTheCodeHasIt(t *testing.T) {
	code := map[string]float64{
		"Request": Request, "Headers": Headers, "Reply": Reply, "Input": Input, "Text": Text, "Result": Result, "Prompt": Prompt,
		"Note": Note, "Plan": Plan, "File": File, "Command": Command, "Path": Path, "Events": Events, "Name": Name,
		"JSONDepth": JSONDepth, "TokenList": TokenList, "Quorum": Quorum, "Timer": Timer.Seconds(), "MaxWait": MaxWait.Seconds(),
		"MaxPage": MaxPage, "DefaultPage": DefaultPage, "PageBytes": PageBytes,
		"Schema": Schema, "SchemaSteps": SchemaSteps, "SchemaTime": SchemaTime.Seconds(), "SchemaDigits": SchemaDigits,
		"Condition": Condition, "ConditionCost": ConditionCost, "ConditionTime": ConditionTime.Seconds(),
		"HeldTurns": HeldTurns, "Steers": Steers, "Rate": Rate, "Calls": Calls, "CallBytes": CallBytes, "Waits": Waits,
		"Streams": Streams, "RunningTurns": RunningTurns, "Memory": Memory.Seconds(),
	}
	source, err := parser.ParseFile(token.NewFileSet(), "limits.go", nil, 0)
	require.NoError(t, err)
	var declared []string
	for _, declaration := range source.Decls {
		if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == token.CONST {
			for _, spec := range group.Specs {
				declared = append(declared, spec.(*ast.ValueSpec).Names[0].Name)
			}
		}
	}
	assert.ElementsMatch(t, declared, slices.Collect(maps.Keys(code)), "a limit needs an entry here, and a row in docs/operating/limits.md")

	page, err := os.ReadFile("../../docs/operating/limits.md")
	require.NoError(t, err)
	units := map[string]float64{"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "seconds": 1, "minutes": 60, "days": (24 * time.Hour).Seconds()}
	manual := map[string]float64{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| ([\\d,.]+) ?(\\w*) \\|").FindAllStringSubmatch(string(page), -1) {
		number, err := strconv.ParseFloat(strings.ReplaceAll(row[2], ",", ""), 64)
		require.NoError(t, err)
		manual[row[1]] = number * units[row[3]]
	}
	assert.Equal(t, code, manual)
}
