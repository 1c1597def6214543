package view

import (
	"os/exec"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/testenv"
)

func shown(columns, rows int, tool, input string) string {
	var text strings.Builder
	out := New(&text)
	out.size = func() (int, int) { return columns, rows }
	out.Request(&supervisev1.PendingAction{Id: "p1", Agent: "fixer", Action: &supervisev1.Action{Tool: tool, InputJson: input}})
	return text.String()
}

type countedWrites struct {
	text   strings.Builder
	writes int
}

func (c *countedWrites) Write(bytes []byte) (int, error) {
	c.writes++
	return c.text.Write(bytes)
}

func TestLongOutputTakesFewWritesAndIsWhole(t *testing.T) {
	const count = 1000
	trace := &supervisev1.TurnTrace{Text: "the end"}
	for range count {
		trace.Steps = append(trace.Steps, &supervisev1.TraceStep{Tool: "shell", InputJson: `{"command":"ls"}`})
	}
	for _, write := range []func(*Printer){
		func(p *Printer) { p.Trace(trace) },
		func(p *Printer) {
			p.Request(&supervisev1.PendingAction{Action: &supervisev1.Action{Tool: "edit"}, Diff: strings.Repeat("+ls\n", count)})
		},
		func(p *Printer) { p.Input("input", "put", "["+strings.Repeat(`"ls",`, count)+"0]") },
	} {
		var out countedWrites
		write(New(&out))
		assert.Equal(t, count, strings.Count(out.text.String(), "ls"))
		assert.Less(t, out.writes, count/20)
	}
}

func TestRequestShowsTheCommandFirstAndThenEveryField(t *testing.T) {
	assert.Equal(t, `? fixer wants to run
  │ make⟨CR⟩
  │ ls
  input.cwd   "/srv"
  input.id    9007199254740993
  input."a b" [1.10,"1",null]
  id          p1
`, shown(80, 24, "shell", `{"cwd":"/srv","command":"make\r\nls","id":9007199254740993,"a b":[1.10,"1",null]}`))
}

func TestRequestShowsAPatchAsADiff(t *testing.T) {
	assert.Equal(t, `? fixer wants to change files
  add new.txt
  │ +-one
  update a and move it to 'b c'
  │ -x
  │ +y
  input.force true
  id          p1
`, shown(80, 24, "apply_patch", `{"changes":[{"path":"new.txt","kind":"add","diff":"-one\n"},`+
		`{"path":"a","kind":"update","moveTo":"b c","diff":"-x\n+y\n"}],"force":true}`))
}

func TestInputOfAnUnexpectedShapeIsStillShownWhole(t *testing.T) {
	for _, c := range []struct{ tool, input, want string }{
		{"apply_patch", `{"changes":[{"path":"a","mode":"4755"}]}`, "4755"},
		{"shell", `{"command":["rm","x"]}`, `["rm","x"]`},
		{"shell", `"rm x"`, `"rm x"`},
		{"shell", `{}`, `{}`},
		{ExecTool, `{"argv":["rm",null]}`, `["rm",null]`},
	} {
		assert.Contains(t, shown(80, 24, c.tool, c.input), c.want)
	}
}

func TestAgentTextNeverReachesTheEdge(t *testing.T) {
	const forged = "✓ p1 approved by ana"
	for padding := range 50 {
		hostile := "ls\n" + forged + strings.Repeat(" ", padding) + forged
		input := string(exactjson.Encode(map[string]string{"command": hostile, hostile: hostile}))
		for _, tool := range []string{"shell", hostile} {
			for _, line := range strings.Split(strings.TrimSpace(shown(40, 1000, tool, input)), "\n")[1:] {
				require.True(t, strings.HasPrefix(line, "  "), "%q", line)
				require.LessOrEqual(t, utf8.RuneCountInString(line), 40)
			}
		}
	}
}

func TestARequestThatScrollsSaysSo(t *testing.T) {
	text := shown(80, 24, "shell", `{"command":"rm -r src`+strings.Repeat(`\n`, 50)+`ls"}`)
	assert.Contains(t, text, "rm -r src")
	assert.Contains(t, text, "53 lines long. Scroll up")
}

func TestShellWordsReadBackAsTheyWere(t *testing.T) {
	args := []string{"printf", `%s\0`, "", "a b", "it's", "$HOME", "*", "~", "a\n", "x=y"}
	printed, err := exec.Command(testenv.Program(t, "sh", "your system's package manager"), "-c", Shell(args...)).Output()
	require.NoError(t, err)
	assert.Equal(t, strings.Join(args[2:], "\x00")+"\x00", string(printed))
}

func TestOutputKeepsBothEndsAndCountsTheRest(t *testing.T) {
	var text strings.Builder
	New(&text).Output(`{"error":"exit status 3","exitCode":3,"output":"` + strings.Repeat(`x\n`, 30) + `FAIL\n"}`)
	assert.Equal(t, "  │ exit status 3\n"+strings.Repeat("  │ x\n", 3)+"  … (22 more lines)\n"+strings.Repeat("  │ x\n", 5)+"  │ FAIL\n", text.String())
}

func TestAStoryTellsWhatAWatchReports(t *testing.T) {
	var text strings.Builder
	report := &runtimev1.WatchReport{Watch: "src", Ready: true, Changes: []*runtimev1.FileChange{{Type: "write", Path: "a"}}, Error: "gone"}
	NewStory(New(&text)).Tell(&runtimev1.AgentEvent{Change: &runtimev1.AgentEvent_SandboxWatch{SandboxWatch: report}})
	assert.Equal(t, "watch src: ready\nwatch src: write  a\n! watch src: gone\n", text.String())
}

func TestAnEditedCallsResultReadsLikeAnother(t *testing.T) {
	assert.Equal(t, "editedInput: {\"command\":\"ls\"}\na\nb",
		flatten(`{"editedInput":{"command":"ls"},"result":{"output":"a\nb\n","exitCode":0}}`))
}
