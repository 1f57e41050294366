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

// site is a vhost, and the least-privileged user who watches it.
type site struct {
	*testing.T
	broker                *rig.Broker
	channel               *amqp.Channel
	vhost, user, password string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, broker: rig.SharedBroker(t)}
	s.vhost = s.broker.Vhost(t)
	s.channel = s.broker.Channel(t, s.vhost)
	s.user, s.password = s.broker.User(t, "monitoring")
	s.broker.Permit(t, s.user, s.vhost, "^$", "^$", "^$")
	return s
}

func (s *site) exchange(name, kind string) {
	rig.Check(s, s.channel.ExchangeDeclare(name, kind, true, false, false, false, nil))
}

func (s *site) queue(name string, arguments amqp.Table) {
	rig.Must(s.channel.QueueDeclare(name, true, false, false, false, arguments))(s)
}

// endpoint is a queue behind an exchange of the same name, as all three frameworks declare them.
func (s *site) endpoint(name, kind, key string, arguments amqp.Table) {
	s.exchange(name, kind)
	s.queue(name, arguments)
	rig.Check(s, s.channel.QueueBind(name, key, name, false, nil))
}

func (s *site) link(from, key, to string) {
	rig.Check(s, s.channel.ExchangeBind(to, key, from, false, nil))
}

// delayLevels declares the ladder of TTL queues that NServiceBus and Celery delay messages with.
func (s *site) delayLevels(format, delivery string) {
	s.exchange(delivery, "topic")
	for level, next := 0, delivery; level < 4; level++ {
		name, others := fmt.Sprintf(format, level), strings.Repeat("*.", 27-level)
		s.endpoint(name, "topic", others+"1.#", amqp.Table{"x-message-ttl": int64(1000 << level), "x-dead-letter-exchange": next})
		s.link(name, others+"0.#", next)
		next = name
	}
}

func (s *site) publish(exchange string) {
	rig.Check(s, s.channel.PublishWithContext(s.Context(), exchange, "", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}))
}

// init runs thumper init, and checks that its draft is valid as printed.
func (s *site) init() string {
	drafted := thumper(s.T, "init", "--url", strings.Replace(s.broker.URL, "://", "://"+s.user+":"+s.password+"@", 1))
	valid := thumper(s.T, "check", "--offline", "--config", rig.WriteFile(s, s.TempDir(), "thumper.yml", drafted.out))
	if drafted.code != 0 || valid.code != 0 || strings.Contains(drafted.out+drafted.errors, s.password) {
		s.Fatalf("%+v\n%+v", drafted, valid)
	}
	return drafted.out
}

// adopt edits a draft as its reader would: it keeps to the one vhost, and gives contracts their owners.
func (s *site) adopt(draft string, owners map[string]string) string {
	draft = strings.Replace(draft, "    username:", fmt.Sprintf("    vhosts: %q\n    username:", s.vhost), 1)
	for glob, owner := range owners {
		contract := regexp.MustCompile(`(?s)(- queues: \["?` + regexp.QuoteMeta(glob) + `.*?owner: )platform`)
		draft = strings.Replace(contract.ReplaceAllString(draft, "${1}"+owner), "\nowners:\n", "\nowners:\n  - name: "+owner+"\n", 1)
	}
	return rig.WriteFile(s, s.TempDir(), "thumper.yml", draft)
}

func (s *site) check(config string, args ...string) run {
	return thumper(s.T, append([]string{"RABBITMQ_PASSWORD=" + s.password, "check", "--config", config}, args...)...)
}

// finds waits until the findings are these, since the broker's numbers lag.
func (s *site) finds(config string, want ...string) {
	s.Helper()
	var last []string
	defer func() { same(s.T, last, want) }()
	rig.Eventually(s, "the findings", func() bool {
		got := s.check(config, "-o", "json")
		last = rows(got.json(s.T).Findings, "queue", "rule", "owner")
		return slices.Equal(last, want) && got.code == min(len(want), 1)
	})
}

func (s *site) queues(config string) []string {
	return rows(s.check(config, "-o", "json").json(s.T).Queues, "name", "role", "owner")
}

func TestMassTransitFailuresReachTheEndpointsOwner(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"submit-order", "submit-order_error", "submit-order_skipped", "send-mail"} {
		s.endpoint(name, "fanout", "", nil)
	}
	s.queue("web01_Shop_bus_yryoyyfbfnbbqe6jbdqgzs4g8x", amqp.Table{"x-expires": int64(600_000)})
	config := s.adopt(s.init(), map[string]string{"submit-order": "orders", "send-mail": "mail"})
	same(t, s.queues(config), []string{
		"send-mail work mail", "submit-order work orders", "submit-order_error dead-letter orders", "submit-order_skipped dead-letter orders",
	})
	s.finds(config)

	s.endpoint("send-mail_error", "fanout", "", nil)
	s.publish("send-mail_error")
	s.publish("submit-order_skipped")
	s.finds(config, "send-mail_error dead-letters mail", "submit-order_skipped dead-letters orders")
	contains(t, s.check(config).out, "Owner orders: 3 queues, 1 finding", "→ queue submit-order_error, put there by the application")
}

func TestNServiceBusSharedErrorQueueAlertsAndAuditDoesNot(t *testing.T) {
	s := newSite(t)
	s.delayLevels("nsb.v2.delay-level-%02d", "nsb.v2.delay-delivery")
	for _, name := range []string{"Sales", "Billing", "error", "audit"} {
		s.endpoint(name, "fanout", "", nil)
	}
	s.link("nsb.v2.delay-delivery", "#.Sales", "Sales")
	s.link("nsb.v2.delay-delivery", "#.Billing", "Billing")
	s.publish("audit")
	config := s.adopt(s.init(), map[string]string{"Sales": "sales", "Billing": "billing"})
	same(t, s.queues(config), []string{"Billing work billing", "Sales work sales", "audit work platform", "error dead-letter platform"})
	s.finds(config)

	s.publish("error")
	s.finds(config, "error dead-letters platform")
}

func TestCeleryTaskQueuesAreWatchedAndItsOwnAreNot(t *testing.T) {
	s := newSite(t)
	s.delayLevels("celery_delayed_%d", "celery_delayed_delivery")
	s.exchange("celery.pidbox", "fanout")
	for _, name := range []string{"celery@web01.celery.pidbox", "celeryev.0b1c3a52-7f0e-4d7b-9d55-0c6f1f3b8a11"} {
		s.queue(name, amqp.Table{"x-expires": int64(600_000)})
	}
	s.endpoint("celery", "direct", "celery", nil)
	s.endpoint("reports", "direct", "reports", nil)
	config := s.adopt(s.init(), map[string]string{"celery": "data", "reports": "finance"})
	same(t, s.queues(config), []string{"celery work data", "reports work finance"})
	s.finds(config)

	rig.Check(t, s.channel.PublishWithContext(t.Context(), "reports", "reports", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}))
	s.finds(config, "reports no-consumers finance")
}

func TestBrokenPathIsDrawnAndALiveCheckAgreesWithTheBrokersExport(t *testing.T) {
	s := newSite(t)
	s.endpoint("orders.new", "direct", "new", amqp.Table{"x-dead-letter-exchange": "orders.dlx"})
	config := s.adopt(s.init(), map[string]string{"orders.*": "payments"})
	s.finds(config, "orders.new no-dead-letter-path payments")
	contains(t, s.check(config).out, "failures → exchange orders.dlx ✗")

	var export json.RawMessage
	rig.Check(t, s.broker.Request("GET", "definitions", "", &export))
	offline := thumper(t, "check", "-c", config, "-o", "json", "--definitions", rig.WriteFile(t, t.TempDir(), "export.json", string(export)))
	same(t, rows(offline.json(t).Findings, "queue", "rule", "owner"), []string{"orders.new no-dead-letter-path payments"})

	s.endpoint("orders.dlx", "fanout", "", nil)
	s.finds(config)
}

func TestWhatCannotBeSeenIsNeverClean(t *testing.T) {
	s := newSite(t)
	hidden := s.broker.Vhost(t)
	draft := s.init()
	contains(t, draft, "# Not seen:", hidden)
	config := rig.WriteFile(t, t.TempDir(), "thumper.yml", draft)
	got := s.check(config, "--all")
	same(t, got.code, 1)
	contains(t, got.out, "blind: Thumper cannot see vhost "+hidden)

	got = thumper(t, "check", "--config", config)
	same(t, got.code, 2)
	contains(t, got.out, "has no password")

	refused := thumper(t, "init", "--url", strings.Replace(s.broker.URL, "://", "://"+s.user+":hunter2@", 1))
	same(t, []any{refused.code, refused.out, strings.Contains(refused.errors, "hunter2")}, []any{2, "", false})
}
