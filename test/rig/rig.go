// Package rig starts the real programs that the tests, the benchmarks and the demo run against, and
// installs them first if they are missing. Every program listens on loopback and keeps its files in a
// temporary directory.
package rig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// Root returns the root directory of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Program returns the path of a program that scripts/need knows, and installs it if it is missing.
func Program(nameAndVersion ...string) (string, error) {
	cmd := exec.Command(filepath.Join(Root(), "scripts", "need"), nameAndVersion...)
	cmd.Stderr = os.Stderr
	path, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("installing %s: %w", nameAndVersion[0], err)
	}
	return string(bytes.TrimSpace(path)), nil
}
