//go:build long

package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/fakeslack"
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
	for _, pattern := range []string{"*linux_amd64.tar.gz", "*linux_arm64.tar.gz", "*darwin_amd64.tar.gz", "*darwin_arm64.tar.gz", "*windows_amd64.zip", "*arm64.deb", "checksums.txt"} {
		artifact(pattern)
	}
	arch := strings.TrimSpace(run(t, exec.Command("go", "env", "GOARCH")))
	run(t, exec.Command("tar", "-xzf", artifact("*linux_"+arch+".tar.gz"), "-C", archive, "--strip-components=1"))
	run(t, exec.Command("dpkg-deb", "--raw-extract", artifact("*"+arch+".deb"), deb))

	t.Run("a separate module imports hooks", func(t *testing.T) { importHooks(t, filepath.Join(clone, "hooks")) })
	rig.Check(t, os.RemoveAll(clone))

	t.Run("go install", func(t *testing.T) {
		mainJob(t, installed+"/thumper", rig.WriteFile(t, installed, "thumper.yml", read(t, "systemd/thumper.yml")))
	})
	t.Run("archive", func(t *testing.T) {
		holds(t, archive, "LICENSE", "completions/thumper.bash", "completions/thumper.ps1", "dashboards/json/thumper-queue.json", "deploy/prometheus/rules.yml", "docs/deployment.md")
		contains(t, run(t, exec.Command(archive+"/thumper", "version")), "SNAPSHOT")
		mainJob(t, archive+"/thumper", archive+"/deploy/systemd/thumper.yml")
	})
	t.Run("deb", func(t *testing.T) {
		holds(t, deb, "usr/lib/systemd/system/thumper.service", "usr/share/bash-completion/completions/thumper", "usr/share/zsh/vendor-completions/_thumper",
			"usr/share/fish/vendor_completions.d/thumper.fish", "usr/share/thumper/dashboards/thumper-queue.json", "DEBIAN/postinst", "DEBIAN/prerm")
		contains(t, read(t, deb+"/DEBIAN/conffiles"), "/etc/thumper/thumper.yml", "/etc/thumper/thumper.env")
		for name, want := range map[string]os.FileMode{"thumper.env": 0o600, "thumper.yml": 0o644} {
			if got := rig.Must(os.Stat(deb + "/etc/thumper/" + name))(t).Mode(); got != want {
				t.Errorf("%s has mode %v, want %v", name, got, want)
			}
		}
		mainJob(t, deb+"/usr/bin/thumper", deb+"/etc/thumper/thumper.yml")
	})
}

func holds(t *testing.T, dir string, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Stat(filepath.Join(dir, path)); err != nil {
			t.Error(err)
		}
	}
}

// mainJob runs the sample config as a user with the least privilege, rejects a message, and waits for the post.
func mainJob(t *testing.T, binary, config string) {
	broker, slack, address := rig.NewBroker(t, rig.BrokerOptions{}), fakeslack.New(t), rig.Loopback(rig.FreePort())
	user, password := broker.User(t, "monitoring")
	broker.Permit(t, user, "/", "^$", "^$", "^$")
	ch := broker.Channel(t, "/")
	rig.Must(ch.QueueDeclare("orders.dlq", true, false, false, false, nil))(t)
	rig.Must(ch.QueueDeclare("orders", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.dlq"}))(t)

	home := t.TempDir()
	serve := exec.Command(binary, "serve", "--config", config, "--listen", address)
	serve.Dir, serve.Env = home, []string{
		"HOME=" + home, "RABBITMQ_URL=" + broker.URL, "RABBITMQ_USERNAME=" + user, "RABBITMQ_PASSWORD=" + password, "SLACK_WEBHOOK_URL=" + slack.WebhookURL("#platform"),
	}
	service := &rig.Service{Process: start(t, serve), URL: "http://" + address}
	rig.Check(t, service.Await(t.Context(), func() error {
		page, err := service.Get("/metrics")
		if err == nil && !strings.Contains(page, "thumper_dlq_messages{") {
			err = fmt.Errorf("it has not seen the dead-letter queue")
		}
		return err
	}))
	contains(t, rig.Must(service.Get("/"))(t), "Thumper")

	rig.Check(t, ch.Publish("", "orders", false, false, amqp.Publishing{}))
	rig.Eventually(t, "the message is rejected", func() bool {
		d, got, err := ch.Get("orders", false)
		return err == nil && got && d.Reject(false) == nil
	})
	rig.Eventually(t, "Slack has the post", func() bool {
		return slices.ContainsFunc(slack.In("#platform"), func(m fakeslack.Message) bool { return m.Contains("dead-letters") && m.Contains("orders.dlq") })
	})
}

func importHooks(t *testing.T, hooks string) {
	const module = "github.com/thumper/thumper/hooks"
	dir := t.TempDir()
	rig.WriteFile(t, dir, "go.mod", fmt.Sprintf("module example.com/app\n\ngo 1.20\n\nrequire %s v0.0.0\n\nreplace %[1]s => %s\n", module, hooks))
	rig.WriteFile(t, dir, "main.go", read(t, "testdata/app.go"))
	run(t, in(dir, exec.Command("go", "mod", "tidy")))
	if required := read(t, dir+"/go.mod"); strings.Contains(required, "slack") || !strings.Contains(required, "go 1.20") {
		t.Errorf("the application inherits the server's requirements:\n%s", required)
	}
	contains(t, run(t, in(dir, exec.Command("go", "run", ".", rig.NewBroker(t, rig.BrokerOptions{}).AMQP))), "thumper_client_publishes_total")
}
