//go:build unix

package spritetest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/coder/websocket"
)

func killGroup(pid int) { _ = syscall.Kill(-pid, syscall.SIGKILL) }

type frames struct {
	conn   *websocket.Conn
	stream byte
}

func (f frames) Write(p []byte) (int, error) {
	_ = f.conn.Write(context.Background(), websocket.MessageBinary, append([]byte{f.stream}, p...)) // A command outlives its caller.
	return len(p), nil
}

func (s *Server) exec(found *sprite, w http.ResponseWriter, r *http.Request) {
	if !hasQuery(w, r, []string{"cmd"}, "path", "dir", "stdin", "env", "max_run_after_disconnect") {
		return
	}
	query := r.URL.Query()
	grace, err := time.ParseDuration(cmp.Or(query.Get("max_run_after_disconnect"), "10s"))
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	conn.SetReadLimit(1 << 20)
	defer conn.Close(websocket.StatusNormalClosure, "")
	command := exec.Command(query["cmd"][0], query["cmd"][1:]...)
	command.Dir, command.Env = cmp.Or(query.Get("dir"), found.home), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + found.home}
	if query.Has("env") {
		command.Env = query["env"]
	}
	command.Stdout, command.Stderr, command.SysProcAttr = frames{conn, 1}, frames{conn, 2}, &syscall.SysProcAttr{Setpgid: true}
	stdin, _ := command.StdinPipe()
	if err := command.Start(); err != nil {
		fmt.Fprint(frames{conn, 2}, err)
		_, _ = frames{conn, 3}.Write([]byte{127})
		return
	}
	if query.Get("stdin") != "true" {
		stdin.Close()
	}
	pid := command.Process.Pid
	s.mu.Lock()
	found.sessions[pid] = true
	s.mu.Unlock()
	_ = conn.Write(r.Context(), websocket.MessageText, fmt.Appendf(nil, `{"type":"session_info","session_id":%d,"is_owner":true,"tty":false}`, pid))
	go func() {
		for {
			kind, frame, err := conn.Read(context.Background())
			switch {
			case err != nil:
				if grace > 0 {
					time.AfterFunc(grace, func() { s.end(found, pid) })
				}
				return
			case kind == websocket.MessageBinary && len(frame) > 0 && frame[0] == 0:
				_, _ = stdin.Write(frame[1:])
			case kind == websocket.MessageBinary && len(frame) == 1 && frame[0] == 4:
				stdin.Close()
			default:
				_ = conn.Close(websocket.StatusUnsupportedData, "unknown frame")
			}
		}
	}()
	_ = command.Wait()
	s.mu.Lock()
	delete(found.sessions, pid)
	s.mu.Unlock()
	_, _ = frames{conn, 3}.Write([]byte{byte(command.ProcessState.ExitCode())})
}

// end kills only what this server started and is still running.
func (s *Server) end(found *sprite, pid int) (running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if running = found.sessions[pid]; running {
		killGroup(pid)
	}
	return running
}

func (s *Server) kill(found *sprite, w http.ResponseWriter, r *http.Request) {
	if !hasQuery(w, r, nil, "signal", "timeout") {
		return
	}
	if pid, _ := strconv.Atoi(r.PathValue("id")); !s.end(found, pid) {
		refuse(w, http.StatusGone, "the session has exited")
		return
	}
	reply(w, map[string]string{"type": "complete"})
}
