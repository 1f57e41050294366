package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var (
	buildWithRace    = sync.OnceValues(func() (string, error) { return build("-race") })
	buildWithoutRace = sync.OnceValues(func() (string, error) { return build("-race=false") })
)

func build(raceFlag string) (string, error) {
	dir, err := os.MkdirTemp("", "thumper-bin-")
	if err != nil {
		return "", err
	}
	atExit(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "thumper")
	cmd := exec.Command("go", "build", raceFlag, "-ldflags=-s -w", "-o", path, "./cmd/thumper")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building thumper: %w\n%s", err, out)
	}
	return path, nil
}

// BuildThumper builds the thumper command once for each process, and returns its path. Cleanup removes it.
// If this process was built with -race, so is the command.
func BuildThumper() (string, error) {
	if RaceEnabled {
		return buildWithRace()
	}
	return buildWithoutRace()
}

// Thumper is BuildThumper for a test.
func Thumper(t testing.TB) string {
	t.Helper()
	return Must(BuildThumper())(t)
}

// ThumperWithoutRace is for tests that measure memory, because the race detector multiplies it.
func ThumperWithoutRace(t testing.TB) string {
	t.Helper()
	return Must(buildWithoutRace())(t)
}
