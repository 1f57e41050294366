package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The stated limits on files.
const (
	maxFileSize   = 2 << 20
	maxSecretSize = 1 << 20
	maxTotalSize  = 32 << 20
	maxIncludes   = 2000
)

// input is a file that a load read, or a glob that it expanded.
type input struct {
	path string
	glob bool
	// most is the size past which the file is refused.
	most int64
}

// inputs holds a digest of everything that one load depended on, failed reads too.
type inputs map[input][sha256.Size]byte

// read returns a file's text, without its byte order mark.
func (in inputs) read(path string, most int64) ([]byte, error) {
	content, err := readFile(path, most)
	in[input{path: path, most: most}] = sha256.Sum256(fmt.Append(content, err))
	return content, err
}

// ReadSecret reads a token or a certificate that a flag names, as a config's would be read.
func ReadSecret(path string) (string, error) {
	content, err := readFile(path, maxSecretSize)
	return string(content), err
}

// readFile's errors leave the path out: it may be a secret, pasted under the wrong key.
func readFile(path string, most int64) (content []byte, err error) {
	defer func() {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err = io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), most+1))
	if int64(len(content)) > most {
		return nil, fmt.Errorf("it is larger than the limit of %s", humanize.IBytes(uint64(most)))
	}
	return content, err
}

// match expands a glob as a shell would, without hidden files: editors and
// ConfigMap volumes leave those beside the real ones.
func (in inputs) match(pattern string) ([]string, error) {
	paths, err := filepath.Glob(pattern)
	if !strings.HasPrefix(filepath.Base(pattern), ".") {
		paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") })
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return isFolder(path) || strings.HasPrefix(filepath.Base(filepath.Dir(path)), "..") && !strings.Contains(pattern, filepath.Dir(path))
	})
	in[input{path: pattern, glob: true}] = sha256.Sum256(fmt.Appendf(nil, "%q %v", paths, isFolder(filepath.Dir(pattern))))
	return paths, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// again digests the same inputs as they are now.
func (in inputs) again() inputs {
	now := inputs{}
	for one, digest := range in {
		// An error is part of the digest.
		switch {
		case one.glob:
			_, _ = now.match(one.path)
		case isPipe(one.path):
			now[one] = digest
		default:
			_, _ = now.read(one.path, one.most)
		}
	}
	return now
}

// isPipe reports whether path can be read only once.
func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

func (in inputs) files() (paths []string) {
	for one := range maps.Keys(in) {
		if !one.glob {
			paths = append(paths, one.path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// beside resolves a path that file names.
func beside(file, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(file), path)
}
