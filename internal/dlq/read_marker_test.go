package dlq

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/topology"
)

func (w *fixture) readMarkers() []string {
	q := w.dlq()
	return q.Snapshot.Reads[q.ID].Markers
}

func TestEachRunReplacesTheReadMarkerAndAnEmptyQueueGetsNone(t *testing.T) {
	w := newFixture(t).withQueues(amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 20})
	w.run(0, "inspect", "dlq")
	rig.Want(t, "markers of an empty queue", len(w.readMarkers()), 0)

	w.fill(3)
	previous := ""
	for run := range int64(3) {
		w.run(0, "inspect", "dlq")
		markers := w.readMarkers()
		if len(markers) != 1 || markers[0] == previous {
			t.Fatalf("the markers are %q, want one that is not %q", markers, previous)
		}
		previous = markers[0]
		rig.Want(t, "copies", topology.CopiedTotal(markers), 3*(run+1))
	}
}

func TestAQueueIsReadEvenIfTheVhostHasNoRoomForTheReadMarker(t *testing.T) {
	w := newFixture(t).withQueues(amqp.Table{})
	w.fill(3)
	// There is room for orders, dlq and the lock.
	w.broker.Put(t, rig.Path("vhost-limits", w.vhost, "max-queues"), `{"value":3}`)
	out := rig.Must(w.command("inspect", "dlq").CombinedOutput())(t)
	rig.WantText(t, string(out), "read 3 of 3")
	rig.WantText(t, string(out), "Could not declare the read marker")
}

func TestListCountsOnlyTheUsersConsumersDuringARead(t *testing.T) {
	id := model.QueueID{Vhost: "/", Name: "dlq"}
	view := &broker.View{
		Snapshot: &model.Snapshot{Reads: map[model.QueueID]model.DLQRead{id: {Running: true}}},
		Topology: &model.Topology{Clients: &model.Clients{AllConsumers: true}},
	}
	rig.Want(t, "only ours", lister{View: view}.userConsumers(id, model.Some[int64](1)), model.Some[int64](0))
	view.Topology.Clients.Consumers = []model.Consumer{{Queue: id}}
	rig.Want(t, "ours and a listener", lister{View: view}.userConsumers(id, model.Some[int64](2)), model.Some[int64](1))

	view.Topology.Clients = &model.Clients{}
	rig.Want(t, "with a partial list", lister{View: view}.userConsumers(id, model.Some[int64](2)), model.Count{})
	view.Snapshot.Reads[id] = model.DLQRead{}
	rig.Want(t, "after the read", lister{View: view}.userConsumers(id, model.Some[int64](1)), model.Some[int64](1))
}
