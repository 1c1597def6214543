package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/limits"
)

// planText is a plan on its way to the server. Its values are named by paths, such as "harness.kind".
type planText struct {
	json json.RawMessage
	// source is the file as it was written, until a value is set. The server's errors then have its line numbers.
	source string
}

func planFlag(cmd *cobra.Command) *string {
	path := cmd.Flags().StringP("file", "f", "", "the `plan`, in YAML or JSON; - reads standard input")
	_ = cmd.MarkFlagFilename("file", "yaml", "yml", "json")
	return path
}

// readPlan checks a plan file, and resolves a relative workspace.root against the file's folder.
func readPlan(path string) (*planText, error) {
	source, err := readText(path, limits.Plan)
	if err != nil {
		return nil, err
	}
	var parsed any
	if err := yaml.Unmarshal([]byte(source), &parsed); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	text := &planText{source: source}
	if text.json, err = json.Marshal(parsed); err != nil {
		return nil, err
	}
	if root := text.get("workspace.root"); root != "" && !filepath.IsAbs(root) && root[0] != '/' {
		if root, err = filepath.Abs(filepath.Join(filepath.Dir(path), root)); err != nil {
			return nil, err
		}
		text.set("workspace.root", root)
	}
	return text, nil
}

func (p *planText) request() *runtimev1.ApplyAgentRequest {
	if p.source != "" {
		return &runtimev1.ApplyAgentRequest{Agent: p.get("name"), Plan: p.source}
	}
	return &runtimev1.ApplyAgentRequest{Agent: p.get("name"), Plan: string(p.json)}
}

// decode reads the value at a path, if there is one.
func (p *planText) decode(path string, into any) {
	value := p.json
	for key := range strings.SplitSeq(path, ".") {
		value = objectOf(value)[key]
	}
	_ = json.Unmarshal(value, into)
}

func (p *planText) get(path string) (value string) {
	p.decode(path, &value)
	return value
}

// set replaces the value at a path, or removes it if value is nil.
func (p *planText) set(path string, value any) {
	p.json, p.source = with(p.json, strings.Split(path, "."), value), ""
}

func with(text json.RawMessage, path []string, value any) json.RawMessage {
	if len(path) == 0 {
		return exactjson.Encode(value)
	}
	object := objectOf(text)
	object[path[0]] = with(object[path[0]], path[1:], value)
	if len(path) == 1 && value == nil {
		delete(object, path[0])
	}
	return exactjson.Encode(object)
}

func objectOf(text json.RawMessage) map[string]json.RawMessage {
	var object map[string]json.RawMessage
	if json.Unmarshal(text, &object) != nil || object == nil {
		return map[string]json.RawMessage{}
	}
	return object
}
