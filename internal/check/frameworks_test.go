package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/topologytest"
)

// declare puts a layout on the broker.
func (s *fixture) declare(layout *topologytest.Fixture) {
	for _, x := range layout.Topology.Exchanges {
		s.exchange(x.ID.Name, x.Type)
	}
	for _, q := range layout.Queues {
		declared, arguments := layout.Declared[q.ID.Name], amqp.Table{}
		for key := range declared {
			if arguments[key] = declared.Number(key).Value; declared.Text(key).Known {
				arguments[key] = declared.Text(key).Value
			}
		}
		rig.Must(s.channel.QueueDeclare(q.ID.Name, true, q.AutoDelete, false, false, arguments))(s)
	}
	for _, b := range layout.Topology.Bindings {
		if b.ToExchange {
			s.bindExchange(b.Source, b.RoutingKey, b.Destination)
		} else {
			rig.Check(s, s.channel.QueueBind(b.Destination, b.RoutingKey, b.Source, false, nil))
		}
	}
}

func (s *fixture) configWithNoContracts() string {
	return rig.WriteFile(s, s.TempDir(), "thumper.yml", fmt.Sprintf(
		"clusters: [{urls: %q, vhosts: %q, username: %q, password: '${RABBITMQ_PASSWORD}'}]",
		s.broker.URL, s.vhost, s.user))
}

func TestAllFrameworksInOneVhostGetTheirRolesWithNoContracts(t *testing.T) {
	s := newFixture(t)
	var want []string
	for _, l := range topologytest.FrameworkLayouts {
		layout := topologytest.New()
		l.Declare(layout)
		if l.Name == "Rebus" { // it shares the queue with NServiceBus
			layout.Declared["error"] = topologytest.Table("x-queue-type=quorum")
		}
		s.declare(layout)
		for name, role := range l.Roles() {
			want = append(want, name+" "+string(role))
		}
	}
	slices.Sort(want)
	result := s.check(s.configWithNoContracts(), "-o", "json").json(t)
	assertEqual(t, rows(result.Queues, "name", "role"), slices.Compact(want))

	// Only the frameworks that have no failure queue have no dead-letter path.
	var noPath []string
	for _, f := range result.Findings {
		if f["rule"] == "no-dead-letter-path" {
			for _, q := range f["queues"].([]any) {
				noPath = append(noPath, fmt.Sprint(q.(map[string]any)["name"]))
			}
		}
	}
	slices.Sort(noPath)
	assertEqual(t, noPath, []string{"cats_queue", "celery", "conductor", "jobs"})
}

func TestUnroutableNamesTheExchangeAndLeavesOutCeleryEvents(t *testing.T) {
	s := newFixture(t)
	s.exchange("celeryev", "topic")
	s.exchange("shop", "topic")
	s.endpoint("mail", "fanout", "", nil)
	for _, exchange := range []string{"celeryev", "celeryev", "mail", "shop"} {
		s.publish(exchange, "key")
	}
	config := s.configWithNoContracts()
	rig.Eventually(t, "the finding", func() bool {
		return strings.Contains(s.check(config).out, "publishes to exchange shop reached no queue: at least 1 ")
	})
}
