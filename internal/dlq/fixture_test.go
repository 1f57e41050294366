package dlq

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// fixture is a vhost, and a user with exactly the permissions that docs/dead-letters.md gives.
type fixture struct {
	t       testing.TB
	broker  *rig.Broker
	vhost   string
	admin   *amqp.Channel
	cluster model.Cluster
	dir     string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return fixtureOn(t, rig.SharedBroker(t))
}

func fixtureOn(t testing.TB, b *rig.Broker) *fixture {
	w := &fixture{t: t, broker: b, vhost: b.Vhost(t), dir: t.TempDir()}
	w.admin, w.cluster = b.Channel(t, w.vhost), b.Cluster(w.vhost)
	user, password := b.User(t, "monitoring")
	w.cluster.Username, w.cluster.Password = user, model.Secret(password)
	b.Permit(t, user, w.vhost, `^thumper\.`, `^(thumper\..*|orders|emails|dlq)$`, `^(thumper\..*|dlq)$`)
	rig.Check(t, w.admin.Confirm(false))
	rig.Check(t, w.admin.ExchangeDeclare("shop", "topic", true, false, false, false, nil))
	rig.Check(t, w.admin.ExchangeDeclare("dlx", "fanout", true, false, false, false, nil))
	return w
}

// kinds are the dead-letter queues that must all be safe to read.
var kinds = map[string]amqp.Table{
	"classic":                   {},
	"quorum":                    {"x-queue-type": "quorum"},
	"quorum with a small limit": {"x-queue-type": "quorum", "x-delivery-limit": 2},
}

func eachKind(t *testing.T, test func(t *testing.T, w *fixture)) {
	t.Parallel()
	for name, arguments := range kinds {
		t.Run(name, func(t *testing.T) { test(t, newFixture(t).withQueues(arguments)) })
	}
}

// withQueues declares dlq, and the work queue orders that feeds it.
func (w *fixture) withQueues(dlq amqp.Table) *fixture {
	w.declare("dlq", dlq)
	rig.Check(w.t, w.admin.QueueBind("dlq", "", "dlx", false, nil))
	work := amqp.Table{}
	if kind, ok := dlq["x-queue-type"]; ok && kind != "stream" {
		work["x-queue-type"] = kind
	}
	w.work("orders", "order.*", work)
	return w
}

func (w *fixture) declare(name string, arguments amqp.Table) {
	w.t.Helper()
	rig.Must(w.admin.QueueDeclare(name, true, false, false, false, arguments))(w.t)
}

func (w *fixture) work(name, key string, arguments amqp.Table) {
	arguments["x-dead-letter-exchange"] = "dlx"
	w.declare(name, arguments)
	rig.Check(w.t, w.admin.QueueBind(name, key, "shop", false, nil))
}

func (w *fixture) policy(name, pattern, definition string) {
	w.broker.Put(
		w.t,
		rig.Path("policies", w.vhost, name),
		fmt.Sprintf(`{"pattern":%q,"apply-to":"queues","definition":%s}`, pattern, definition),
	)
}

func (w *fixture) publish(exchange, key string, n int, message func(i int) amqp.Publishing) {
	w.t.Helper()
	var confirms []*amqp.DeferredConfirmation
	for i := range n {
		confirms = append(confirms, rig.Must(w.admin.PublishWithDeferredConfirm(exchange, key, true, false, message(i)))(w.t))
		if len(confirms) == 2000 || i == n-1 {
			if slices.ContainsFunc(confirms, func(c *amqp.DeferredConfirmation) bool { return !c.Wait() }) {
				w.t.Fatal("the broker refused a message")
			}
			confirms = nil
		}
	}
}

func numbered(i int) amqp.Publishing {
	return amqp.Publishing{
		MessageId:    strconv.Itoa(i),
		DeliveryMode: amqp.Persistent,
		Body:         []byte("order " + strconv.Itoa(i)),
	}
}

func death(queue, reason, key string, at time.Time) amqp.Table {
	return amqp.Table{
		"queue":        queue,
		"reason":       reason,
		"exchange":     "shop",
		"routing-keys": []any{key},
		"count":        int64(1),
		"time":         at,
	}
}

// fill puts numbered dead letters of orders straight into dlq.
func (w *fixture) fill(n int) {
	w.publish("dlx", "order.paid", n, func(i int) amqp.Publishing {
		p := numbered(i)
		p.Headers = amqp.Table{
			"x-death": []any{death("orders", "rejected", "order.paid", time.Now())},
			"parity":  int32(i % 2),
		}
		return p
	})
}

// fail rejects what a work queue holds, and waits until dlq has it.
func (w *fixture) fail(queue string) {
	w.t.Helper()
	want := w.depth("dlq") + w.depth(queue)
	for range w.depth(queue) {
		d, _, err := w.admin.Get(queue, false)
		rig.Check(w.t, err)
		rig.Check(w.t, d.Reject(false))
	}
	w.awaitDepth("dlq", want)
}

func (w *fixture) depth(queue string) int {
	w.t.Helper()
	return rig.Must(w.admin.QueueDeclarePassive(queue, true, false, false, false, nil))(w.t).Messages
}

func (w *fixture) awaitDepth(queue string, want int) {
	w.t.Helper()
	rig.Eventually(w.t, fmt.Sprintf("%s holds %d", queue, want), func() bool { return w.depth(queue) == want })
}

// drain empties a queue, and returns what it held.
func (w *fixture) drain(queue string) (all []amqp.Delivery) {
	w.t.Helper()
	n := w.depth(queue)
	deliveries := rig.Must(w.admin.Consume(queue, "drain", true, false, false, false, nil))(w.t)
	for len(all) < n {
		select {
		case d := <-deliveries:
			all = append(all, d)
		case <-time.After(rig.Timeout):
			w.t.Fatalf("%s gave %d of %d messages", queue, len(all), n)
		}
	}
	rig.Check(w.t, w.admin.Cancel("drain", false))
	for d := range deliveries {
		all = append(all, d)
	}
	return all
}

func ids(deliveries []amqp.Delivery) (list []string) {
	for _, d := range deliveries {
		list = append(list, d.MessageId)
	}
	return list
}

func upTo(n int) (list []string) {
	for i := range n {
		list = append(list, strconv.Itoa(i))
	}
	return list
}

func defaults() model.Contracts {
	contract := model.TierContract(model.StandardTier)
	contract.Owner = "platform"
	return model.Contracts{Defaults: &contract}
}

func (w *fixture) dlq() *Queue {
	w.t.Helper()
	view := rig.Must(broker.Read(w.t.Context(), w.cluster, defaults()))(w.t)
	return rig.Must(FindQueue(w.t.Context(), view, "", "dlq"))(w.t)
}

func (w *fixture) replay(options ReplayOptions) Replayed {
	w.t.Helper()
	options.Move = true
	return rig.Must(w.dlq().Replay(w.t.Context(), options))(w.t)
}

func (w *fixture) awaitCleanup() {
	w.t.Helper()
	rig.Eventually(w.t, "nothing of Thumper's is left", func() bool { return len(w.broker.OwnObjects(w.t, w.vhost)) == 0 })
}

// command prepares thumper dlq.
func (w *fixture) command(args ...string) *exec.Cmd {
	config := rig.WriteFile(w.t, w.dir, "thumper.yml", fmt.Sprintf(
		"clusters:\n  - {name: test, urls: [%s], amqp: [%s], vhosts: [%s], username: %s, password: %s}\n",
		w.cluster.URLs[0], strings.Join(w.cluster.AMQP, ","), w.vhost, w.cluster.Username, w.cluster.Password.Reveal()))
	cmd := exec.Command(rig.Thumper(w.t), append(append([]string{"dlq"}, args...), "--config", config)...)
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+w.dir)
	return cmd
}

// run runs thumper dlq, expects an exit code, and returns all that it printed.
func (w *fixture) run(code int, args ...string) string {
	w.t.Helper()
	cmd := w.command(args...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		w.t.Fatalf("thumper dlq %v: exit code %d, want %d\n%s", args, cmd.ProcessState.ExitCode(), code, out)
	}
	return string(out)
}

func (w *fixture) path(name string) string { return filepath.Join(w.dir, name) }

func wantIDs(t testing.TB, got, expected []string) {
	t.Helper()
	if !slices.Equal(got, expected) {
		t.Errorf(
			"got %d messages, want %d:\n%s\n%s",
			len(got),
			len(expected),
			display.SomeOf(got, 60),
			display.SomeOf(expected, 60),
		)
	}
}
