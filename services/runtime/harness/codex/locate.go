package codex

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// Install is the command that installs the version of Codex that Reins is tested with.
const Install = "npm install -g @openai/codex@0.182.0"

// locate resolves the plan's command to a program, and opens that program's files to the sandbox.
func locate(args []string) (sandbox.Command, error) {
	if len(args) == 0 {
		args = []string{"codex", "app-server"}
	}
	program, files, err := find(args[0])
	if err != nil {
		return sandbox.Command{}, fmt.Errorf("cannot find Codex: %w; install it with `%s`, or set harness.command", err, Install)
	}
	command := sandbox.Command{Args: append([]string{program}, args[1:]...), Readable: files}
	// The command may be a wrapper, which runs the Codex on PATH.
	if _, wrapped, err := find("codex"); err == nil {
		command.Readable = append(command.Readable, wrapped...)
	}
	// A Codex that does not know one of our settings must refuse to start, not run without it.
	if slices.Contains(args, "app-server") && !slices.Contains(args, "--strict-config") {
		command.Args = append(command.Args, "--strict-config")
	}
	return command, nil
}

// find returns the program to run for a name, and the files that belong to it.
func find(name string) (program string, files []string, err error) {
	program, err = exec.LookPath(name)
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err == nil && filepath.Base(program) == "codex.js" {
		launcher := packageOf(program)
		program, err = launchedBy(launcher)
		files = []string{launcher}
	}
	if err != nil {
		return "", nil, err
	}
	if _, err := os.Stat(filepath.Join(packageOf(program), "codex-package.json")); err == nil {
		files = append(files, packageOf(program))
	}
	return program, append(files, program), nil
}

// packageOf returns the folder above a program's bin.
func packageOf(program string) string { return filepath.Dir(filepath.Dir(program)) }

// launchedBy finds the native program behind npm's launcher script, so that the sandbox needs no Node.
func launchedBy(root string) (string, error) {
	platform := "codex-" + runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	for _, folder := range []string{
		filepath.Join(root, "node_modules", "@openai", platform),
		filepath.Join(filepath.Dir(root), platform),
		root,
	} {
		targets, _ := os.ReadDir(filepath.Join(folder, "vendor"))
		for _, target := range targets {
			if program, err := filepath.EvalSymlinks(filepath.Join(folder, "vendor", target.Name(), "bin", "codex")); err == nil {
				return program, nil
			}
		}
	}
	return "", fmt.Errorf("%s is there, but its package @openai/%s is not", root, platform)
}
