package deploy

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/internal/testenv/servers"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
)

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// containerOf does what a kubelet would with a role's volumes and secrets.
func (s *site) containerOf(all objects, role string) container {
	t, workload := s.t, all.workload(s.t, role)
	spec := workload.Spec.Template.Spec
	require.Len(t, spec.Containers, 1)
	c := container{args: spec.Containers[0].Args, uid: spec.Security.User, gid: spec.Security.Group, mounts: map[string]string{}}
	for _, variable := range spec.Containers[0].Env {
		if from := variable.From.Secret; from != nil {
			require.Equal(t, "reins", from.Name)
			if from.Optional && s.secrets[from.Key] == "" {
				continue
			}
			require.Contains(t, s.secrets, from.Key)
			variable.Value = s.secrets[from.Key]
		}
		c.env = append(c.env, variable.Name+"="+variable.Value)
	}
	volumes := map[string]string{}
	for _, claim := range workload.Spec.Claims {
		volumes[claim.Metadata.Name] = s.volume(spec.Security.FSGroup, 0o775|fs.ModeSetgid, nil)
	}
	for _, volume := range spec.Volumes {
		if volume.Secret.Name == "reins-tls" {
			cert := read(t, s.certificate.Cert)
			volumes[volume.Name] = s.volume(0, 0o755, map[string]string{"tls.crt": cert, "ca.crt": cert, "tls.key": read(t, s.certificate.Key)})
		} else {
			volumes[volume.Name] = s.volume(0, 0o755, all.find(t, volume.ConfigMap.Name, "ConfigMap").Data)
		}
	}
	for _, mount := range spec.Containers[0].Mounts {
		require.Contains(t, volumes, mount.Name)
		c.mounts[mount.Path] = volumes[mount.Name]
	}
	return c
}

// send returns the status and body of a request, which carries the admin's token and no certificate.
func (s *site) send(method, url, body string) (int, string) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read(s.t, s.certificate.Cert)))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+s.secrets["REINS_ADMIN_TOKEN"])
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(text)
}

// approveACommand runs a command that shows how it is confined, and stops the runtime while it runs.
func (s *site) approveACommand(gateway string, runtime container) {
	t := s.t
	if err := local.CanConfine(); err != nil {
		testenv.Missing(t, "this system cannot confine a command: %v", err)
	}
	call := func(method, path, body string) string {
		status, reply := s.send(method, gateway+path, body)
		require.Equal(t, http.StatusOK, status, "%s: %s", path, reply)
		return reply
	}
	data := filepath.Join(runtime.mounts["/data"], "reins")
	command, _ := json.Marshal(fmt.Sprintf(`set -e; git init -q; mkdir -p a/b; chmod -R go-rwx a; cp -a a c; git commit -q --allow-empty -m x
touch begun; until [ -e finish ]; do sleep 0.02; done
cat %s/replica.id || echo "confined as $(id -u)"`, data))
	call("PUT", "/v1/agents/worker", `{"name": "worker", "harness": {"kind": "native", "model": {"provider": "scripted",
		"script": [{"tool": "shell", "input": {"command": `+string(command)+`}}, {"text": "done"}]}}}`)
	const turns = "/v1/agents/worker/sessions/s/turns"
	var turn struct{ PendingIDs []string }
	require.NoError(t, json.Unmarshal([]byte(call("POST", turns+"?wait=60s", `{"text": "go", "turnId": "t"}`)), &turn))
	require.Len(t, turn.PendingIDs, 1)
	pending := "/v1/pending/" + turn.PendingIDs[0]
	call("POST", pending+"/decision", `{"kind": "approve"}`)

	var begun []string
	for deadline := time.Now().Add(patience); begun == nil; time.Sleep(20 * time.Millisecond) {
		begun, _ = filepath.Glob(filepath.Join(data, "agents/*/*/workspace/begun"))
		require.NotContains(t, call("GET", pending+"/trace", ""), `"result"`)
		require.True(t, time.Now().Before(deadline), "the command did not begin")
	}
	process, stopped := s.processes[server.Runtime], make(chan error)
	go func() { stopped <- process.Stop() }()
	assert.Eventually(t, func() bool { return strings.Contains(process.Log(), "Reins is stopping") }, patience, 5*time.Millisecond)
	assert.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(begun[0]), "finish"), nil, 0o600))
	require.NoError(t, <-stopped)
	require.NoError(t, process.Start())

	for _, path := range []string{turns + "/t?wait=60s", pending + "/trace", "/v1/audit/entries"} {
		require.Eventually(t, func() bool { // Each role finds the runtime again by itself.
			status, _ := s.send("GET", gateway+path, "")
			return status == http.StatusOK
		}, patience, 50*time.Millisecond)
	}
	assert.Contains(t, call("GET", turns+"/t?wait=60s", ""), `"status":"completed"`)
	assert.Contains(t, call("GET", pending+"/trace", ""), fmt.Sprint("confined as ", cmp.Or(os.Getuid(), runtime.uid)))
	assert.Contains(t, call("GET", "/v1/audit/entries?kind=execution.finished", ""), `"outcome":"done"`)
	for role, process := range s.processes {
		assert.NoError(t, process.Stop(), role)
	}
}

func TestEachRoleRunsWithItsManifestsArgumentsAndEnvironment(t *testing.T) {
	for _, overlay := range []string{"development", "production"} {
		t.Run(overlay, func(t *testing.T) {
			t.Parallel()
			all, s := parse(t, render(t, overlay)), newSite(t)
			containers, urls := map[string]container{}, map[string]string{}
			for _, role := range server.Roles() {
				containers[role] = s.containerOf(all, role)
				s.start(role, containers[role])

				workload, service := all.workload(t, role), all.find(t, role, "Service")
				spec, ports := workload.Spec.Template.Spec.Containers[0], map[string]string{}
				for _, port := range spec.Ports {
					ports[port.Name] = strconv.Itoa(port.Number)
				}
				// The test's addresses skip the Service, so it must lead to the same place.
				require.NotEmpty(t, service.Spec.Selector)
				for key, value := range service.Spec.Selector {
					assert.Equal(t, value, workload.Spec.Template.Metadata.Labels[key])
				}
				for _, port := range service.Spec.Ports {
					assert.Equal(t, strconv.Itoa(port.Port), ports[port.Target])
				}
				for _, p := range []probe{spec.Startup, spec.Liveness, spec.Readiness} {
					urls[role] = strings.ToLower(cmp.Or(p.Get.Scheme, "http")) + "://" + s.addr(role, ports[p.Get.Port])
					status, reply := s.send("GET", urls[role]+p.Get.Path, "")
					assert.Equal(t, http.StatusOK, status, "%s %s: %s", role, p.Get.Path, reply)
				}
				_, metrics := s.send("GET", "http://"+s.addr(role, ports["metrics"])+"/metrics", "")
				assert.Contains(t, metrics, "go_goroutines")
			}
			if overlay == "production" {
				_, reply := s.send("GET", urls[server.Runtime]+"/v1/agents", "")
				assert.Contains(t, reply, "needs a client certificate")
			}
			s.approveACommand(urls[server.Gateway], containers[server.Runtime])
		})
	}
}

func TestEachRoleRunsWithTheComposeFilesArgumentsAndEnvironment(t *testing.T) {
	t.Parallel()
	compose, s := tool(t, "docker-compose"), newSite(t)
	file := filepath.Join(s.Dir, "env")
	config := func(secrets []byte) *exec.Cmd {
		require.NoError(t, os.WriteFile(file, secrets, 0o600))
		command := exec.CommandContext(t.Context(), compose, "--env-file", file, "-f", "compose.yaml", "config", "--format", "json")
		command.Env = []string{"HOME=" + s.Dir}
		return command
	}
	said, err := config(nil).CombinedOutput()
	require.Error(t, err, "there are no default secrets")
	assert.Contains(t, string(said), "secrets.sh")

	var project struct {
		Services map[string]struct {
			User        string
			Command     []string
			Environment map[string]string
			Volumes     []struct{ Target string }
		}
	}
	require.NoError(t, json.Unmarshal(output(t, config(output(t, secretsCommand(t)))), &project))
	containers := map[string]container{}
	for _, role := range server.Roles() {
		service := project.Services[role]
		c := container{args: service.Command, mounts: map[string]string{}}
		_, err := fmt.Sscanf(service.User, "%d:%d", &c.uid, &c.gid)
		require.NoError(t, err)
		for name, value := range service.Environment {
			c.env = append(c.env, name+"="+cmp.Or(s.secrets[name], value))
		}
		for _, volume := range service.Volumes {
			c.mounts[volume.Target] = s.volume(c.gid, 0o770, nil)
		}
		containers[role] = c
		s.start(role, c)
	}
	s.approveACommand("http://"+s.addr(server.Gateway, "7420"), containers[server.Runtime])
}

func TestTheImagesDefaultCommandStarts(t *testing.T) {
	t.Parallel()
	var c container
	for line := range strings.Lines(read(t, "../Dockerfile")) {
		if args, found := strings.CutPrefix(line, "CMD "); found {
			require.NoError(t, json.Unmarshal([]byte(args), &c.args))
		} else if variable, found := strings.CutPrefix(line, "ENV REINS_"); found {
			c.env = append(c.env, "REINS_"+strings.TrimSpace(variable))
		}
	}
	// The test would move an address to loopback, and so hide that it needs TLS.
	require.Equal(t, []string{"serve"}, c.args, "with no certificate, only loopback is safe")
	s := &site{Yard: servers.TestYard(t), t: t, addrs: map[string]string{}, processes: map[string]*servers.Process{}}
	c.uid, c.gid = 65532, 65532
	c.mounts = map[string]string{"/data": s.volume(c.gid, 0o770, nil)}
	c.env = append(c.env, "REINS_HTTP=:7420", "REINS_GRPC=:7421")
	s.start("all", c)
	response, err := http.Get("http://" + s.addr("all", "7420") + "/readyz") //nolint:noctx // The test's own server.
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusOK, response.StatusCode)
}
