package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
)

// nobody runs PostgreSQL for root, as which it refuses to run.
const nobody = 65534

// Postgres is a running PostgreSQL server.
type Postgres struct {
	*Process
	addr, password string
}

// Postgres starts a new server. settings are like "fsync=off"; the rest are PostgreSQL's defaults.
func (y *Yard) Postgres(settings ...string) (*Postgres, error) {
	bin, err := postgresPrograms()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(y.Stores, "postgres-")
	if err != nil {
		return nil, err
	}
	server := &Postgres{password: y.password}
	if server.addr, err = y.Addr(); err != nil {
		return nil, err
	}
	program := Program{Name: filepath.Base(dir), Dir: dir, Ready: "database system is ready to accept connections", postgres: true}
	passwordFile := filepath.Join(dir, "password")
	err = os.WriteFile(passwordFile, []byte(server.password), 0o600)
	if os.Geteuid() == 0 {
		program.user = &account{nobody, nobody}
		err = errors.Join(err, os.Chown(dir, nobody, nobody), os.Chown(passwordFile, nobody, nobody))
	}
	if err != nil {
		return nil, err
	}

	program.Path = filepath.Join(bin, "initdb")
	program.Args = []string{"-D", "data", "-U", "reins", "-A", "scram-sha-256", "--pwfile", passwordFile, "-E", "UTF8", "--no-locale", "--no-sync"}
	if output, err := program.build().CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, output)
	}

	host, port, _ := net.SplitHostPort(server.addr)
	program.Path = filepath.Join(bin, "postgres")
	program.Args = []string{"-D", "data", "-h", host, "-p", port, "-k", "", "-c", "max_connections=300"}
	for _, setting := range settings {
		program.Args = append(program.Args, "-c", setting)
	}
	server.Process = y.Add(program)
	return server, server.Start()
}

// postgresPrograms finds the folder of initdb and postgres. Debian keeps them off PATH.
func postgresPrograms() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		if path, err = filepath.EvalSymlinks(path); err == nil && isFile(filepath.Join(filepath.Dir(path), "postgres")) {
			return filepath.Dir(path), nil
		}
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	return "", fmt.Errorf("PostgreSQL %w; install it with: apt-get install postgresql, or brew install postgresql", ErrMissing)
}

func isFile(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// URL returns the superuser's way into a database. One named "postgres" is there from the start.
func (p *Postgres) URL(database string) string {
	return fmt.Sprintf("postgres://reins:%s@%s/%s?sslmode=disable", p.password, p.addr, database)
}

// NewDatabase makes an empty database and returns its URL.
func (p *Postgres) NewDatabase(ctx context.Context) (string, error) {
	conn, err := pgx.Connect(ctx, p.URL("postgres"))
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	name := "reins_" + strings.ToLower(rand.Text())
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name)
	return p.URL(name), err
}
