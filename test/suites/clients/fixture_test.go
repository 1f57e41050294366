package clients

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const ownerChannel, defaultChannel = "#payments", "#platform"

// fixture is one vhost of the shared broker, a Slack workspace and, after watch, a running Thumper.
type fixture struct {
	*testing.T
	broker  *rig.Broker
	vhost   string
	slack   *fakeslack.Server
	thumper *rig.Service
	// metricsURLs are the replicas of the app "worker".
	metricsURLs []string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	go func() { _, _ = rig.BuildThumper() }() // It builds while the broker starts, and watch reports an error.
	broker := rig.SharedBroker(t)
	return &fixture{T: t, broker: broker, vhost: broker.Vhost(t), slack: fakeslack.New(t)}
}

// start runs "python" or "node" until the test ends. Relative paths start at testdata.
func (f *fixture) start(env []string, program string, args ...string) *rig.Process {
	f.Helper()
	url := "amqp://guest:guest@" + f.broker.AMQPAddress + "/" + f.vhost
	cmd := exec.Command(rig.Must(rig.Program(program))(f), args...)
	cmd.Dir = "testdata"
	cmd.Env = slices.Concat(os.Environ(), env, []string{
		"AMQP_URL=" + url, "CELERY_BROKER_URL=" + url, "PYTHONDONTWRITEBYTECODE=1",
	})
	process := rig.Must(rig.Start(cmd))(f)
	f.Cleanup(func() {
		process.Kill()
		if output := process.Output(); f.Failed() {
			f.Logf("output of %s:\n%s", args, output[max(0, len(output)-1500):])
		}
	})
	return process
}

// startReplica runs a program that serves metrics at METRICS_PORT, and adds it to the app.
func (f *fixture) startReplica(program, file string) {
	f.Helper()
	port := rig.FreePort()
	process := f.start([]string{"METRICS_PORT=" + strconv.Itoa(port)}, program, file)
	rig.Check(f, process.Await(f.Context(), func() error { return rig.Listening(rig.Loopback(port)) }))
	f.metricsURLs = append(f.metricsURLs, "http://"+rig.Loopback(port))
}

// watch starts Thumper with short timers, and a contract for the queue that has those extra keys.
func (f *fixture) watch(queue, keys string) {
	f.Helper()
	config := fmt.Sprintf(`
interval: 500ms
topology_interval: 2s
clusters: [{name: prod, urls: %q, amqp: %q, username: guest, password: guest, vhosts: %q%s}]
slack: {token: %q, api_url: %q}
owners: [{name: payments, slack: {channel: %q}}, {name: platform, slack: {channel: %q}}]
default_owner: platform
defaults: {for: 2s, resolve_after: 2s}
contracts: [{queues: %q, owner: payments, %s}]
`, f.broker.URL, f.broker.AMQP, f.vhost, f.broker.PluginKey(), f.slack.Token(), f.slack.APIURL(),
		ownerChannel, defaultChannel, queue, keys)
	if len(f.metricsURLs) > 0 {
		config += fmt.Sprintf(`apps: [{name: worker, urls: ["%s"]}]`, strings.Join(f.metricsURLs, `", "`))
	}
	f.thumper = rig.NewService(f.T, config)
}

// awaitQueue waits until the management API shows the queue with a consumer, and at least those numbers.
func (f *fixture) awaitQueue(name string, acked, unacked int) {
	f.Helper()
	rig.EventuallyNoError(f, func() error {
		var q struct {
			Consumers int
			Unacked   int               `json:"messages_unacknowledged"`
			Stats     struct{ Ack int } `json:"message_stats"`
		}
		err := f.broker.Request("GET", rig.Path("queues", f.vhost, name), "", &q)
		if err == nil && (q.Consumers == 0 || q.Stats.Ack < acked || q.Unacked < unacked) {
			err = fmt.Errorf("%s has %+v", name, q)
		}
		return err
	})
}

// alerts leaves out the audit digest and notices, which are not incidents.
func (f *fixture) alerts(channel string) []fakeslack.Message {
	return slices.DeleteFunc(f.slack.In(channel), func(m fakeslack.Message) bool {
		return m.First.Contains("Audit for") || m.First.Contains("Notice: ")
	})
}

// expectQuiet lets Thumper run for longer than its timers, and fails the test if it has opened an incident.
func (f *fixture) expectQuiet() {
	f.Helper()
	if len(f.metricsURLs) > 0 {
		rig.Eventually(f, "Thumper reads the app", func() bool {
			return f.thumper.Metrics(f).Is(1, "thumper_source_up", "source", "app:worker")
		})
	}
	f.thumper.AwaitSweeps(f, 16)
	for _, finding := range f.thumper.Metrics(f).Select("thumper_finding", "state", "firing", "audit", "false") {
		f.Errorf("unexpected finding: %s", finding.Metric)
	}
	for _, m := range append(f.alerts(ownerChannel), f.alerts(defaultChannel)...) {
		f.Errorf("unexpected alert: %s", m.Shown)
	}
}

// awaitAlert waits until the rule fires on the queue, and the queue's owner has an alert with the text.
func (f *fixture) awaitAlert(rule, queue, text string) {
	f.Helper()
	rig.Eventually(f, rule+" fires on "+queue, func() bool { return f.thumper.Metrics(f).Firing(rule, "queue", queue) })
	rig.Eventually(f, "the owner has an alert with "+text, func() bool {
		return slices.ContainsFunc(f.alerts(ownerChannel), func(m fakeslack.Message) bool { return m.Contains(text) })
	})
}
