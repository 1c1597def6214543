package workspace

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// Git is a clone that shares nothing with its source. git runs only inside the sandbox.
type Git struct{}

// Check implements Kind. It admits only transports that run no program of the source's choosing.
func (Git) Check(spec Spec) ([]string, error) {
	if strings.HasPrefix(spec.Ref, "-") || strings.ContainsFunc(spec.Ref, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return nil, fmt.Errorf("ref: %q is not a branch, a tag or a commit", spec.Ref)
	}
	if spec.Source == "" || filepath.IsAbs(spec.Source) {
		return nil, nil
	}
	address, err := url.Parse(spec.Source)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Host == "" || address.User != nil || address.RawQuery != "" {
		return nil, errors.New("repository: must be an absolute path, or an http or https URL with no user, password or query in it")
	}
	return []string{address.Host}, nil
}

// Fill implements Kind.
func (Git) Fill(ctx context.Context, box sandbox.Sandbox, spec Spec) error {
	// A sandbox that has been used before may hold an agent's git config.
	command := sandbox.Command{Env: []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=http:https"}}
	if filepath.IsAbs(spec.Source) {
		command.Readable, command.Env[2] = []string{spec.Source}, "GIT_ALLOW_PROTOCOL=file"
	}
	if spec.Token != "" {
		// With no redirects, the header goes to no other host.
		command.Env = append(command.Env, "GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=http.followRedirects", "GIT_CONFIG_VALUE_0=false",
			"GIT_CONFIG_KEY_1=http.extraHeader",
			"GIT_CONFIG_VALUE_1=Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("x-access-token:"+spec.Token)))
	}
	// Without --no-local, the clone's objects would be hard links to the source's, which the agent could then change.
	steps := [][]string{{"git", "clone", "--quiet", "--no-local", "--template=", "--", spec.Source, "."}}
	if spec.Ref != "" {
		steps = append(steps, []string{"git", "checkout", "--quiet", spec.Ref, "--"})
	}
	for _, command.Args = range steps {
		if err := sandbox.Succeed(ctx, box, command); err != nil {
			return fmt.Errorf("git %s: %w", command.Args[1], err)
		}
	}
	return nil
}

// Verify implements Kind.
func (Git) Verify(ctx context.Context, box sandbox.Sandbox, _ Spec) error {
	if _, err := box.ReadFile(ctx, ".git/HEAD", 4096); err != nil {
		return fmt.Errorf("the folder exists and is not a git clone; Reins clones only into a folder that it makes (%w)", err)
	}
	return nil
}
