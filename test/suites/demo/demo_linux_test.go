package demo

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

// startDemo runs the demo as make does. Everything that it starts inherits its own temporary directory.
func startDemo(t *testing.T, env ...string) (demo *rig.Process, temp string) {
	temp = t.TempDir()
	cmd := exec.Command("go", "run", "./demo", "-listen", rig.Loopback(rig.FreePort()))
	cmd.Dir = filepath.Join(rig.Root(), "examples")
	cmd.Env = append(os.Environ(), "TMPDIR="+temp, "SLACK_BOT_TOKEN=", "SLACK_CHANNEL=", "SLACK_WEBHOOK_URL=")
	cmd.Env = append(cmd.Env, env...)
	demo = rig.Must(rig.Start(cmd))(t)
	t.Cleanup(func() {
		demo.Stop()
		if t.Failed() {
			t.Log(demo.Output())
		}
	})
	return demo, temp
}

func awaitOutput(t *testing.T, demo *rig.Process, pattern string) {
	t.Helper()
	want := regexp.MustCompile(pattern)
	rig.Check(t, demo.Await(t.Context(), func() error {
		if !want.MatchString(demo.Output()) {
			return fmt.Errorf("nothing matches %s", want)
		}
		return nil
	}))
}

// processNames lists the processes that were started with that temporary directory.
func processNames(temp string) (names []string) {
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is well formed
	for _, dir := range processes {
		if env, _ := os.ReadFile(dir + "/environ"); bytes.Contains(env, []byte("TMPDIR="+temp+"\x00")) {
			name, _ := os.ReadFile(dir + "/comm")
			names = append(names, strings.TrimSpace(string(name)))
		}
	}
	return names
}

func awaitNothingLeft(t *testing.T, temp string) {
	t.Helper()
	rig.EventuallyNoError(t, func() error {
		files, _ := filepath.Glob(filepath.Join(temp, "thumper-*"))
		if left := append(processNames(temp), files...); len(left) > 0 {
			return fmt.Errorf("left behind: %q", left)
		}
		return nil
	})
}

func TestDemoAlertsAndCtrlCLeavesNothing(t *testing.T) {
	t.Parallel()
	slack := fakeslack.New(t)
	demo, temp := startDemo(t, "SLACK_WEBHOOK_URL="+slack.WebhookURL("#demo"))

	awaitOutput(t, demo, `RabbitMQ \S+ is up`)
	awaitOutput(t, demo, `(?s)Thumper's page +http://127.*For all owners +\w{26}.*`+
		`SHOP  The card processor goes down.*THUMPER notifies payments.*payments\.charge`)
	rig.Eventually(t, "Slack has it too", func() bool {
		isAlert := func(m fakeslack.Message) bool { return m.Contains("payments.charge") }
		return slices.ContainsFunc(slack.In("#demo"), isAlert)
	})
	if names := processNames(temp); !slices.Contains(names, "epmd") || !slices.Contains(names, "thumper") {
		t.Fatalf("cannot see the demo's processes, only %q", names)
	}

	demo.Signal(syscall.SIGINT)
	awaitNothingLeft(t, temp)
	if strings.Contains(demo.Output(), slack.WebhookURL("#demo")) {
		t.Error("the webhook's URL was printed")
	}
}

func TestDemoStopsWhenGoRunIsTerminated(t *testing.T) {
	t.Parallel()
	demo, temp := startDemo(t)
	awaitOutput(t, demo, "Starting a temporary RabbitMQ")
	rig.Eventually(t, "epmd runs", func() bool { return slices.Contains(processNames(temp), "epmd") })

	rig.Check(t, syscall.Kill(demo.Pid(), syscall.SIGTERM)) // go run alone, as make does
	awaitNothingLeft(t, temp)
}
