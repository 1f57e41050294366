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

const statisticsOff = "management_agent.disable_metrics_collector = true\nmanagement.disable_stats = true"

// access is how Thumper reaches a broker.
type access struct{ url, amqp, user, password, more string }

func TestVersions(t *testing.T) {
	for _, version := range brokerVersions {
		t.Run(version, func(t *testing.T) {
			t.Run("statistics on", func(t *testing.T) { tryEachAccess(t, version) })
			t.Run("statistics off", func(t *testing.T) {
				s := sceneOn(t, rig.NewBroker(t, rig.BrokerOptions{Version: version, Config: statisticsOff}))
				s.tryMainJob(s.leastPrivileged())
			})
		})
	}
}

func tryEachAccess(t *testing.T, version string) {
	certificates, https, amqps := rig.NewCertificates(t), rig.FreePort(), rig.FreePort()
	config := fmt.Sprintf("management.ssl.ip = 127.0.0.1\nmanagement.ssl.port = %d\nlisteners.ssl.default = %s\n", https, rig.Loopback(amqps))
	for _, section := range []string{"management.ssl", "ssl_options"} {
		config += fmt.Sprintf("%[1]s.cacertfile = %s\n%[1]s.certfile = %[3]s\n%[1]s.keyfile = %[4]s\n%[1]s.verify = verify_peer\n%[1]s.fail_if_no_peer_cert = true\n",
			section, certificates.CA, certificates.Cert, certificates.Key)
	}
	broker := rig.NewBroker(t, rig.BrokerOptions{Version: version, Config: config})
	t.Log("RabbitMQ", broker.Version)

	for name, reach := range map[string]func(*scene) access{
		"administrator":   func(*scene) access { return access{broker.URL, broker.AMQP, "guest", "guest", ""} },
		"least privilege": (*scene).leastPrivileged,
		"nginx": func(s *scene) access {
			// The default vhost is the hard one: nginx decodes its %2F unless it passes on the path as it came.
			s.vhost, s.ch = "/", broker.Channel(s, "/")
			a := s.leastPrivileged()
			a.url = rig.NewNginx(s, `location /rabbitmq/ { rewrite ^ $request_uri; rewrite ^/rabbitmq(/.*) $1 break; proxy_pass `+broker.URL+`$uri; }`) + "/rabbitmq/"
			return a
		},
		"TLS": func(s *scene) access {
			a := s.leastPrivileged()
			a.url, a.amqp, a.more = "https://"+rig.Loopback(https), "amqps://"+rig.Loopback(amqps), ", tls: "+certificates.YAML()
			return a
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sceneOn(t, broker)
			s.tryMainJob(reach(s))
		})
	}
}

// leastPrivileged is the user that the manual asks for, who may touch nothing.
func (s *scene) leastPrivileged() access {
	user, password := s.broker.User(s, "monitoring")
	s.broker.Permit(s, user, s.vhost, "^$", "^$", "^$")
	return access{s.broker.URL, s.broker.AMQP, user, password, ""}
}

// tryMainJob sends a dead letter through each type of queue, beside a busy one that must stay quiet.
func (s *scene) tryMainJob(a access) {
	types := []string{"classic", "quorum"}
	for _, queueType := range types {
		s.declareWithDLQ("orders."+queueType, queueType)
	}
	s.declareWithDLQ("orders.busy", "quorum")
	s.consume("orders.busy", 10, ack)
	s.flow("", "orders.busy", 50*time.Millisecond)
	s.thumper = rig.NewService(s.T, strings.Replace(s.config(criticalOrders),
		fmt.Sprintf("urls: %q, amqp: %q, username: guest, password: guest", s.broker.URL, s.broker.AMQP),
		fmt.Sprintf("urls: %q, amqp: %q, username: %s, password: %s%s", a.url, a.amqp, a.user, a.password, a.more), 1))
	for _, lane := range []string{"sweep", "topology", "alarms", "live"} {
		rig.Eventually(s, lane+" works", func() bool { return s.thumper.Metrics(s).Is(1, "thumper_source_up", "source", lane) })
	}

	var told []fakeslack.Message
	for _, queueType := range types {
		s.reject("orders."+queueType, "order-1")
		told = append(told, s.awaitAlert(payments, "dead-letters", "orders."+queueType+".dlq"))
	}
	s.thumper.AwaitSweeps(s, 12)
	s.Log("unknown:", s.unknownRules())
	list, err := exec.Command(rig.Thumper(s), "dlq", "list", "--config", s.thumper.Config).CombinedOutput()
	if err != nil || !strings.Contains(string(list), "orders.quorum.dlq") {
		s.Errorf("dlq list: %v\n%s", err, list)
	}
	for i, queueType := range types {
		rig.Must(s.ch.QueuePurge("orders."+queueType+".dlq", false))(s)
		s.awaitReply(told[i], "Resolved")
		if replies := s.slack.Replies(told[i]); len(replies) != 1 {
			s.Errorf("the thread has %d replies, want only the resolution; the first is\n%s", len(replies), replies[0].Shown)
		}
	}
	s.expectAlerts(payments, len(types))
	s.expectAlerts(platform, 0)
}

// unknownRules are those that cannot be judged of some subject.
func (s *scene) unknownRules() (rules []string) {
	for _, sample := range s.thumper.Metrics(s).Select("thumper_unknown_findings") {
		if sample.Value > 0 {
			rules = append(rules, string(sample.Metric["rule"]))
		}
	}
	slices.Sort(rules)
	return rules
}
