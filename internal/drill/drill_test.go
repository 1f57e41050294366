package drill_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/internal/drill"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/topology"
)

func TestMain(m *testing.M) { rig.Main(m) }

// fixture is a vhost whose queue orders belongs to payments, and a user with
// exactly the permissions that docs/drills.md gives.
type fixture struct {
	t      *testing.T
	broker *rig.Broker
	vhost  string
	admin  *amqp.Channel
	slack  *fakeslack.Server
	config string
	server string
}

func newFixture(t *testing.T, contract string) *fixture {
	return fixtureOn(t, rig.SharedBroker(t), contract)
}

func fixtureOn(t *testing.T, b *rig.Broker, contract string) *fixture {
	s := &fixture{t: t, broker: b, vhost: b.Vhost(t), slack: fakeslack.New(t),
		server: "http://" + rig.Loopback(rig.FreePort())}
	s.admin = b.Channel(t, s.vhost)
	user, password := b.User(t, "monitoring")
	b.Permit(t, user, s.vhost, `^thumper\.`, `^thumper\.`, `^thumper\.`)
	s.config = fmt.Sprintf(`
interval: 1s
clusters: [{name: test, urls: [%s], amqp: [%s], vhosts: [%s], username: %s, password: %s}]
slack: {token: %s, api_url: "%s"}
owners:
  - {name: payments, slack: {channel: "#payments"}}
  - {name: platform, slack: {channel: "#platform"}}
default_owner: platform
contracts: [{queues: orders, owner: payments, %s}]
`, b.URL, b.AMQP, s.vhost, user, password, s.slack.Token(), s.slack.APIURL(), contract)
	return s
}

func (s *fixture) serve() { s.server = rig.NewService(s.t, s.config).URL }

func (s *fixture) queue(name string, arguments amqp.Table, from string) {
	rig.Must(s.admin.QueueDeclare(name, true, false, false, false, arguments))(s.t)
	rig.Check(s.t, s.admin.QueueBind(name, name, from, false, nil))
}

// declareHealthyTopology has an alternate exchange, a dead-letter exchange and a dead-letter queue.
func (s *fixture) declareHealthyTopology(kind string) {
	rig.Check(s.t, s.admin.ExchangeDeclare("unrouted", "fanout", true, false, false, false, nil))
	rig.Check(s.t, s.admin.ExchangeDeclare("dlx", "fanout", true, false, false, false, nil))
	rig.Check(s.t, s.admin.ExchangeDeclare("shop", "direct", true, false, false, false,
		amqp.Table{"alternate-exchange": "unrouted"}))
	work := amqp.Table{"x-queue-type": kind, "x-dead-letter-exchange": "dlx"}
	if kind == "quorum" {
		work["x-delivery-limit"] = 5
	}
	s.queue("orders", work, "shop")
	s.queue("orders.dlq", amqp.Table{"x-queue-type": kind}, "dlx")
	s.queue("unrouted", nil, "unrouted")
}

func (s *fixture) command(args ...string) *exec.Cmd {
	config := rig.WriteFile(s.t, s.t.TempDir(), "thumper.yml", s.config)
	return exec.Command(rig.Thumper(s.t), append([]string{"drill", "--config", config, "--server", s.server}, args...)...)
}

func (s *fixture) drill(code int, args ...string) (report drill.Report, results map[string]drill.Result) {
	s.t.Helper()
	var stderr bytes.Buffer
	cmd := s.command(append(args, "--output", "json")...)
	cmd.Stderr = &stderr
	out, _ := cmd.Output()
	if err := json.Unmarshal(out, &report); err != nil || cmd.ProcessState.ExitCode() != code {
		s.t.Fatalf("exit code %d, want %d\n%s%s", cmd.ProcessState.ExitCode(), code, &stderr, report.Text())
	}
	s.t.Log("\n" + report.Text())
	results = map[string]drill.Result{}
	for _, r := range report.Results {
		results[r.Name] = r
	}
	return report, results
}

func (s *fixture) wantCleanedUp(untouched ...string) {
	s.t.Helper()
	rig.Eventually(s.t, "nothing of the drill is left", func() bool { return len(s.broker.OwnObjects(s.t, s.vhost)) == 0 })
	for _, name := range untouched {
		if n := rig.Must(s.admin.QueueDeclarePassive(name, true, false, false, false, nil))(s.t).Messages; n > 0 {
			s.t.Errorf("%d of the drill's messages are in %s", n, name)
		}
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

func eachType(t *testing.T, test func(t *testing.T, kind string)) {
	t.Parallel()
	for _, kind := range []string{"classic", "quorum"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func TestEveryDrillPassesOnAHealthyQueueAndItsAlertsAreMarkedAsADrill(t *testing.T) {
	eachType(t, func(t *testing.T, kind string) {
		s := newFixture(t, "tier: critical")
		s.declareHealthyTopology(kind)
		s.serve()
		report, results := s.drill(0, "--like", "orders")
		for _, r := range results {
			lost := map[string]int{"message-loss": 20}[r.Name]
			if r.Sent != 20 || r.Received != 20-lost || r.Lost != lost || !r.NotifiedAfter.Known || r.NotifiedBy != "slack" {
				t.Errorf("%+v", r)
			}
		}
		if len(results) != 7 || results["consumer-killed"].Duplicated != 1 || results["replay"].Duplicated != 0 {
			t.Errorf("%+v", results)
		}
		sent := slices.DeleteFunc(s.slack.Messages(), func(m fakeslack.Message) bool { return !m.First.Contains(report.Run) })
		for _, m := range sent {
			if m.Channel != "#payments" || !m.First.Contains("DRILL") || len(m.Notifies) > 0 {
				t.Errorf("in %s, notifying %v: %s", m.Channel, m.Notifies, m.First.Text)
			}
		}
		s.wantCleanedUp("orders", "orders.dlq", "unrouted")
		server := client.New(s.server, "")
		rig.Eventually(t, "the drill's incidents have closed", func() bool {
			isDrill := func(i wire.Incident) bool { return i.Subject.Drill() }
			return !slices.ContainsFunc(rig.Must(server.Incidents(t.Context(), ""))(t), isDrill)
		})
		losses := slices.DeleteFunc(s.slack.Messages(), func(m fakeslack.Message) bool {
			return !m.Contains("messages-lost")
		})
		for _, m := range losses {
			if !m.Contains(".message-loss@") || m.Contains("deletion") {
				t.Errorf("a loss that the drill did not intend: %s", m.Shown)
			}
		}
		if len(losses) == 0 || !losses[0].Contains("by rejects") {
			t.Errorf("Slack did not get the loss: %v", losses)
		}
	})
}

func TestAQueueWhoseDeadLetterExchangeNobodyDeclaredIsShownToLoseItsRejects(t *testing.T) {
	eachType(t, func(t *testing.T, kind string) {
		s := newFixture(t, "tier: critical")
		s.queue("orders", amqp.Table{"x-queue-type": kind, "x-dead-letter-exchange": "dlx"}, "amq.direct")
		report, results := s.drill(1, "--like", "orders", "--no-alerts")
		for name, lost := range map[string]int{"consumer-stopped": 0, "consumer-killed": 0, "bad-routing-key": 0,
			"poison-message": 1, "dlq-filling": 20, "replay": 20} {
			if r := results[name]; r.Lost != lost || r.Passed != (lost == 0) {
				t.Errorf("want %d lost: %+v", lost, r)
			}
		}
		wantText(t, report.Text(), `lost 20 messages: the dead-letter exchange of orders, "dlx", does not exist`, "FAILED")
		s.wantCleanedUp("orders")
	})
}

func TestALossThatTheContractAcceptsIsCountedAndPasses(t *testing.T) {
	t.Parallel()
	s := newFixture(t, "tier: best-effort")
	s.queue("orders", nil, "amq.direct")
	report, results := s.drill(0, "--like", "orders", "--no-alerts", "--only",
		"consumer-killed,bad-routing-key,dlq-filling")
	for _, r := range results {
		if r.Lost != 20 {
			t.Errorf("%+v", r)
		}
	}
	wantText(t, report.Text(), "(ack: auto)", "(publish: fire-and-forget)", "(failures: discard)")
}

func TestABadKeyWithoutAnAlternateExchangeIsNotCountedForTheVhost(t *testing.T) {
	t.Parallel()
	s := newFixture(t, "tier: critical")
	s.queue("orders", nil, "amq.direct")
	_, results := s.drill(0, "--like", "orders", "--no-alerts", "--only", "bad-routing-key")
	rig.Want(t, "returned", results["bad-routing-key"].Returned, 20)

	// The statistics are late, so wait for a later publish that is unroutable.
	rig.Check(t, s.admin.Publish("amq.direct", "nothing", false, false, amqp.Publishing{}))
	var vhost struct {
		Stats struct {
			Dropped  int `json:"drop_unroutable"`
			Returned int `json:"return_unroutable"`
		} `json:"message_stats"`
	}
	rig.Eventually(t, "the broker has counted it", func() bool {
		return s.broker.Request("GET", rig.Path("vhosts", s.vhost), "", &vhost) == nil && vhost.Stats.Dropped > 0
	})
	rig.Want(t, "unroutable publishes", vhost.Stats.Dropped+vhost.Stats.Returned, 1)
	s.wantCleanedUp("orders")
}

func TestPoliciesThatMatchEverythingLeadNoDrillMessageIntoARealQueue(t *testing.T) {
	t.Parallel()
	s := newFixture(t, "tier: critical")
	s.queue("orders", amqp.Table{"x-dead-letter-exchange": "nowhere"}, "amq.direct")
	s.queue("everything", nil, "amq.fanout")
	s.broker.Put(t, rig.Path("policies", s.vhost, "all"),
		`{"pattern":"^thumper","definition":{"dead-letter-exchange":"amq.fanout",`+
			`"alternate-exchange":"amq.fanout","max-length":8}}`)
	s.drill(1, "--like", "orders", "--no-alerts", "--only", "bad-routing-key,dlq-filling")
	report, _ := s.drill(0, "--no-alerts", "--only", "consumer-stopped")
	wantText(t, report.Text(), `Policy "all" matches the drill's queues`)
	s.wantCleanedUp("everything")
}

func TestWithNoThumperToAskTheDrillFailsAndSaysSo(t *testing.T) {
	t.Parallel()
	s := newFixture(t, "tier: critical")
	report, results := s.drill(1)
	wantText(t, report.Text(), "Could not check that the owner is notified: cannot reach Thumper", "--no-alerts")
	for _, r := range results {
		if !r.Passed || r.Received != 20 {
			t.Errorf("%+v", r)
		}
	}
	out, _ := s.command("--no-alerts", "--only", "message-loss").CombinedOutput()
	wantText(t, string(out), "cannot run with --no-alerts")
}

func TestTheLossDrillFailsIfThumperKeepsNoAccountOfItsQueue(t *testing.T) {
	t.Parallel()
	s, elsewhere := newFixture(t, "max_lost: off"), newFixture(t, "tier: critical")
	s.queue("orders", nil, "amq.direct")
	elsewhere.serve()
	s.server = elsewhere.server
	report, _ := s.drill(1, "--like", "orders", "--only", "message-loss", "--wait", "1s")
	wantText(t, report.Text(), "Thumper would not notice a loss", "this cluster and vhost are watched",
		"the contract of orders accepts lost rejects")
}

func TestAnOwnerWhoIsNotNotifiedFailsTheDrillAndOnlyEndedRunsAreCleanedUp(t *testing.T) {
	t.Parallel()
	s := newFixture(t, "tier: critical")
	s.slack.Inject(fakeslack.Fault{Kind: fakeslack.ServerError})
	s.serve()
	report, _ := s.drill(1, "--only", "dlq-filling", "--wait", "5s")
	wantText(t, report.Text(), "platform was not notified within 5s")

	start := func() *rig.Process {
		run := rig.Must(rig.Start(s.command("--only", "consumer-stopped", "--wait", "10m")))(t)
		t.Cleanup(run.Kill)
		rig.Eventually(t, "the drill is waiting", func() bool { return strings.Contains(run.Output(), "waits up") })
		return run
	}
	interrupted := start()
	interrupted.Signal(syscall.SIGINT)
	if interrupted.ExitCode() != 2 {
		t.Errorf("exit code %d\n%s", interrupted.ExitCode(), interrupted.Output())
	}
	s.wantCleanedUp()

	killed := start()
	before := s.broker.OwnObjects(s.t, s.vhost)
	wantText(t, string(rig.Must(s.command("--clean").Output())(t)), "0 earlier drills")
	if !slices.Equal(s.broker.OwnObjects(s.t, s.vhost), before) {
		t.Errorf("a running drill had %v, and now has %v", before, s.broker.OwnObjects(s.t, s.vhost))
	}
	for _, name := range before { // as if it had been killed during a replay
		if strings.Contains(name, ".dlq") {
			mark := topology.DLQPrefix(name) + ".cut.1"
			rig.Check(t, s.broker.Channel(t, s.vhost).ExchangeDeclare(mark, "fanout", true, false, true, false, nil))
		}
	}
	before = s.broker.OwnObjects(s.t, s.vhost)
	killed.Kill()
	rig.Eventually(t, "the broker has noticed", func() bool {
		return len(s.broker.OwnObjects(s.t, s.vhost)) < len(before)
	})
	if report, _ := s.drill(0, "--no-alerts", "--only", "bad-routing-key"); report.Cleared != 1 {
		t.Errorf("cleared %d runs", report.Cleared)
	}
	s.wantCleanedUp()
}

// A restart is the whole broker's, so this test runs before the parallel ones.
func TestTheRestartDrillCountsSurvivorsAndFailsIfTheCommandDoesNothing(t *testing.T) {
	s := newFixture(t, "tier: critical")
	only := []string{"--no-alerts", "--only", "restart", "--wait", "1s", "--restart-command"}
	report, _ := s.drill(1, append(only, "true")...)
	wantText(t, report.Text(), "never went down")
	report, _ = s.drill(1, append(only, "echo no such unit; exit 5")...)
	wantText(t, report.Text(), "exit status 5: no such unit")

	asked, restarted := filepath.Join(t.TempDir(), "asked"), make(chan error, 1)
	go func() {
		err := rig.Poll(t.Context(), func() error { _, err := os.Stat(asked); return err })
		if err == nil {
			s.broker.Stop()
			err = s.broker.Start(t.Context())
		}
		restarted <- err
	}()
	_, results := s.drill(0, "--no-alerts", "--only", "restart", "--restart-command", "touch "+display.ShellQuote(asked))
	rig.Check(t, <-restarted)
	if r := results["restart"]; r.Sent != 20 || r.Received != 20 {
		t.Errorf("%+v", r)
	}
	s.wantCleanedUp()
}
