package check_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// fixture is a vhost, and the least-privileged user who watches it.
type fixture struct {
	*testing.T
	broker                *rig.Broker
	channel               *amqp.Channel
	vhost, user, password string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	s := &fixture{T: t, broker: rig.SharedBroker(t)}
	s.vhost = s.broker.Vhost(t)
	s.channel = s.broker.Channel(t, s.vhost)
	s.user, s.password = s.broker.User(t, "monitoring")
	s.broker.Permit(t, s.user, s.vhost, "^$", "^$", "^$")
	return s
}

func (s *fixture) exchange(name, kind string) {
	rig.Check(s, s.channel.ExchangeDeclare(name, kind, true, false, false, false, nil))
}

func (s *fixture) queue(name string, arguments amqp.Table) {
	rig.Must(s.channel.QueueDeclare(name, true, false, false, false, arguments))(s)
}

// endpoint is a queue behind an exchange of the same name, as all three frameworks declare them.
func (s *fixture) endpoint(name, kind, key string, arguments amqp.Table) {
	s.exchange(name, kind)
	s.queue(name, arguments)
	rig.Check(s, s.channel.QueueBind(name, key, name, false, nil))
}

func (s *fixture) bindExchange(from, key, to string) {
	rig.Check(s, s.channel.ExchangeBind(to, key, from, false, nil))
}

// delayLevels declares the chain of TTL queues that NServiceBus and Celery delay messages with.
func (s *fixture) delayLevels(format, delivery string) {
	s.exchange(delivery, "topic")
	for level, next := 0, delivery; level < 4; level++ {
		name, others := fmt.Sprintf(format, level), strings.Repeat("*.", 27-level)
		s.endpoint(name, "topic", others+"1.#",
			amqp.Table{"x-message-ttl": int64(1000 << level), "x-dead-letter-exchange": next})
		s.bindExchange(name, others+"0.#", next)
		next = name
	}
}

func (s *fixture) publish(exchange, key string) {
	message := amqp.Publishing{DeliveryMode: amqp.Persistent}
	rig.Check(s, s.channel.PublishWithContext(s.Context(), exchange, key, false, false, message))
}

// init runs thumper init, and checks that its draft is valid as printed.
func (s *fixture) init() string {
	drafted := thumper(s.T, "init", "--url", strings.Replace(s.broker.URL, "://", "://"+s.user+":"+s.password+"@", 1))
	valid := thumper(s.T, "check", "--offline", "--config", rig.WriteFile(s, s.TempDir(), "thumper.yml", drafted.out))
	if drafted.code != 0 || valid.code != 0 || strings.Contains(drafted.out+drafted.errors, s.password) {
		s.Fatalf("%+v\n%+v", drafted, valid)
	}
	return drafted.out
}

// assignOwners edits a draft as a user would: it selects the one vhost, and gives contracts their owners.
func (s *fixture) assignOwners(draft string, owners map[string]string) string {
	draft = strings.Replace(draft, "    username:", fmt.Sprintf("    vhosts: %q\n    username:", s.vhost), 1)
	for glob, owner := range owners {
		contract := regexp.MustCompile(`(?s)(- queues: \["?` + regexp.QuoteMeta(glob) + `.*?owner: )platform`)
		draft = strings.Replace(contract.ReplaceAllString(draft, "${1}"+owner), "\nowners:\n",
			"\nowners:\n  - name: "+owner+"\n", 1)
	}
	return rig.WriteFile(s, s.TempDir(), "thumper.yml", draft)
}

func (s *fixture) check(config string, args ...string) run {
	return thumper(s.T, append([]string{"RABBITMQ_PASSWORD=" + s.password, "check", "--config", config}, args...)...)
}

// awaitFindings waits until the findings are these, since the broker's numbers lag.
func (s *fixture) awaitFindings(config string, want ...string) {
	s.Helper()
	var last []string
	defer func() { assertEqual(s.T, last, want) }()
	rig.Eventually(s, "the findings", func() bool {
		got := s.check(config, "-o", "json")
		last = rows(got.json(s.T).Findings, "queue", "rule", "owner")
		return slices.Equal(last, want) && got.code == min(len(want), 1)
	})
}

func (s *fixture) queues(config string) []string {
	return rows(s.check(config, "-o", "json").json(s.T).Queues, "name", "role", "owner")
}

func TestMassTransitFailuresReachTheEndpointsOwner(t *testing.T) {
	s := newFixture(t)
	for _, name := range []string{"submit-order", "submit-order_error", "submit-order_skipped", "send-mail"} {
		s.endpoint(name, "fanout", "", nil)
	}
	s.queue("web01_Shop_bus_yryoyyfbfnbbqe6jbdqgzs4g8x", amqp.Table{"x-expires": int64(600_000)})
	config := s.assignOwners(s.init(), map[string]string{"submit-order": "orders", "send-mail": "mail"})
	assertEqual(t, s.queues(config), []string{
		"send-mail work mail", "submit-order work orders", "submit-order_error dead-letter orders",
		"submit-order_skipped dead-letter orders",
	})
	s.awaitFindings(config)

	s.endpoint("send-mail_error", "fanout", "", nil)
	s.publish("send-mail_error", "")
	s.publish("submit-order_skipped", "")
	s.awaitFindings(config, "send-mail_error dead-letters mail", "submit-order_skipped dead-letters orders")
	assertContains(t, s.check(config).out, "Owner orders: 3 queues, 1 finding",
		"→ queue submit-order_error, put there by the application")
}

func TestNServiceBusSharedErrorQueueAlertsAndAuditDoesNot(t *testing.T) {
	s := newFixture(t)
	s.delayLevels("nsb.v2.delay-level-%02d", "nsb.v2.delay-delivery")
	for _, name := range []string{"Sales", "Billing", "error", "audit"} {
		s.endpoint(name, "fanout", "", nil)
	}
	s.bindExchange("nsb.v2.delay-delivery", "#.Sales", "Sales")
	s.bindExchange("nsb.v2.delay-delivery", "#.Billing", "Billing")
	s.publish("audit", "")
	config := s.assignOwners(s.init(), map[string]string{"Sales": "sales", "Billing": "billing"})
	assertEqual(t, s.queues(config), []string{"Billing work billing", "Sales work sales", "audit work platform",
		"error dead-letter platform"})
	s.awaitFindings(config)

	s.publish("error", "")
	s.awaitFindings(config, "error dead-letters platform")
}

func TestCeleryTaskQueuesAreWatchedAndItsOwnAreNot(t *testing.T) {
	s := newFixture(t)
	s.delayLevels("celery_delayed_%d", "celery_delayed_delivery")
	s.exchange("celery.pidbox", "fanout")
	for _, name := range []string{"celery@web01.celery.pidbox", "celeryev.0b1c3a52-7f0e-4d7b-9d55-0c6f1f3b8a11"} {
		s.queue(name, amqp.Table{"x-expires": int64(600_000)})
	}
	s.endpoint("celery", "direct", "celery", nil)
	s.endpoint("reports", "direct", "reports", nil)
	config := s.assignOwners(s.init(), map[string]string{"celery": "data", "reports": "finance"})
	assertEqual(t, s.queues(config), []string{"celery work data", "reports work finance"})
	s.awaitFindings(config)

	s.publish("reports", "reports")
	s.awaitFindings(config, "reports no-consumers finance")
}

func TestBrokenPathIsDrawnAndALiveCheckAgreesWithTheBrokersExport(t *testing.T) {
	s := newFixture(t)
	s.endpoint("orders.new", "direct", "new", amqp.Table{"x-dead-letter-exchange": "orders.dlx"})
	config := s.assignOwners(s.init(), map[string]string{"orders.*": "payments"})
	s.awaitFindings(config, "orders.new no-dead-letter-path payments")
	assertContains(t, s.check(config).out, "failures → exchange orders.dlx ✗")

	var export json.RawMessage
	rig.Check(t, s.broker.Request("GET", "definitions", "", &export))
	offline := thumper(t, "check", "-c", config, "-o", "json", "--definitions",
		rig.WriteFile(t, t.TempDir(), "export.json", string(export)))
	// The export also has the vhosts of other tests, which change while it is written.
	own := slices.DeleteFunc(offline.json(t).Findings, func(f map[string]any) bool { return f["vhost"] != s.vhost })
	assertEqual(t, rows(own, "queue", "rule", "owner"),
		[]string{"orders.new no-dead-letter-path payments"})

	s.endpoint("orders.dlx", "fanout", "", nil)
	s.awaitFindings(config)
}

func TestWhatCannotBeSeenIsNeverClean(t *testing.T) {
	s := newFixture(t)
	hidden := s.broker.Vhost(t)
	draft := s.init()
	assertContains(t, draft, "# Not seen:", hidden)
	config := rig.WriteFile(t, t.TempDir(), "thumper.yml", draft)
	got := s.check(config, "--all")
	assertEqual(t, got.code, 1)
	assertContains(t, got.out, "blind: Thumper cannot see vhost "+hidden)

	got = thumper(t, "check", "--config", config)
	assertEqual(t, got.code, 2)
	assertContains(t, got.out, "has no password")

	refused := thumper(t, "init", "--url", strings.Replace(s.broker.URL, "://", "://"+s.user+":hunter2@", 1))
	assertEqual(t, []any{refused.code, refused.out, strings.Contains(refused.errors, "hunter2")}, []any{2, "", false})
}
