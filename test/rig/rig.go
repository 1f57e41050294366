// Package rig starts the real programs that the tests, the benchmarks and the
// demo run against, installing them first if need be. Everything listens on
// loopback and lives in a temporary directory.
package rig

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Root is the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Program returns the path of a program that scripts/need knows, installing it if need be.
func Program(nameAndVersion ...string) (string, error) {
	cmd := exec.Command(filepath.Join(Root(), "scripts", "need"), nameAndVersion...)
	cmd.Stderr = os.Stderr
	path, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("installing %s: %w", nameAndVersion[0], err)
	}
	return string(bytes.TrimSpace(path)), nil
}

var ports struct {
	sync.Mutex
	given map[int]bool
}

// FreePort returns a loopback port that nothing listens on. It lies below the
// range that outgoing connections use, so none takes it before its server starts.
func FreePort() int {
	ports.Lock()
	defer ports.Unlock()
	if ports.given == nil {
		ports.given = map[int]bool{}
	}
	for {
		port := 10000 + rand.IntN(22000)
		if ports.given[port] {
			continue
		}
		if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
			listener.Close()
			ports.given[port] = true
			return port
		}
	}
}

// Loopback is the address of a port on this machine.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// BuildThumper builds the thumper command, once for each process. Cleanup removes it.
var BuildThumper = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "thumper-bin-")
	if err != nil {
		return "", err
	}
	atExit(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "thumper")
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "./cmd/thumper")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building thumper: %w\n%s", err, out)
	}
	return path, nil
})

// Thumper is BuildThumper for a test.
func Thumper(t testing.TB) string {
	t.Helper()
	return Must(BuildThumper())(t)
}

// Must fails the test on an error: rig.Must(os.ReadFile(name))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WriteFile writes a file into dir, and returns its path.
func WriteFile(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

var exit struct {
	sync.Mutex
	steps []func()
}

func atExit(step func()) {
	exit.Lock()
	defer exit.Unlock()
	exit.steps = append(exit.steps, step)
}

// Cleanup stops the shared brokers and removes the built binary.
func Cleanup() {
	exit.Lock()
	defer exit.Unlock()
	for _, step := range exit.steps {
		step()
	}
	exit.steps = nil
}

// Main is the TestMain of a package that uses SharedBroker or Thumper.
func Main(m *testing.M) {
	code := m.Run()
	Cleanup()
	os.Exit(code)
}

func lastLines(text string, n int) string {
	lines := strings.Split(text, "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
