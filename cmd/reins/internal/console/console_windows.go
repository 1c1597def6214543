package console

import (
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

const defaultEditor = "notepad"

func readable(within time.Duration) (bool, error) {
	event, err := windows.WaitForSingleObject(windows.Stdin, uint32(within.Milliseconds()))
	return event == windows.WAIT_OBJECT_0, err
}

// Discard drops all that has been typed and not read.
func Discard() error { return windows.FlushConsoleInputBuffer(windows.Stdin) }

func editorCommand(editor, path string) *exec.Cmd {
	command := exec.Command("cmd")
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /s /c "` + editor + ` "` + path + `""`}
	return command
}
