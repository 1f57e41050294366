//go:build long

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

var brokerVersions = []string{"debian", "3.12.13", "3.13.7", "4.1.3", "4.2.5"}

const tlsSection = `%[1]s.cacertfile = %s
%[1]s.certfile = %[3]s
%[1]s.keyfile = %[4]s
%[1]s.verify = verify_peer
%[1]s.fail_if_no_peer_cert = true
`

// access is how Thumper connects to a broker.
type access struct{ url, amqp, user, password, extraKeys string }

func TestVersions(t *testing.T) {
	for _, version := range brokerVersions {
		t.Run(version, func(t *testing.T) {
			t.Run("statistics on", func(t *testing.T) { checkEachAccessMethod(t, version) })
			t.Run("statistics off", func(t *testing.T) {
				f := newFixtureOn(t, rig.NewBroker(t, rig.BrokerOptions{Version: version, Config: rig.StatisticsOff}))
				f.checkDeadLetterAlerts(f.leastPrivileged(), "Resolved") // without counters, a purge looks like work
			})
		})
	}
}

func checkEachAccessMethod(t *testing.T, version string) {
	certificates, https, amqps := rig.NewCertificates(t), rig.FreePort(), rig.FreePort()
	config := fmt.Sprintf("management.ssl.ip = 127.0.0.1\nmanagement.ssl.port = %d\nlisteners.ssl.default = %s\n",
		https, rig.Loopback(amqps))
	for _, section := range []string{"management.ssl", "ssl_options"} {
		config += fmt.Sprintf(tlsSection, section, certificates.CA, certificates.Cert, certificates.Key)
	}
	broker := rig.NewBroker(t, rig.BrokerOptions{Version: version, Config: config})
	t.Log("RabbitMQ", broker.Version)

	for name, setUp := range map[string]func(*fixture) access{
		"administrator":   func(*fixture) access { return access{broker.URL, broker.AMQP, "guest", "guest", ""} },
		"least privilege": (*fixture).leastPrivileged,
		"nginx": func(f *fixture) access {
			// Use the default vhost, because nginx decodes its %2F unless it forwards the original path.
			f.vhost, f.ch = "/", broker.Channel(f, "/")
			a := f.leastPrivileged()
			a.url = rig.NewNginx(f, `location /rabbitmq/ {
				rewrite ^ $request_uri; rewrite ^/rabbitmq(/.*) $1 break; proxy_pass `+broker.URL+`$uri; }`) + "/rabbitmq/"
			return a
		},
		"TLS": func(f *fixture) access {
			a := f.leastPrivileged()
			a.url, a.amqp = "https://"+rig.Loopback(https), "amqps://"+rig.Loopback(amqps)
			a.extraKeys = ", tls: " + certificates.YAML()
			return a
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixtureOn(t, broker)
			f.checkDeadLetterAlerts(setUp(f), "Discarded")
		})
	}
}

// leastPrivileged is the user that the manual recommends, with no access to any queue or exchange.
func (f *fixture) leastPrivileged() access {
	user, password := f.broker.User(f, "monitoring")
	f.broker.Permit(f, user, f.vhost, "^$", "^$", "^$")
	return access{f.broker.URL, f.broker.AMQP, user, password, ""}
}

// checkDeadLetterAlerts sends a dead letter through each type of queue, while a busy queue must not alert.
func (f *fixture) checkDeadLetterAlerts(a access, ending string) {
	types := []string{"classic", "quorum"}
	for _, queueType := range types {
		f.declareWithDLQ("orders."+queueType, queueType)
	}
	f.declareWithDLQ("orders.busy", "quorum")
	f.consume("orders.busy", 10, ack)
	f.publishEvery("", "orders.busy", 50*time.Millisecond)
	f.thumper = rig.NewService(f.T, strings.Replace(f.config(criticalOrders),
		fmt.Sprintf("urls: %q, amqp: %q, username: guest, password: guest", f.broker.URL, f.broker.AMQP),
		fmt.Sprintf("urls: %q, amqp: %q, username: %s, password: %s%s", a.url, a.amqp, a.user, a.password, a.extraKeys), 1))
	for _, source := range []string{"sweep", "topology", "alarms", "live"} {
		f.awaitMetric(1, "thumper_source_up", "source", source)
	}

	var alerts []fakeslack.Message
	for _, queueType := range types {
		// A dead letter that is there at Thumper's first reading of the queue counts as an old one.
		f.awaitMetric(0, "thumper_dlq_messages", "queue", "orders."+queueType+".dlq")
		f.reject("orders."+queueType, "order-1")
		alerts = append(alerts, f.awaitAlert(payments, "dead-letters", "orders."+queueType+".dlq"))
	}
	f.thumper.AwaitSweeps(f, 12)
	f.Log("unknown:", f.unknownRules())
	list, err := exec.Command(rig.Thumper(f), "dlq", "list", "--config", f.thumper.Config).CombinedOutput()
	if err != nil || !strings.Contains(string(list), "orders.quorum.dlq") {
		f.Errorf("dlq list: %v\n%s", err, list)
	}
	for i, queueType := range types {
		rig.Must(f.ch.QueuePurge("orders."+queueType+".dlq", false))(f)
		f.awaitReply(alerts[i], "")
		if replies := f.slack.Replies(alerts[i]); len(replies) != 1 || !replies[0].Contains(ending) {
			f.Errorf("the thread has %d replies, want only %s; the first is\n%s", len(replies), ending, replies[0].Shown)
		}
	}
	f.expectAlerts(payments, len(types))
	f.expectAlerts(platform, 0)
}

// unknownRules returns the rules whose result is unknown for some subject.
func (f *fixture) unknownRules() (rules []string) {
	for _, sample := range f.thumper.Metrics(f).Select("thumper_unknown_findings") {
		if sample.Value > 0 {
			rules = append(rules, string(sample.Metric["rule"]))
		}
	}
	slices.Sort(rules)
	return rules
}
