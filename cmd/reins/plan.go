package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/plan"
)

func planFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVarP(file, "file", "f", "", "the `plan`, in YAML or JSON; - reads standard input")
	_ = cmd.MarkFlagFilename("file", "yaml", "yml", "json")
}

// readPlan checks a plan where its line numbers are known, and resolves a relative root against the file's folder.
func readPlan(file string) (*plan.Plan, error) {
	text, err := readText(file, limits.Plan)
	if err != nil {
		return nil, err
	}
	parsed, err := plan.Parse([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if source := parsed.Workspace.Repository; source == "." || source == ".." || strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../") {
		if parsed.Workspace.Repository, err = filepath.Abs(filepath.Join(filepath.Dir(file), source)); err != nil {
			return nil, err
		}
	}
	// A root that starts with a slash is absolute on the server, whatever system this is.
	if root := parsed.Workspace.Root; root != "" && !filepath.IsAbs(root) && !path.IsAbs(filepath.ToSlash(root)) {
		if strings.HasPrefix(root, "~") || strings.HasPrefix(root, "$") {
			return nil, fmt.Errorf("%s: workspace.root: %q is not expanded; write the folder's whole path", file, root)
		}
		parsed.Workspace.Root, err = filepath.Abs(filepath.Join(filepath.Dir(file), root))
	}
	return parsed, err
}

func (c *call) apply(ctx context.Context, p *plan.Plan) (*runtimev1.Agent, error) {
	reply, err := c.Runtime.ApplyAgent(ctx, &runtimev1.ApplyAgentRequest{Agent: p.Name, Plan: string(exactjson.Encode(p))})
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		// The server saw one line of JSON, which is not what the user wrote.
		refusal.Message = strings.TrimPrefix(refusal.Message, "line 1: ")
	}
	return reply.GetAgent(), err
}
