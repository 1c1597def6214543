package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/modeltest"
)

func TestEveryFieldCaseHasATest(t *testing.T) {
	const cases = 27
	marked := regexp.MustCompile(`(?m)^func Test\w+_Field([\d_]+)\(`)
	files, err := filepath.Glob("*_test.go")
	require.NoError(t, err)
	var found []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range marked.FindAllStringSubmatch(string(source), -1) {
			found = append(found, strings.Split(match[1], "_")...)
		}
	}
	for n := range cases {
		assert.Contains(t, found, fmt.Sprintf("%02d", n+1))
	}
}

// A trace shows what Reins stored. This looks at what the model is sent.
func TestAfterARestartTheModelGetsItsConversationAndOneResultForEachVerdict_Field03_04_05_26(t *testing.T) {
	t.Parallel()
	writing := func(word string) map[string]string { return map[string]string{"command": "echo " + word + " >> ran"} }
	model := modeltest.New(t, func(r modeltest.Request) []modeltest.Item {
		if len(r.Results()) > 0 {
			return []modeltest.Item{modeltest.Say("Finished.")}
		}
		return []modeltest.Item{
			modeltest.Call("write_file", map[string]string{"path": "ran", "content": "allowed\n"}),
			modeltest.Call("shell", writing("original")), modeltest.Call("shell", writing("rejected")),
		}
	})
	r := start(t, "MODEL_KEY="+model.Key)
	workspace := r.nativeAgent("mixed", "anthropic", model.Root, "", "tools: {allow: [write_file]}")
	turn := r.Submit("mixed", "s", "the first words")
	ids := turn.allPending()
	require.Len(t, ids, 2)
	r.decide(ids[1], `{"kind":"reject"}`).OK()
	r.Kill()
	r.Restart()
	r.decide(ids[0], `{"kind":"approve","input":{"command":"echo edited >> ran"}}`).OK()
	require.Equal(t, "Finished.", turn.Ended().Text)

	assert.Equal(t, []string{"allowed", "edited"}, linesRun(t, workspace))
	last := model.Last()
	require.Equal(t, "user call call call call_output call_output call_output", outline(last))
	assert.Contains(t, last.Heard(), "the first words")
	assert.Regexp(t, "admin changed", last.Results()[1])
	assert.Contains(t, last.Results()[1], "echo edited")
	assert.Contains(t, last.Results()[2], "rejected by admin")
}
