package deploy

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// tool prepares a program that scripts/need installs.
func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(rig.Must(rig.Program(name))(t), args...)
}

func thumper(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(rig.Thumper(t), args...)
}

// run returns what the command prints, and fails the test if it fails.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func in(dir string, cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	return cmd
}

func read(t *testing.T, path string) string {
	t.Helper()
	return string(rig.Must(os.ReadFile(path))(t))
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func checkOffline(t *testing.T, config string, env ...string) {
	t.Helper()
	run(t, in("", thumper(t, "check", "--offline", "--config", config), env...))
}

// start runs a command until the test ends.
func start(t *testing.T, cmd *exec.Cmd) *rig.Process {
	t.Helper()
	process := rig.Must(rig.Start(cmd))(t)
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Log(process.Output())
		}
	})
	return process
}
