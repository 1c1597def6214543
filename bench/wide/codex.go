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
	"sync/atomic"
	"time"

	"github.com/reins-dev/reins/bench/usage"
	"github.com/reins-dev/reins/internal/modeltest"
)

const (
	modelKey = "made-up"
	pairs    = 41
)

// codex runs the same turn through Reins and on a bare "codex app-server", by turns. Either way a new process resumes a
// conversation, and the model answers at once.
func codex(s *stage) {
	var program atomic.Value
	model := modeltest.New(s, func(modeltest.Request) []modeltest.Item {
		if program.Load() == nil {
			program.Store(s.runningCodex())
		}
		return []modeltest.Item{modeltest.Say("done")}
	}, modeltest.LastOnly())
	model.Key = modelKey
	bare := &bareCodex{workspace: s.folder(), home: s.folder(), env: s.Deployment.Env}
	s.do(s.apply("coder", fmt.Sprintf("workspace: {root: %q}\nharness: {kind: codex, model: {baseUrl: %q}}", bare.workspace, model.URL)))
	through := func() error {
		turn, err := s.turn("coder", "s", "Say done", completed)
		return expect(err, turn.GetText(), "done")
	}
	s.do(through)
	bare.program, _ = program.Load().(string)
	s.file(bare.home, "config.toml", s.codexConfig(model.URL))
	s.do(bare.turn)
	var with, without, more []time.Duration
	for range pairs {
		a, b := s.took(through), s.took(bare.turn)
		with, without, more = append(with, a), append(without, b), append(more, a-b)
	}
	if s.err == nil && !s.cpu { // An ended Codex has taken its CPU time with it.
		s.times.add("A turn through Reins", overGRPC, median(with))
		s.times.add("The same on a bare `codex app-server`", overGRPC, median(without))
		s.times.add(fmt.Sprintf("Reins's share: the median difference of %d pairs", pairs), overGRPC, median(more))
	}
}

// runningCodex returns the program that the server has started, which is not the script on PATH.
func (s *stage) runningCodex() string {
	for _, pid := range usage.Tree(s.Deployment.Nodes[0].PID()) {
		if path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); filepath.Base(path) == "codex" {
			return path
		}
	}
	return ""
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
