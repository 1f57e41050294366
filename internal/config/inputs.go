package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The documented limits on files.
const (
	maxFileSize   = 2 << 20
	maxSecretSize = 1 << 20
	maxTotalSize  = 32 << 20
	maxIncludes   = 2000
)

// input is a file that a load read, or a glob that it expanded.
type input struct {
	path    string
	glob    bool
	maxSize int64
}

// inputs holds a digest of everything that one load depended on, including failed reads.
type inputs map[input][sha256.Size]byte

func (in inputs) read(file input) (string, error) {
	content, err := readFile(file.path, file.maxSize)
	in[file] = sha256.Sum256(fmt.Append(nil, content, err))
	return content, err
}

// ReadSecret reads a token or a certificate that a flag names, in the same way as one that a config names.
func ReadSecret(path string) (string, error) { return readFile(path, maxSecretSize) }

// readFile returns a file's text as UTF-8, without a byte order mark.
func readFile(path string, maxSize int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", withoutPath(err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if int64(len(content)) > maxSize {
		return "", fmt.Errorf("it is larger than the limit of %s", humanize.IBytes(uint64(maxSize)))
	}
	return string(content), withoutPath(err)
}

// withoutPath removes the path from an error, because it may be a secret that was pasted under the wrong key.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// match expands a glob as a shell would, without hidden files: editors and
// ConfigMap volumes leave those next to the real ones.
func (in inputs) match(pattern string) ([]string, error) {
	paths, err := filepath.Glob(pattern)
	wantsHidden := strings.HasPrefix(filepath.Base(pattern), ".")
	paths = slices.DeleteFunc(paths, func(path string) bool {
		folder := filepath.Dir(path)
		hidden := !wantsHidden && strings.HasPrefix(filepath.Base(path), ".")
		inConfigMapVersion := strings.HasPrefix(filepath.Base(folder), "..") && !strings.Contains(pattern, folder)
		return hidden || inConfigMapVersion || isFolder(path)
	})
	folderExists := isFolder(filepath.Dir(pattern))
	in[input{path: pattern, glob: true}] = sha256.Sum256(fmt.Appendf(nil, "%q %v", paths, folderExists))
	return paths, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// reread returns the current digests of the same inputs.
func (in inputs) reread() inputs {
	current := inputs{}
	for one, digest := range in {
		// An error is part of the digest.
		switch {
		case one.glob:
			_, _ = current.match(one.path)
		case isPipe(one.path):
			current[one] = digest
		default:
			_, _ = current.read(one)
		}
	}
	return current
}

// isPipe reports whether path can be read only once.
func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// relativeTo resolves a path that file names.
func relativeTo(file, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(file), path)
}
