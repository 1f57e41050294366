package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const partialSuffix = ".partial"

// pendingFile gets its name only when it is complete, so that a part never looks like the whole.
type pendingFile struct {
	*os.File
	path string
}

func existsError(path string) error {
	return fmt.Errorf("%s exists, and may be the only copy of its messages; choose another name", path)
}

func createPending(path string) (*pendingFile, error) {
	if _, err := os.Lstat(path); err == nil {
		return nil, existsError(path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*"+partialSuffix)
	return &pendingFile{File: file, path: path}, err
}

// keep gives the file its name, or one that says that it is incomplete, and returns that name.
func (f *pendingFile) keep(complete bool) (string, error) {
	path := f.path
	if !complete {
		path = strings.TrimSuffix(f.Name(), partialSuffix) + ".incomplete"
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(f.Name(), path)
}

// remove deletes a file that is of no use. After keep, there is none of that name.
func remove(file *os.File) { _ = errors.Join(file.Close(), os.Remove(file.Name())) }

func isEmpty(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Size() == 0
}
