package dlq

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// as makes the fixture's broker answer as a newer version.
func (w *fixture) as(version string) {
	newer := w.broker.As(w.t, version)
	w.cluster.URLs, w.cluster.AMQP = []string{newer.URL}, []string{newer.AMQP}
}

func TestDocumentedPermissionsWorkOnNewerBrokers(t *testing.T) {
	w := newFixture(t).withQueues(amqp.Table{})
	w.fill(5)
	w.as("4.3.0")
	rig.WantText(t, w.run(2, "inspect", "dlq"), "On RabbitMQ 4.3.0 it also needs configure")
	w.broker.Permit(t, w.cluster.Username, w.vhost, `^(thumper\..*|dlq)$`, `^(thumper\..*|orders)$`, `^(thumper\..*|dlq)$`)
	rig.WantText(t, w.run(2, "replay", "dlq", "--yes"), "On RabbitMQ 4.3.0 it also needs configure")
	w.awaitDepth("dlq", 5)

	w.broker.Permit(t, w.cluster.Username, w.vhost, `^thumper\.`, `^(thumper\..*|orders)$`, `^(thumper\..*|dlq)$`)
	w.as("4.3.5")
	w.run(0, "replay", "dlq", "--yes")
	wantIDs(t, ids(w.drain("orders")), upTo(5))
}

func TestAcquiredCountIsNotPartOfTheMessage(t *testing.T) {
	m := received(&amqp.Delivery{Headers: amqp.Table{"x-acquired-count": int64(1)}}, model.Quorum)
	rig.Want(t, "headers", len(m.Headers), 0)
}
