package runtime

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/internal/engine"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/site"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const (
	usualCommandTime = 30 * time.Second
	maxCommandOutput = 256 << 10
)

// audited records an act of the caller's. With an idempotency key, the act begins at most once.
func (s *Service) audited(ctx context.Context, key journal.Key, request agentRequest, operation string, input any, do func() (string, error)) (err error) {
	act := engine.Act{Operation: operation, By: callerName(ctx), Input: input}
	if given := auth.IdempotencyKey(ctx); given != "" {
		if act.Once, err = journal.NewOnce(key.Tenant, act.By, fmt.Sprintf("begun %x", sha256.Sum256([]byte(given))), request, &emptypb.Empty{}); err != nil {
			return err
		}
	}
	return s.engine.Audited(ctx, key, act, do)
}

// blame says which field a sandbox's refusal is about.
func blame(ctx context.Context, field string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.NotFound, "%s: %v", field, err)
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.Forbidden, "%s: %v", field, err)
	}
	return site.Blame(ctx, field, err)
}

// able returns a sandbox as one with an optional ability.
func able[Ability any](box sandbox.Sandbox, to string) (Ability, error) {
	ability, ok := box.(Ability)
	if !ok {
		return ability, fault.Field("agent", "its sandbox provider cannot %s", to)
	}
	return ability, nil
}

// RunCommand implements RuntimeService.
func (s *Service) RunCommand(ctx context.Context, request *runtimev1.RunCommandRequest) (*runtimev1.RunCommandResponse, error) {
	key, keyErr := agentKey(ctx, request)
	wait, waitErr := limits.Wait(request.Wait)
	if err := cmp.Or(keyErr, waitErr, limits.RequiredText("args", strings.Join(request.Args, " "), limits.Command), limits.Size("dir", request.Dir, limits.Path),
		limits.Size("env", strings.Join(request.Env, " "), limits.Command), limits.Size("stdin", request.Stdin, limits.File)); err != nil {
		return nil, err
	}
	input := map[string]any{"args": request.Args}
	var names []string
	for i, pair := range request.Env {
		name, _, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, fault.Field("env", "entry %d is not NAME=value", i+1)
		}
		names = append(names, name)
		input["env"] = names
	}
	if request.Dir != "" {
		input["dir"] = request.Dir
	}
	if request.Stdin != "" {
		input["stdinSha256"] = fmt.Sprintf("%x", sha256.Sum256([]byte(request.Stdin)))
	}
	reply := &runtimev1.RunCommandResponse{}
	err := s.actOnce(ctx, request, reply, func() error {
		return s.engine.InSandbox(ctx, key, func(box sandbox.Sandbox) error {
			return s.audited(ctx, key, request, "run", input, func() (string, error) {
				return runCommand(ctx, box, request, cmp.Or(wait, usualCommandTime), reply)
			})
		})
	})
	return reply, s.orElsewhere(ctx, runtimev1.RuntimeService_RunCommand_FullMethodName, request, reply, err)
}

func runCommand(ctx context.Context, box sandbox.Sandbox, request *runtimev1.RunCommandRequest, limit time.Duration, reply *runtimev1.RunCommandResponse) (string, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	stdout, stderr := harness.NewOutput(maxCommandOutput), harness.NewOutput(maxCommandOutput)
	code, err := sandbox.Run(limited, box, sandbox.Command{
		Args: request.Args, Dir: request.Dir, Env: request.Env, Stdin: strings.NewReader(request.Stdin), Stdout: stdout, Stderr: stderr,
	})
	reply.ExitCode, reply.Stdout, reply.Stderr = int32(code), strings.ToValidUTF8(stdout.String(), "\uFFFD"), strings.ToValidUTF8(stderr.String(), "\uFFFD")
	if reply.TimedOut = err != nil && limited.Err() != nil && ctx.Err() == nil; reply.TimedOut {
		return fmt.Sprintf("killed after %s", limit), nil
	}
	return fmt.Sprintf("exit status %d", code), site.Blame(ctx, "args", err)
}

// ReadFile implements RuntimeService.
func (s *Service) ReadFile(ctx context.Context, request *runtimev1.ReadFileRequest) (*runtimev1.ReadFileResponse, error) {
	key, err := agentKey(ctx, request)
	if err := cmp.Or(err, limits.RequiredText("path", request.Path, limits.Path)); err != nil {
		return nil, err
	}
	reply := &runtimev1.ReadFileResponse{}
	err = s.engine.InSandbox(ctx, key, func(box sandbox.Sandbox) (err error) {
		reply.Content, err = box.ReadFile(ctx, request.Path, limits.File)
		return blame(ctx, "path", err)
	})
	return reply, s.orElsewhere(ctx, runtimev1.RuntimeService_ReadFile_FullMethodName, request, reply, err)
}

// WriteFile implements RuntimeService.
func (s *Service) WriteFile(ctx context.Context, request *runtimev1.WriteFileRequest) (*runtimev1.WriteFileResponse, error) {
	key, err := agentKey(ctx, request)
	if err := cmp.Or(err, limits.RequiredText("path", request.Path, limits.Path), limits.Size("content", string(request.Content), limits.File)); err != nil {
		return nil, err
	}
	input := map[string]any{"path": request.Path, "size": len(request.Content), "sha256": fmt.Sprintf("%x", sha256.Sum256(request.Content))}
	reply := &runtimev1.WriteFileResponse{}
	err = s.actOnce(ctx, request, reply, func() error {
		return s.engine.InSandbox(ctx, key, func(box sandbox.Sandbox) error {
			return s.audited(ctx, key, request, "write", input, func() (string, error) {
				return "", blame(ctx, "path", box.WriteFile(ctx, request.Path, request.Content))
			})
		})
	})
	return reply, s.orElsewhere(ctx, runtimev1.RuntimeService_WriteFile_FullMethodName, request, reply, err)
}

// ListFiles implements RuntimeService.
func (s *Service) ListFiles(ctx context.Context, request *runtimev1.ListFilesRequest) (*runtimev1.ListFilesResponse, error) {
	key, keyErr := agentKey(ctx, request)
	size, sizeErr := limits.PageSize(request.Limit)
	if err := cmp.Or(keyErr, sizeErr, limits.Size("path", request.Path, limits.Path)); err != nil {
		return nil, err
	}
	// The cursor is in hex, since a name can be any bytes.
	after, err := hex.DecodeString(request.Cursor)
	if err != nil {
		return nil, fault.Field("cursor", "is not one that this list gave")
	}
	reply := &runtimev1.ListFilesResponse{}
	err = s.engine.InSandbox(ctx, key, func(box sandbox.Sandbox) error {
		lister, err := able[sandbox.Lister](box, "list files")
		if err != nil {
			return err
		}
		files, err := lister.ListFiles(ctx, cmp.Or(request.Path, "."), string(after), size+1)
		if len(files) > size {
			files, reply.Next = files[:size], fmt.Sprintf("%x", files[size-1].Name)
		}
		types := map[fs.FileMode]string{0: "file", fs.ModeDir: "directory", fs.ModeSymlink: "symlink"}
		for _, file := range files {
			reply.Items = append(reply.Items, &runtimev1.FileInfo{
				Name: strings.ToValidUTF8(file.Name, "\uFFFD"), Type: cmp.Or(types[file.Mode.Type()], "other"), Size: file.Size, ModifiedAt: timestamppb.New(file.Modified),
			})
		}
		return blame(ctx, "path", err)
	})
	return reply, s.orElsewhere(ctx, runtimev1.RuntimeService_ListFiles_FullMethodName, request, reply, err)
}

// WatchFiles implements RuntimeService.
func (s *Service) WatchFiles(request *runtimev1.WatchFilesRequest, stream grpc.ServerStreamingServer[runtimev1.WatchFilesResponse]) error {
	ctx := stream.Context()
	key, err := agentKey(ctx, request)
	if err := cmp.Or(err, limits.Size("path", request.Path, limits.Path)); err != nil {
		return err
	}
	send := func(report *runtimev1.WatchReport) error {
		if report.GetReady() {
			// The gateway answers once it has this header. It is empty since the stream cannot be resumed.
			if err := stream.SendHeader(metadata.Pairs("reins-cursor", "")); err != nil {
				return err
			}
		}
		return stream.Send(&runtimev1.WatchFilesResponse{Report: report})
	}
	err = s.engine.WatchFiles(ctx, key, plan.Watch{Path: cmp.Or(request.Path, "."), Recursive: request.Recursive}, send)
	return s.passOn(ctx, blame(ctx, "path", err), "", func(ctx context.Context, peer Peer) error {
		reports, err := runtimev1.NewRuntimeServiceClient(peer).WatchFiles(ctx, request)
		for err == nil {
			var next *runtimev1.WatchFilesResponse
			if next, err = reports.Recv(); err == nil {
				err = send(next.GetReport())
			}
		}
		return err
	})
}
