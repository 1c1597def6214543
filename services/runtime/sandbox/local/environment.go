package local

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// environment is built up from nothing, so a secret of the server's cannot be forgotten in it.
func (b *box) environment(extra []string) (map[string]string, error) {
	env := map[string]string{
		"HOME": b.layout.Home, "USERPROFILE": b.layout.Home,
		"TMPDIR": b.layout.Temp, "TMP": b.layout.Temp, "TEMP": b.layout.Temp,
		"LANG": "C.UTF-8",
		// The system's git config may hold credentials.
		"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1",
		// A read-only module cache would keep the agent's folder from being deleted.
		"GOFLAGS": "-modcacherw",
	}
	maps.Copy(env, b.host.env)
	if !b.unconfined {
		for name, value := range map[string]string{"HTTP_PROXY": b.proxy.URL(), "HTTPS_PROXY": b.proxy.URL(), "NO_PROXY": "localhost,127.0.0.1,::1"} {
			env[name], env[strings.ToLower(name)] = value, value
		}
		env["NODE_USE_ENV_PROXY"] = "1"
	}
	for i, pair := range extra {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("entry %d of the command's environment is not NAME=value", i+1)
		}
		env[name] = value
	}
	env["REINS_PATH"] = env["PATH"]
	return env, nil
}

// furnish makes the agent's own folders, and leaves alone what the agent has put there.
func furnish(layout sandbox.Layout) error {
	if err := errors.Join(os.MkdirAll(layout.Home, 0o700), os.MkdirAll(layout.Temp, 0o700)); err != nil {
		return err
	}
	home, err := os.OpenRoot(layout.Home)
	if err != nil {
		return err
	}
	defer home.Close()
	for name, content := range map[string]string{
		".profile":   "# /etc/profile resets PATH in a login shell.\nexport PATH=\"$REINS_PATH\"\n",
		".gitconfig": "[user]\n\tname = Reins agent\n\temail = agent@reins.invalid\n",
	} {
		file, err := home.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return err
		}
		_, err = file.WriteString(content)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}
