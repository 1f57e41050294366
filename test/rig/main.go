package rig

import (
	"fmt"
	"os"
	"sync"
	"testing"
)

var exit struct {
	sync.Mutex
	steps []func()
}

func atExit(step func()) {
	exit.Lock()
	defer exit.Unlock()
	exit.steps = append(exit.steps, step)
}

// Cleanup stops the shared servers and removes the built binaries.
func Cleanup() {
	exit.Lock()
	defer exit.Unlock()
	for _, step := range exit.steps {
		step()
	}
	exit.steps = nil
}

// Main is the TestMain of a package that uses SharedBroker or Thumper.
// It fails the package if a command that a test started had a data race.
func Main(m *testing.M) {
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (code int, err error) {
	dir, err := os.MkdirTemp("", "thumper-race-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	defer Cleanup()
	// This process has already read GORACE, so only its children are affected.
	if err := os.Setenv("GORACE", raceOptions(dir)); err != nil {
		return 0, err
	}
	code = m.Run()
	return code, raceReports(dir)
}
