package jobs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/thumper/thumper/internal/dlq"
)

const (
	// MaxUpload is the largest file that the server replays.
	MaxUpload = 1 << 30
	// savedPattern matches the files of all discards: the job's ID, and a hash of the owner.
	savedPattern = "discarded-*-*.jsonl"

	spaceFix = "The server keeps up to history.max_size of discarded messages, each for history.retention. " +
		"Discard fewer, raise history.max_size, or discard directly on the broker with --config"
)

var jobID = regexp.MustCompile(`^[a-z0-9]{1,32}$`)

// savedFile holds what one discard removes.
type savedFile struct {
	*os.File
	// also, if set, gets a copy.
	also io.Writer
}

func savedName(id, ownerHash string) string { return "discarded-" + id + "-" + ownerHash + ".jsonl" }

func hashOwner(c Caller) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(c.Owner))) }

func createSaved(dir string, c Caller, id string) (*savedFile, error) {
	err := os.MkdirAll(dir, 0o700)
	var file *os.File
	if err == nil {
		file, err = os.OpenFile(filepath.Join(dir, savedName(id, hashOwner(c))), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("nothing was discarded, because the server cannot save a copy: %w", err)
	}
	dlq.SyncDirectory(file)
	return &savedFile{File: file}, nil
}

func (f *savedFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if err == nil && f.also != nil {
		return f.also.Write(p)
	}
	return n, err
}

// close removes a file that has stayed empty.
func (f *savedFile) close() {
	info, err := f.Stat()
	f.Close()
	if err == nil && info.Size() == 0 {
		_ = os.Remove(f.Name()) // an empty file does no harm
	}
}

// OpenSaved returns what the discard with that job ID has removed. An owner gets only its own.
func (r *Runner) OpenSaved(c Caller, id string) (*os.File, error) {
	ownerHash := hashOwner(c)
	if c.Owner == "" {
		ownerHash = "*"
	}
	if jobID.MatchString(id) {
		if names, _ := fs.Glob(os.DirFS(r.options.Dir), savedName(id, ownerHash)); len(names) > 0 {
			return os.Open(filepath.Join(r.options.Dir, names[0]))
		}
	}
	return nil, fmt.Errorf("%w: this replica has no such file; each keeps those of its own discards", ErrNotFound)
}

// measureSaved returns the size of the files of all discards.
func (r *Runner) measureSaved() (size int64) {
	names, _ := fs.Glob(os.DirFS(r.options.Dir), savedPattern) // the pattern is valid
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(r.options.Dir, name)); err == nil {
			size += info.Size()
		}
	}
	return size
}

// pruneSaved deletes the files of the discards, and the sent logs, that are older than the history's retention.
func (r *Runner) pruneSaved(now time.Time) (err error) {
	names, _ := fs.Glob(os.DirFS(r.options.Dir), savedPattern) // the patterns are valid
	logs, _ := fs.Glob(os.DirFS(r.options.Dir), dlq.SentLogPattern)
	for _, name := range append(names, logs...) {
		path := filepath.Join(r.options.Dir, name)
		info, statErr := os.Stat(path)
		if statErr == nil && now.Sub(info.ModTime()) > r.options.Monitor.Config().History.Retention {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// withUpload keeps the content in a file while use runs, because a replay reads it twice.
func withUpload(dir string, content io.Reader, use func(io.ReadSeeker) error) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "upload-*")
	if err != nil {
		return err
	}
	// Where an open file can be removed, a kill leaves nothing behind.
	if os.Remove(file.Name()) != nil {
		defer os.Remove(file.Name())
	}
	defer file.Close()
	switch size, err := io.Copy(file, io.LimitReader(content, MaxUpload+1)); {
	case err != nil:
		return fmt.Errorf("nothing was published, because the file did not arrive whole: %w", err)
	case size > MaxUpload:
		return errors.New("nothing was published, because the file is larger than 1 GiB; split it at a line")
	}
	return use(file)
}
