//go:build long

package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/thumper/thumper/test/rig"
)

// TestRelease works on a clone, so it tests what is committed.
func TestRelease(t *testing.T) {
	clone := filepath.Join(t.TempDir(), "thumper")
	run(t, exec.Command("git", "clone", "--quiet", rig.Root(), clone))
	run(t, in(clone, exec.Command("git", "remote", "set-url", "origin", "https://github.com/thumper/thumper")))
	run(t, in(clone, tool(t, "goreleaser", "check")))
	run(t, in(clone, tool(t, "goreleaser", "release", "--snapshot", "--clean", "--timeout=1h")))
	installed, archive, deb := t.TempDir(), t.TempDir(), t.TempDir()
	run(t, in(clone, exec.Command("go", "install", "./cmd/thumper"), "GOBIN="+installed))

	artifact := func(pattern string) string {
		found := rig.Must(filepath.Glob(filepath.Join(clone, "dist", pattern)))(t)
		if len(found) != 1 {
			t.Fatalf("%s matches %q", pattern, found)
		}
		return found[0]
	}
	for _, pattern := range []string{
		"*linux_amd64.tar.gz", "*linux_arm64.tar.gz", "*darwin_amd64.tar.gz", "*darwin_arm64.tar.gz",
		"*windows_amd64.zip", "*arm64.deb", "checksums.txt",
	} {
		artifact(pattern)
	}
	arch := strings.TrimSpace(run(t, exec.Command("go", "env", "GOARCH")))
	run(t, exec.Command("tar", "-xzf", artifact("*linux_"+arch+".tar.gz"), "-C", archive, "--strip-components=1"))
	run(t, exec.Command("dpkg-deb", "--raw-extract", artifact("*"+arch+".deb"), deb))

	t.Run("a separate module imports hooks", func(t *testing.T) { importHooks(t, filepath.Join(clone, "hooks")) })
	rig.Check(t, os.RemoveAll(clone))

	t.Run("go install", func(t *testing.T) {
		checkSampleConfig(t, installed+"/thumper", rig.WriteFile(t, installed, "thumper.yml", read(t, "systemd/thumper.yml")))
	})
	t.Run("archive", func(t *testing.T) {
		checkFilesExist(t, archive, "LICENSE", "completions/thumper.bash", "completions/thumper.ps1",
			"dashboards/json/thumper-queue.json", "deploy/prometheus/rules.yml", "docs/deployment.md")
		contains(t, run(t, exec.Command(archive+"/thumper", "version")), "SNAPSHOT")
		checkSampleConfig(t, archive+"/thumper", archive+"/deploy/systemd/thumper.yml")
	})
	t.Run("deb", func(t *testing.T) {
		checkFilesExist(t, deb, "usr/lib/systemd/system/thumper.service", "usr/share/bash-completion/completions/thumper",
			"usr/share/zsh/vendor-completions/_thumper", "usr/share/fish/vendor_completions.d/thumper.fish",
			"usr/share/thumper/dashboards/thumper-queue.json", "DEBIAN/postinst", "DEBIAN/prerm")
		contains(t, read(t, deb+"/DEBIAN/conffiles"), "/etc/thumper/thumper.yml", "/etc/thumper/thumper.env")
		for name, want := range map[string]os.FileMode{"thumper.env": 0o600, "thumper.yml": 0o644} {
			if got := rig.Must(os.Stat(deb + "/etc/thumper/" + name))(t).Mode(); got != want {
				t.Errorf("%s has mode %v, want %v", name, got, want)
			}
		}
		checkSampleConfig(t, deb+"/usr/bin/thumper", deb+"/etc/thumper/thumper.yml")
	})
}

func checkFilesExist(t *testing.T, dir string, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Stat(filepath.Join(dir, path)); err != nil {
			t.Error(err)
		}
	}
}

func checkSampleConfig(t *testing.T, binary, config string) {
	f := newAlertFixture(t)
	f.checkAlert(exec.Command(binary, "serve", "--config", config, "--listen", f.address),
		"RABBITMQ_URL="+f.broker.URL, "SLACK_WEBHOOK_URL="+f.slack.WebhookURL("#platform"))
}

func importHooks(t *testing.T, hooks string) {
	const module = "github.com/thumper/thumper/hooks"
	dir := t.TempDir()
	const goMod = "module example.com/app\n\ngo 1.20\n\nrequire %s v0.0.0\n\nreplace %[1]s => %s\n"
	rig.WriteFile(t, dir, "go.mod", fmt.Sprintf(goMod, module, hooks))
	rig.WriteFile(t, dir, "main.go", read(t, "testdata/app.go"))
	run(t, in(dir, exec.Command("go", "mod", "tidy")))
	if required := read(t, dir+"/go.mod"); strings.Contains(required, "slack") || !strings.Contains(required, "go 1.20") {
		t.Errorf("the application inherits the server's requirements:\n%s", required)
	}
	app := exec.Command("go", "run", ".", rig.NewBroker(t, rig.BrokerOptions{}).AMQP)
	contains(t, run(t, in(dir, app)), "thumper_client_publishes_total")
}
