package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/reins-dev/reins/bench/usage"
	"github.com/reins-dev/reins/internal/modeltest"
)

const (
	modelKey = "made-up"
	pairs    = 31
)

// codex runs the same turn through Reins and on a bare "codex app-server", by turns. Either way a new process resumes a
// conversation, and the model answers at once.
func codex(s *stage) {
	// What the server has started is looked at from inside the model's call, while it runs.
	var look atomic.Bool
	seen := make(chan started, 1)
	model := modeltest.New(s, func(modeltest.Request) []modeltest.Item {
		if look.Swap(false) {
			seen <- s.started()
		}
		return []modeltest.Item{modeltest.Say("done")}
	}, modeltest.LastOnly())
	model.Key = modelKey
	bare := &bareCodex{workspace: s.folder(), home: s.folder()}
	s.do(s.apply("coder", fmt.Sprintf("workspace: {root: %q}\nharness: {kind: codex, model: {baseUrl: %q}}", bare.workspace, model.URL)))
	through := func() error {
		turn, err := s.turn("coder", "s", "Say done", completed)
		return expect(err, turn.GetText(), "done")
	}
	var own []time.Duration
	for range mostRuns {
		look.Store(true)
		before := usage.CPU(s.pid())
		if s.do(through); s.err != nil {
			return
		}
		running := <-seen
		bare.program, own = running.codex, append(own, usage.CPU(s.pid())-before+running.launcher)
	}
	s.times.add("CPU time of the server and the launcher in a turn", overGRPC, median(own))
	if s.cpu { // A Codex that has ended has taken its CPU time with it.
		return
	}
	// Whatever else it might ask for goes to the stand-in, which refuses it.
	bare.env = append(slices.Clone(s.Deployment.Env), "HTTP_PROXY="+model.Root, "HTTPS_PROXY="+model.Root, "NO_PROXY=127.0.0.1")
	s.file(bare.home, "config.toml", s.codexConfig(model.URL))
	for range mostRuns { // The two conversations are then as long.
		s.do(bare.turn)
	}
	var with, without, more []time.Duration
	for range pairs {
		a, b := s.took(through), s.took(bare.turn)
		with, without, more = append(with, a), append(without, b), append(more, a-b)
	}
	if s.err == nil {
		s.times.add("A turn through Reins", overGRPC, median(with))
		s.times.add("The same on a bare `codex app-server`", overGRPC, median(without))
		s.times.add(fmt.Sprintf("Reins's share: the median difference of %d pairs", pairs), overGRPC, median(more))
	}
}

func (s *stage) pid() int { return s.Deployment.Nodes[0].PID() }

// started holds the path of the real Codex, which is not the script on PATH, and the CPU time of its launcher.
type started struct {
	codex    string
	launcher time.Duration
}

func (s *stage) started() (found started) {
	for _, pid := range usage.Tree(s.pid())[1:] {
		switch path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); {
		case path == s.program:
			found.launcher += usage.CPU(pid)
		case filepath.Base(path) == "codex":
			found.codex = path
		}
	}
	return found
}

// codexConfig returns the settings that Reins gave Codex, with the model in place of Reins's proxy.
func (s *stage) codexConfig(url string) string {
	var config []byte
	s.do(func() error {
		return filepath.WalkDir(s.Deployment.Nodes[0].Data, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "config.toml" {
				config, err = os.ReadFile(path)
			}
			return err
		})
	})
	return regexp.MustCompile(`base_url = .*`).ReplaceAllLiteralString(string(config), fmt.Sprintf("base_url = %q", url))
}

type bareCodex struct {
	program, workspace, home, thread string
	env                              []string
}

type object = map[string]any

type message struct {
	ID     int
	Method string
	Error  json.RawMessage
	Result struct{ Thread struct{ ID string } }
	Params struct{ Turn struct{ Status string } }
}

func (c *bareCodex) turn() error {
	command := exec.Command(c.program, "app-server", "--strict-config")
	command.Dir, command.Env = c.workspace, append([]string{"CODEX_HOME=" + c.home, "REINS_MODEL_KEY=" + modelKey, "GIT_CONFIG_PARAMETERS=off"}, c.env...)
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr, command.Start()); err != nil {
		return err
	}
	defer time.AfterFunc(patience, func() { _ = command.Process.Kill() }).Stop()
	defer func() { _, _ = command.Process.Kill(), command.Wait() }()

	open, params := "thread/start", object{"cwd": c.workspace, "approvalPolicy": "untrusted", "sandbox": "danger-full-access"}
	if c.thread != "" {
		open, params["threadId"], params["excludeTurns"] = "thread/resume", c.thread, true
	}
	in, out := json.NewEncoder(stdin), json.NewDecoder(stdout)
	err := in.Encode(object{"id": 1, "method": "initialize", "params": object{
		"clientInfo": object{"name": "wide", "version": "1"}, "capabilities": object{"experimentalApi": true},
	}})
	for err == nil {
		var m message
		switch err = out.Decode(&m); {
		case m.Error != nil:
			return fmt.Errorf("the bare Codex refused: %s", m.Error)
		case m.ID == 1:
			err = errors.Join(in.Encode(object{"method": "initialized"}), in.Encode(object{"id": 2, "method": open, "params": params}))
		case m.ID == 2:
			c.thread = m.Result.Thread.ID
			err = in.Encode(object{"id": 3, "method": "turn/start", "params": object{"threadId": c.thread, "input": []object{{"type": "text", "text": "Say done"}}}})
		case m.Method == "turn/completed":
			return expect(nil, m.Params.Turn.Status, "completed")
		}
	}
	return err
}
