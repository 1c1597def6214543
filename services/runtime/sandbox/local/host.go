package local

import (
	"cmp"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins-dev/reins/services/runtime/sandbox/internal/launcher"
	"github.com/reins-dev/reins/services/runtime/sandbox/internal/realpath"
)

// host is what commands get of this machine: its programs, and no one's secrets.
type host struct {
	home     string
	readable []string
	// programs are links on PATH, whose targets need their toolchains.
	programs []string
	// private lies inside something readable.
	private []string
	env     map[string]string
	limits  launcher.Limits
}

// systemPaths are patterns. /etc is opened file by file, since services keep secrets there under any name and mode.
const systemPaths = `/usr /bin /sbin /lib /lib32 /lib64 /nix/store /proc
	/sys/devices/system/cpu /sys/devices/system/node /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage
	/etc/ld.so.* /etc/ld-musl-* /etc/alternatives /etc/passwd /etc/group /etc/nsswitch.conf /etc/shells
	/etc/hosts /etc/host.conf /etc/hostname /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols
	/etc/localtime /etc/timezone /etc/locale.alias /etc/os-release /etc/debian_version /etc/lsb-release
	/etc/mime.types /etc/magic /etc/terminfo /etc/inputrc /etc/fonts
	/etc/profile /etc/profile.d /etc/bash.bashrc /etc/bashrc /etc/zsh
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf
	/etc/python3* /etc/perl /etc/java* /etc/maven/m2.conf /etc/maven/logging`

// toolchainParts lie beside a bin or shims folder. Their parent stays closed: ~/.cargo holds a login too.
const toolchainParts = `bin shims lib lib64 libexec include share pyvenv.cfg ssl/cacert.pem ssl/cert.pem ssl/openssl.cnf
	version versions installs plugins pyenv.d rbenv.d completions Cellar opt tools/image`

func surveyHost(home string) *host {
	h := &host{home: home, env: map[string]string{}, limits: launcher.HostLimits()}
	for pattern := range strings.FieldsSeq(systemPaths) {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		h.readable = append(h.readable, matches...)
	}
	h.private = []string{"/usr/local/etc", "/usr/etc", "/usr/src"}
	for name := range strings.FieldsSeq("LANG LC_ALL TZ USER LOGNAME PYENV_VERSION SYSTEMROOT COMSPEC PATHEXT") {
		if value := os.Getenv(name); value != "" {
			h.env[name] = value
		}
	}
	for name := range strings.FieldsSeq("GOROOT JAVA_HOME SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS") {
		if path := os.Getenv(name); filepath.IsAbs(path) {
			h.env[name], h.readable = path, append(h.readable, path)
		}
	}
	h.addSearchPath()
	h.addCaches()
	return h
}

func (h *host) addSearchPath() {
	folders := slices.DeleteFunc(filepath.SplitList(cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")),
		func(folder string) bool { return !filepath.IsAbs(folder) })
	h.env["PATH"] = strings.Join(folders, string(filepath.ListSeparator))
	for _, folder := range folders {
		h.readable = append(h.readable, h.toolchain(filepath.Clean(folder))...)
		// A folder such as ~/.local/bin holds only links to toolchains.
		for name := range strings.FieldsSeq("git go node npm python python3 cargo java curl make") {
			if program, links := realpath.Resolve(filepath.Join(folder, name)); len(links) > 0 && exists(program) {
				h.programs = append(h.programs, filepath.Join(folder, name))
			}
		}
	}
}

// toolchain returns a folder of programs and what those need.
func (h *host) toolchain(bin string) []string {
	root := filepath.Dir(bin)
	switch name := filepath.Base(bin); {
	case name != "bin" && name != "shims", root == h.home, root == filepath.Dir(root):
		return []string{bin}
	case root == filepath.Join(h.home, ".local"): // its share folder holds logins
		return []string{bin, filepath.Join(root, "lib")}
	case exists(filepath.Join(root, "src", "runtime")) && exists(filepath.Join(root, "pkg", "tool")), // Go
		exists(filepath.Join(root, "lib", "jrt-fs.jar")): // Java
		return []string{root}
	}
	var paths []string
	for part := range strings.FieldsSeq(toolchainParts) {
		if path := filepath.Join(root, part); exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (h *host) addCaches() {
	if h.home == "" {
		return
	}
	inHome := func(path string) string { return filepath.Join(h.home, path) }
	gopath, _, _ := strings.Cut(cmp.Or(os.Getenv("GOPATH"), inHome("go")), string(filepath.ListSeparator))
	modules := cmp.Or(os.Getenv("GOMODCACHE"), filepath.Join(gopath, "pkg", "mod"))
	// Go writes to its module cache, so the agent has its own, and the host's serves it as the first proxy.
	if downloads := filepath.Join(modules, "cache", "download"); filepath.IsAbs(downloads) && exists(downloads) {
		h.readable = append(h.readable, downloads)
		h.env["GOPROXY"] = (&url.URL{Scheme: "file", Path: filepath.ToSlash(downloads)}).String() + "," + defaultGoProxy()
	}
	if rustup := cmp.Or(os.Getenv("RUSTUP_HOME"), inHome(".rustup")); exists(rustup) {
		h.env["RUSTUP_HOME"], h.readable = rustup, append(h.readable, rustup)
	}
	h.readable = append(h.readable, inHome(".npm/_cacache"), inHome(".cargo/registry"), inHome(".m2/repository"))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// defaultGoProxy is the one that the Go on PATH ships with. The server's own setting may hold a password.
func defaultGoProxy() string {
	program, _ := exec.LookPath("go")
	program, _ = filepath.EvalSymlinks(program)
	defaults, _ := os.ReadFile(filepath.Join(filepath.Dir(program), "..", "go.env"))
	for line := range strings.Lines(string(defaults)) {
		if value, found := strings.CutPrefix(line, "GOPROXY="); found && program != "." {
			return strings.TrimSpace(value)
		}
	}
	return "direct"
}
