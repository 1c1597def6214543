package deploy

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/services/runtime/harness/codex"
)

func tool(t *testing.T, name string) string {
	t.Helper()
	return testenv.Program(t, name, ".ci/run install, and then run the tests with make test")
}

func output(t *testing.T, command *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	require.NoError(t, err, "%s", &stderr)
	require.Empty(t, stderr.String(), "warnings count as errors")
	return stdout
}

func render(t *testing.T, overlay string) []byte {
	t.Helper()
	_, _ = os.ReadDir("k8s/base") // Go caches a test's result until something that it has looked at changes.
	_, _ = os.ReadDir("k8s/" + overlay)
	return output(t, exec.CommandContext(t.Context(), tool(t, "kustomize"), "build", "k8s/"+overlay))
}

// object is as much of any manifest as the tests read.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Template struct {
			Metadata struct{ Labels map[string]string }
			Spec     podSpec
		}
		Selector map[string]any
		Ports    []struct {
			Port   int
			Target string `yaml:"targetPort"`
		}
		Claims      []struct{ Metadata struct{ Name string } } `yaml:"volumeClaimTemplates"`
		ScaleTarget struct{ Name string }                      `yaml:"scaleTargetRef"`

		PodSelector     selector `yaml:"podSelector"`
		Ingress, Egress []rule
	}
}

type podSpec struct {
	Grace    int `yaml:"terminationGracePeriodSeconds"`
	Security struct {
		User    int `yaml:"runAsUser"`
		Group   int `yaml:"runAsGroup"`
		FSGroup int `yaml:"fsGroup"`
	} `yaml:"securityContext"`
	Volumes []struct {
		Name      string
		ConfigMap struct{ Name string } `yaml:"configMap"`
		Secret    struct {
			Name string `yaml:"secretName"`
		}
	}
	Containers []struct {
		Args []string
		Env  []struct {
			Name, Value string
			From        struct {
				Secret *struct {
					Name, Key string
					Optional  bool
				} `yaml:"secretKeyRef"`
			} `yaml:"valueFrom"`
		}
		Ports []struct {
			Name   string
			Number int `yaml:"containerPort"`
		}
		Mounts []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
		Startup   probe `yaml:"startupProbe"`
		Liveness  probe `yaml:"livenessProbe"`
		Readiness probe `yaml:"readinessProbe"`
	}
}

type probe struct {
	Get struct{ Scheme, Port, Path string } `yaml:"httpGet"`
}

type objects []object

func parse(t *testing.T, text []byte) (all objects) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var next object
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		all = append(all, next)
	}
}

func (all objects) find(t *testing.T, name string, kinds ...string) object {
	t.Helper()
	i := slices.IndexFunc(all, func(o object) bool { return o.Metadata.Name == name && slices.Contains(kinds, o.Kind) })
	require.GreaterOrEqual(t, i, 0, "there is no %v named %s", kinds, name)
	return all[i]
}

func (all objects) workload(t *testing.T, name string) object {
	t.Helper()
	return all.find(t, name, "Deployment", "StatefulSet")
}

func TestOnlyStatelessRolesAutoscaleAndAllHaveTimeToDrain(t *testing.T) {
	for _, overlay := range []string{"development", "production"} {
		all := parse(t, render(t, overlay))
		var scaled []string
		for _, o := range all {
			if o.Kind == "HorizontalPodAutoscaler" {
				scaled = append(scaled, o.Spec.ScaleTarget.Name)
			}
		}
		assert.ElementsMatch(t, []string{server.Gateway, server.Supervise, server.Audit}, scaled)
		assert.Len(t, all.find(t, server.Runtime, "StatefulSet").Spec.Claims, 1)
		for _, role := range server.Roles() {
			all.find(t, role, "PodDisruptionBudget")
			assert.Greater(t, all.workload(t, role).Spec.Template.Spec.Grace, 30, role)
		}
	}
}

type selector struct {
	Labels      map[string]string `yaml:"matchLabels"`
	Expressions []struct {
		Key    string
		Values []string
	} `yaml:"matchExpressions"`
}

func (s *selector) selects(workload object) bool {
	labels, ok := workload.Spec.Template.Metadata.Labels, s != nil
	if !ok {
		return false
	}
	for key, value := range s.Labels {
		ok = ok && labels[key] == value
	}
	for _, in := range s.Expressions {
		ok = ok && slices.Contains(in.Values, labels[in.Key])
	}
	return ok
}

type peer struct {
	Pods *selector `yaml:"podSelector"`
}

type rule struct {
	From, To []peer
	Ports    []struct{ Port int }
}

// allows reports whether a workload's policies have a rule, of those that rules picks, for a peer and a port.
func (all objects) allows(rules func(object) []rule, workload, other object, port int) bool {
	return slices.ContainsFunc(all, func(policy object) bool {
		return policy.Spec.PodSelector.selects(workload) && slices.ContainsFunc(rules(policy), func(r rule) bool {
			peers := slices.Concat(r.From, r.To)
			return slices.Contains(r.Ports, struct{ Port int }{port}) &&
				(peers == nil || slices.ContainsFunc(peers, func(p peer) bool { return p.Pods.selects(other) }))
		})
	})
}

func TestNetworkPoliciesOpenExactlyThePathsInUse(t *testing.T) {
	all := parse(t, render(t, "development"))
	ports := map[string]int{"gateway": 7421, "supervise": 7421, "audit": 7421, "runtime": 7421, "postgres": 5432, "redis": 6379}
	var open []string
	for from := range ports {
		for to, port := range ports {
			caller, callee := all.workload(t, from), all.workload(t, to)
			if all.allows(func(o object) []rule { return o.Spec.Egress }, caller, callee, port) &&
				all.allows(func(o object) []rule { return o.Spec.Ingress }, callee, caller, port) {
				open = append(open, from+">"+to)
			}
		}
	}
	assert.ElementsMatch(t, strings.Fields(`gateway>runtime gateway>supervise gateway>audit supervise>runtime audit>runtime runtime>runtime
		runtime>postgres supervise>postgres audit>postgres runtime>redis supervise>redis audit>redis`), open)
}

func TestTheImageHasTheCodexThatReinsIsTestedWith(t *testing.T) {
	dockerfile, err := os.ReadFile("../Dockerfile")
	require.NoError(t, err)
	install := strings.Fields(codex.Install)
	assert.Contains(t, strings.Fields(string(dockerfile)), install[len(install)-1])
}
