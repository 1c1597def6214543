// Package deployment runs the built program on loopback, as one process or as a cluster, for the end-to-end tests,
// the benchmark and "make cluster".
package deployment

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

// Build compiles the checkout's program into a folder and returns its path.
func Build(dir string, tags ...string) (string, error) {
	program := filepath.Join(dir, "reins")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-tags="+strings.Join(tags, ","), "-o", program, "./cmd/reins")
	build.Dir = testenv.Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building reins: %w\n%s", err, output)
	}
	return program, nil
}

// Built is Build for tests: it compiles once, into a folder that ends with the test binary.
var Built = sync.OnceValues(func() (string, error) {
	// Go caches a test's result until a file that the test itself has looked at changes.
	for _, dir := range []string{"client", "cmd", "gen", "internal", "services"} {
		_ = filepath.WalkDir(filepath.Join(testenv.Root(), dir), func(string, fs.DirEntry, error) error { return nil })
	}
	yard, err := servers.NewYard()
	if err != nil {
		return "", err
	}
	return Build(yard.Dir)
})

// Options says what to run. By default it is one process on SQLite.
type Options struct {
	// Program is what Build returned.
	Program string
	// Shared uses PostgreSQL and Redis. Replicas implies it.
	Shared bool
	// Replicas is how many processes each role gets. With 0, one process plays them all.
	Replicas int
	// Database is the URL of an empty database, to use in place of a new server with PostgreSQL's default settings.
	Database string
	// Env is added to every process's environment, which otherwise has only PATH, HOME and TMPDIR.
	Env []string
}

// Node is one process of Reins.
type Node struct {
	*servers.Process
	// Role is empty when it plays them all.
	Role       string
	HTTP, GRPC string
	// Data is empty unless it plays the runtime.
	Data string
}

// Deployment is Reins with what it needs. It ends with its yard.
type Deployment struct {
	Yard *servers.Yard
	// Postgres and Redis are nil unless the deployment started them.
	Postgres *servers.Postgres
	Redis    *servers.Redis
	Database string
	// Nodes are in the order of server.Roles.
	Nodes []*Node
	// HTTP and GRPC are the addresses of the first gateway.
	HTTP, GRPC string
	// AdminToken is known once it has started.
	AdminToken string
	Home       string
	// Env is the environment without the deployment's own settings.
	Env []string
}

// New starts PostgreSQL and Redis if they are needed, and lays out Reins's processes for Start.
func New(yard *servers.Yard, options Options) (*Deployment, error) {
	home, homeErr := yard.Mkdir("home")
	temp, tempErr := yard.Mkdir("tmp")
	if err := errors.Join(homeErr, tempErr); err != nil {
		return nil, err
	}
	d := &Deployment{Yard: yard, Database: options.Database, Home: home}
	d.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + temp}, options.Env...)
	var settings []string
	if options.Shared || options.Replicas > 0 {
		if err := d.startStores(); err != nil {
			return nil, err
		}
		settings = []string{"REINS_POSTGRES=" + d.Database, "REINS_REDIS=" + d.Redis.URL()}
	}
	roles := []string{""}
	if options.Replicas > 0 {
		roles = server.Roles()
		settings = append(settings, "REINS_ADMIN_TOKEN="+rand.Text(), "REINS_SUPERVISE_SECRET="+rand.Text(), "REINS_AUDIT_SECRET="+rand.Text(),
			fmt.Sprintf("REINS_AUDIT_KEY=%x", rand.Text()))
	}
	for _, role := range roles {
		var addrs []string
		for replica := range max(options.Replicas, 1) {
			node, err := d.add(options.Program, role, replica+1, slices.Concat(settings, d.Env))
			if err != nil {
				return nil, err
			}
			addrs = append(addrs, node.GRPC)
		}
		settings = append(settings, server.Variable(role+"-addr")+"="+strings.Join(addrs, ","))
	}
	gateway := d.Playing(server.Gateway)[0]
	d.HTTP, d.GRPC = gateway.HTTP, gateway.GRPC
	for _, setting := range gateway.Env {
		if token, found := strings.CutPrefix(setting, "REINS_ADMIN_TOKEN="); found {
			d.AdminToken = token
		}
	}
	return d, nil
}

func (d *Deployment) startStores() (err error) {
	if d.Redis, err = d.Yard.Redis(); err != nil || d.Database != "" {
		return err
	}
	if d.Postgres, err = d.Yard.Postgres(); err == nil {
		d.Database = d.Postgres.URL("postgres")
	}
	return err
}

func (d *Deployment) add(program, role string, replica int, env []string) (*Node, error) {
	node := &Node{Role: role}
	var httpErr, grpcErr error
	node.HTTP, httpErr = d.Yard.Addr()
	node.GRPC, grpcErr = d.Yard.Addr()
	name, args := "reins", []string{"serve", "--http", node.HTTP, "--grpc", node.GRPC}
	if role != "" {
		name, args = fmt.Sprintf("%s-%d", role, replica), append(args, role)
	}
	if role == "" || role == server.Runtime {
		node.Data = filepath.Join(d.Yard.Stores, name+"-data")
		args = append(args, "--data", node.Data)
	}
	node.Process = d.Yard.Add(servers.Program{Name: name, Path: program, Args: args, Env: env, Dir: d.Home, Ready: server.ReadyMessage})
	d.Nodes = append(d.Nodes, node)
	return node, errors.Join(httpErr, grpcErr)
}

// Playing returns the processes that play a role.
func (d *Deployment) Playing(role string) []*Node {
	return slices.DeleteFunc(slices.Clone(d.Nodes), func(node *Node) bool { return node.Role != role && node.Role != "" })
}

// Start starts each of Reins's processes that is not running, and waits until they are ready.
func (d *Deployment) Start() (err error) {
	for _, role := range server.Roles() {
		if err := together(d.Playing(role), (*Node).Start); err != nil {
			return err
		}
	}
	if d.AdminToken == "" {
		d.AdminToken, err = datadir.Dir(d.Nodes[0].Data).Read(datadir.AdminTokenFile)
	}
	return err
}

// Stop sends SIGTERM to all of Reins's processes, and fails unless each exits with 0.
func (d *Deployment) Stop() error { return together(d.Nodes, (*Node).Stop) }

// Kill sends SIGKILL to all of Reins's processes. None runs on to see another die.
func (d *Deployment) Kill() {
	for _, node := range d.Nodes {
		if node.Running() {
			node.Freeze()
		}
	}
	for _, node := range d.Nodes {
		node.Kill()
	}
}

func together(nodes []*Node, do func(*Node) error) error {
	var all errgroup.Group
	for _, node := range nodes {
		all.Go(func() error { return do(node) })
	}
	return all.Wait()
}
