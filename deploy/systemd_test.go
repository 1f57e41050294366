package deploy

import (
	"strings"
	"testing"

	"github.com/thumper/thumper/test/rig"
)

func TestUnitIsValidAndSandboxed(t *testing.T) {
	t.Parallel()
	// systemd-analyze needs the program to exist.
	text := strings.ReplaceAll(read(t, "systemd/thumper.service"), "/usr/bin/thumper", rig.Thumper(t))
	unit := rig.WriteFile(t, t.TempDir(), "thumper.service", text)
	// An unknown key is only a warning.
	out, err := tool(t, "systemd-analyze", "verify", unit).CombinedOutput()
	if err != nil || strings.Contains(string(out), "thumper.service:") {
		t.Errorf("%v\n%s", err, out)
	}
	run(t, tool(t, "systemd-analyze", "security", "--offline=true", "--threshold=15", unit))
}

func TestSampleConfigNeedsOnlyAPassword(t *testing.T) {
	t.Parallel()
	const config = "systemd/thumper.yml"
	checkOffline(t, config, "RABBITMQ_PASSWORD=hunter2")
	checkOffline(t, config, "RABBITMQ_PASSWORD=hunter2", "SLACK_WEBHOOK_URL=https://hooks.example.com/services/1")
	out, _ := in("", thumper(t, "check", "--offline", "--config", config), "RABBITMQ_PASSWORD=").CombinedOutput()
	contains(t, string(out), "RABBITMQ_PASSWORD")
}

func TestCompletions(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		contains(t, run(t, thumper(t, "completion", shell)), "thumper", "__complete")
	}
	contains(t, run(t, thumper(t, "__complete", "serve", "--web")), "--web-config")
}
