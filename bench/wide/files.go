package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/ids"
)

// workspace is a repository with a tenth of its files in the folder "flat", and the rest ten to a folder.
func (s *stage) workspace() string {
	root := s.folder()
	for i := range s.size {
		folder := filepath.Join(root, "flat")
		if i >= s.size/10 {
			folder = filepath.Join(root, "src", fmt.Sprint(i/1000), fmt.Sprint(i/10))
		}
		if i%10 == 0 {
			s.do(func() error { return os.MkdirAll(folder, 0o700) })
		}
		s.file(folder, fmt.Sprintf("file%06d.txt", i), "")
	}
	s.do(func() error { return os.MkdirAll(filepath.Join(root, ".git", "hooks"), 0o700) })
	s.file(root, ".git/config", "[core]\n")
	s.file(root, "report.txt", cycle.ToolResult)
	return root
}

func files(s *stage) {
	root := s.workspace()
	s.do(s.apply("filer", scripted(fmt.Sprintf("workspace: {root: %q, watches: [{recursive: true}]}\ntools: {allow: [shell]}", root),
		slices.Repeat([]string{"{tool: shell, input: {command: 'ls report.txt'}}"}, 10)...)))
	s.timeOnce("Start the agent and its watch", func() error {
		reply, err := s.Runtime.StartAgent(s.ctx, &runtimev1.StartAgentRequest{Agent: "filer"})
		return expect(err, reply.GetAgent().GetStatus(), runtimev1.AgentStatus_AGENT_STATUS_STARTED)
	})
	const run = "Run a command"
	s.time(run, overGRPC, s.echoes("filer"))
	s.time(run, overCLI, s.cli("hello", 1, "sandbox", "run", "filer", "--", "echo", "hello"))
	s.time("A turn of ten commands", overGRPC, s.completes("filer", "report.txt", 10))
	s.time("Write a file and read it", overGRPC, func() error {
		content := ids.New("c")
		if _, err := s.Runtime.WriteFile(s.ctx, &runtimev1.WriteFileRequest{Agent: "filer", Path: "note", Content: []byte(content)}); err != nil {
			return err
		}
		reply, err := s.Runtime.ReadFile(s.ctx, &runtimev1.ReadFileRequest{Agent: "filer", Path: "note"})
		return expect(err, string(reply.GetContent()), content)
	})
	const list = "List a folder with a tenth of them"
	s.time(list, overGRPC, func() error {
		return exactly(s.size/10, client.All(s.ctx, s.Runtime.ListFiles, &runtimev1.ListFilesRequest{Agent: "filer", Path: "flat", Limit: 500}))
	})
	s.time(list, overCLI, s.cli(".txt", s.size/10, "sandbox", "list", "filer", "flat", "--limit", "0"))
	s.time("Begin a watch, and see a change", overGRPC, func() error {
		ctx, stop := context.WithTimeout(s.ctx, patience)
		defer stop()
		reports, err := s.Runtime.WatchFiles(ctx, &runtimev1.WatchFilesRequest{Agent: "filer", Recursive: true})
		if err == nil {
			_, err = reports.Recv()
		}
		if s.file(root, "note", "changed"); err != nil {
			return err
		}
		next, err := reports.Recv()
		return holds(err, next.String(), `"note"`, 1)
	})
	var checkpoint string
	s.timeOnce("Checkpoint", func() error {
		reply, err := s.Runtime.CheckpointSandbox(s.ctx, &runtimev1.CheckpointSandboxRequest{Agent: "filer"})
		checkpoint = reply.GetCheckpoint().GetId()
		return err
	})
	s.file(root, "note", "spoiled")
	s.timeOnce("Restore", func() error {
		if _, err := s.Runtime.RestoreSandbox(s.ctx, &runtimev1.RestoreSandboxRequest{Agent: "filer", Id: checkpoint, Force: true}); err != nil {
			return err
		}
		note, err := os.ReadFile(filepath.Join(root, "note"))
		return expect(err, string(note), "changed")
	})
	s.timeFresh("Start a new sandbox, and run a command", overGRPC, func() job {
		agent := ids.New("a")
		s.do(s.apply(agent, "harness: {kind: none}"))
		return func() error {
			if _, err := s.Runtime.StartAgent(s.ctx, &runtimev1.StartAgentRequest{Agent: agent}); err != nil {
				return err
			}
			return s.echoes(agent)()
		}
	})
}

func (s *stage) echoes(agent string) job {
	return func() error {
		reply, err := s.Runtime.RunCommand(s.ctx, &runtimev1.RunCommandRequest{Agent: agent, Args: []string{"echo", "hello"}})
		return expect(err, reply.GetStdout(), "hello\n")
	}
}
