package local_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
)

// act does what a shell script cannot.
func act(part string, args []string) error {
	switch part {
	case "dial":
		_, err := net.Dial(args[0], args[1])
		return err
	case "listen":
		_, err := net.Listen(args[0], args[1])
		return err
	case "echo":
		return echoToSelf(args[0], args[1])
	case "get":
		return getThroughProxy(args[0])
	case "terminal":
		return useTerminal()
	case "calls":
		return tryCalls(args[0], args[1], args[2])
	case "serve":
		return serve(args[0], args[1], args[2] == "true")
	case "cmdline":
		shown, err := os.ReadFile("/proc/self/cmdline")
		fmt.Println(strings.Split(string(shown), "\x00")[3:3+len(args)], args)
		return err
	case "pod":
		return enterPod(args)
	}
	return fmt.Errorf("no part named %q", part)
}

func echoToSelf(network, address string) error {
	listener, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	go func() {
		if conn, err := listener.Accept(); err == nil {
			fmt.Fprint(conn, "echo")
			conn.Close()
		}
	}()
	conn, err := net.Dial(network, listener.Addr().String())
	if err != nil {
		return err
	}
	if _, err := io.Copy(os.Stdout, conn); err != nil {
		return err
	}
	// A copy of the socket left in the launcher would keep the address taken.
	listener.Close()
	_, err = net.Listen(network, listener.Addr().String())
	return err
}

func getThroughProxy(address string) error {
	proxy, err := url.Parse(os.Getenv("HTTP_PROXY"))
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}).Get(address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	fmt.Print(response.StatusCode)
	return nil
}

// newTerminal returns the near end of a terminal and the far end's name.
func newTerminal() (*os.File, string, error) {
	near, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, "", err
	}
	index, err := unix.IoctlGetUint32(int(near.Fd()), unix.TIOCGPTN)
	return near, fmt.Sprint("/dev/pts/", index), errors.Join(err, unix.IoctlSetPointerInt(int(near.Fd()), unix.TIOCSPTLCK, 0))
}

// useTerminal opens the far end by name, as musl does.
func useTerminal() error {
	near, name, err := newTerminal()
	if err != nil {
		return err
	}
	far, err := os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	fmt.Fprint(far, "typed")
	_, err = io.CopyN(os.Stdout, near, 5)
	return err
}

// tryCalls names each call that does not end as it should. All three arguments are the test's own.
func tryCalls(testPID, testFile, testTerminal string) error {
	pid, _ := strconv.Atoi(testPID)
	var failures []error
	expect := func(name string, want, got error) {
		if !errors.Is(got, want) {
			failures = append(failures, fmt.Errorf("%s: got %v", name, got)) //nolint:errorlint // got may be nil
		}
	}
	second := func(_ any, err error) error { return err }
	raw := func(number, a, b, c uintptr) error {
		_, _, errno := unix.Syscall(number, a, b, c)
		return errno
	}

	expect("UDP", unix.EACCES, second(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)))
	expect("raw socket", unix.EACCES, second(unix.Socket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_ICMP)))
	expect("vsock", unix.EACCES, second(unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0)))
	expect("MPTCP", unix.EPROTONOSUPPORT, second(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP)))
	expect("Unix datagrams", unix.EACCES, second(unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0)))
	expect("datagram pair", unix.EACCES, second(unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)))
	expect("stream pair", nil, second(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)))
	tcp, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	expect("TCP", nil, err)
	if device, _ := unix.GetsockoptString(tcp, unix.SOL_SOCKET, unix.SO_BINDTODEVICE); device != "lo" {
		failures = append(failures, fmt.Errorf("a TCP socket is tied to %q", device))
	}
	expect("leaving loopback", unix.EPERM, unix.BindToDevice(tcp, ""))
	expect("fast open", unix.EOPNOTSUPP, unix.Send(tcp, []byte("x"), unix.MSG_FASTOPEN))

	expect("io_uring", unix.ENOSYS, raw(unix.SYS_IO_URING_SETUP, 0, 0, 0))
	expect("keyring", unix.ENOSYS, raw(unix.SYS_ADD_KEY, 0, 0, 0))
	expect("System V memory", unix.ENOSYS, second(unix.SysvShmGet(unix.IPC_PRIVATE, 0, 0)))
	expect("user namespace", unix.EPERM, unix.Unshare(unix.CLONE_NEWUSER))
	expect("TIOCSTI", unix.EPERM, raw(unix.SYS_IOCTL, 0, unix.TIOCSTI, 0))
	expect("another terminal", unix.EACCES, second(unix.Open(testTerminal, unix.O_RDWR|unix.O_NOCTTY, 0)))

	var limit unix.Rlimit
	others := map[string]int{"server": pid, "launcher": os.Getppid()}
	if os.Getppid() == 1 { // In a namespace the server has no id.
		delete(others, "server")
	}
	for name, pid := range others {
		expect("signal to the "+name, unix.EPERM, unix.Kill(pid, 0))
		expect("limits of the "+name, unix.EPERM, unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit))
		expect("environment of the "+name, unix.EACCES, second(os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))))
		expect("memory of the "+name, unix.EACCES, second(os.Open(fmt.Sprintf("/proc/%d/mem", pid))))
	}
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", os.Getppid()))
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		expect("signal to a thread of the launcher", unix.EPERM, unix.Tgkill(os.Getppid(), id, 0))
	}
	expect("own limits", nil, unix.Prlimit(os.Getpid(), unix.RLIMIT_NOFILE, nil, &limit))

	readable, err := unix.Open(testFile, unix.O_RDONLY, 0)
	expect("open a readable file", nil, err)
	expect("fchmod", unix.EACCES, unix.Fchmod(readable, 0o600))
	expect("fchown", unix.EACCES, unix.Fchown(readable, -1, os.Getgid()))
	expect("utimes", unix.EACCES, unix.Utimes(testFile, nil))
	expect("truncate", unix.EACCES, unix.Truncate(testFile, 0))
	expect("xattr", unix.EOPNOTSUPP, unix.Setxattr(testFile, "user.a", []byte("b"), 0))
	var flags int
	expect("file flags", unix.ENOTTY, raw(unix.SYS_IOCTL, uintptr(readable), unix.FS_IOC_SETFLAGS, uintptr(unsafe.Pointer(&flags))))
	expect("set-id file", unix.EPERM, second(unix.Open("set-id", unix.O_CREAT|unix.O_WRONLY, 0o4755)))
	return errors.Join(failures...)
}

// serve stands for a Reins server with a command running.
func serve(workspace, state string, unconfined bool) error {
	box, err := local.Open(sandbox.Spec{Workspace: workspace, StateDir: state, Unconfined: unconfined})
	if err != nil {
		return err
	}
	command := script(daemonScript + "wait")
	command.Stdout = os.Stdout
	process, err := box.Start(context.Background(), command)
	if err != nil {
		return err
	}
	_, err = process.Wait()
	return err
}
