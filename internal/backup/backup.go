// Package backup moves an embedded server's data: into a file, back out of it, and into PostgreSQL.
//
// A backup is a gzipped tar archive: a manifest, then files under their names in the data folder.
package backup

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/services/audit"
	"github.com/reins-dev/reins/services/runtime"
	"github.com/reins-dev/reins/services/supervise"
)

const (
	manifestFile = "reins-backup.json"
	format       = 1
	agentsFolder = "agents"
)

// Manifest describes a backup.
type Manifest struct {
	Format  int       `json:"format"`
	TakenAt time.Time `json:"takenAt"`
	// Live says that the server was running, and so went on past the backup.
	Live bool `json:"live"`
	// Dir is where the data folder was.
	Dir string `json:"dir"`
}

// schemas lists the databases with the journal last, so that no snapshot of a projection is ahead of it.
func schemas() []sqldb.Schema {
	return []sqldb.Schema{supervise.Schema(), audit.Schema(), runtime.Schema()}
}

// required lists the files that every backup has.
func required() []string {
	names := []string{runtime.ReplicaFile}
	for _, schema := range schemas() {
		names = append(names, sqldb.SQLiteFile("", schema.Service))
	}
	return names
}

// secrets lists the files that a backup has unless the operator supplies their content.
func secrets() []string { return []string{datadir.AdminTokenFile, datadir.AuditKeyFile} }

// Save writes a data folder to a new file, whether or not its server is running. warn is told of each of the
// agents' files that is left out or would not hold still.
func Save(ctx context.Context, dir datadir.Dir, file string, warn func(path, problem string)) (Manifest, error) {
	if err := checkEmbedded(dir); err != nil {
		return Manifest{}, err
	}
	if err := checkTarget(dir, file); err != nil {
		return Manifest{}, err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(file), ".reins-unfinished-")
	if err != nil {
		return Manifest{}, err
	}
	defer os.RemoveAll(scratch)
	manifest := Manifest{Format: format, TakenAt: time.Now().UTC(), Live: dir.InUse()}
	if manifest.Dir, err = filepath.Abs(string(dir)); err != nil {
		return manifest, err
	}
	draft, err := os.OpenFile(filepath.Join(scratch, "draft"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return manifest, err
	}
	defer draft.Close()
	buffer := bufio.NewWriterSize(draft, 1<<20)
	compressed, _ := gzip.NewWriterLevel(buffer, gzip.BestSpeed) // The level is valid.
	p := &packer{ctx: ctx, archive: tar.NewWriter(compressed), warn: warn, linked: map[inode]string{}}
	if err := p.addAll(dir, scratch, manifest); err != nil {
		return manifest, err
	}
	if err := errors.Join(p.archive.Close(), compressed.Close(), buffer.Flush(), draft.Sync(), draft.Close()); err != nil {
		return manifest, err
	}
	return manifest, publish(draft.Name(), file)
}

func checkEmbedded(dir datadir.Dir) error {
	if err := sqldb.Barred(string(dir)); err != nil {
		return err
	}
	_, err := os.Stat(sqldb.SQLiteFile(string(dir), runtime.Schema().Service))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds no SQLite database of Reins: name the server's folder with --data, or use pg_dump if it runs on PostgreSQL", dir)
	}
	return err
}

func checkTarget(dir datadir.Dir, file string) error {
	if _, err := os.Lstat(file); err == nil {
		return taken(file)
	}
	folder, err := filepath.Abs(filepath.Dir(file))
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		return fmt.Errorf("the folder of %s: %w", file, err)
	}
	agents, _ := os.Stat(dir.Path(agentsFolder))
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if info, _ := os.Stat(folder); os.SameFile(info, agents) {
			return fmt.Errorf("%s is among the agents' files, where an agent could read the admin's token in it", file)
		}
	}
	return nil
}

func taken(file string) error {
	return fmt.Errorf("%s exists, and a backup replaces nothing: choose another name", file)
}

// publish gives a finished file its name. A link fails if the name has been taken meanwhile, but not every file
// system has links.
func publish(draft, file string) error {
	if os.Link(draft, file) != nil {
		if _, err := os.Lstat(file); err == nil {
			return taken(file)
		}
		if err := os.Rename(draft, file); err != nil {
			return err
		}
	}
	datadir.SyncDir(filepath.Dir(file))
	return nil
}

func (p *packer) addAll(dir datadir.Dir, scratch string, manifest Manifest) error {
	for _, schema := range schemas() {
		if err := sqldb.Snapshot(p.ctx, string(dir), scratch, schema.Service); err != nil {
			return err
		}
	}
	text, err := json.Marshal(manifest)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: manifestFile, Size: int64(len(text)), Mode: 0o600, ModTime: manifest.TakenAt}
	if err := p.write(header, strings.NewReader(string(text))); err != nil {
		return err
	}
	files := []string{dir.Path(runtime.ReplicaFile)}
	for _, name := range secrets() {
		if _, err := os.Stat(dir.Path(name)); !errors.Is(err, fs.ErrNotExist) {
			files = append(files, dir.Path(name))
		}
	}
	for _, schema := range schemas() {
		files = append(files, sqldb.SQLiteFile(scratch, schema.Service))
	}
	for _, file := range files {
		if err := p.addOwn(file); err != nil {
			return err
		}
	}
	// Files come after the journal, so that they hold at least what it says was done.
	agents, err := os.OpenRoot(dir.Path(agentsFolder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer agents.Close()
	return p.addFolder(agents, agentsFolder)
}

// addOwn adds a file that no agent can touch.
func (p *packer) addOwn(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return p.write(&tar.Header{Name: info.Name(), Size: info.Size(), Mode: 0o600, ModTime: info.ModTime()}, file)
}

// interruptible stops a long copy when its context ends.
type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(into)
}
