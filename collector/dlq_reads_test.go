package collector

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

func snapshotWith(ids ...model.QueueID) *model.Snapshot {
	snapshot := new(model.Snapshot)
	for _, id := range ids {
		snapshot.Queues = append(snapshot.Queues, model.Queue{Declaration: model.Declaration{ID: id}})
	}
	return snapshot
}

func TestLocksAndReadMarkersBecomeReadsOfTheirOwnVhost(t *testing.T) {
	in := func(vhost, name string) model.QueueID { return model.QueueID{Vhost: vhost, Name: name} }
	marker := topology.ReadMarker("dlq", "run", 0)
	last := new(model.Snapshot)
	for range 2 {
		snapshot := snapshotWith(
			in("a", "dlq"), in("a", topology.DLQLock("dlq")), in("a", marker),
			in("a", topology.ReadMarker("deleted", "run", 0)),
			in("b", "dlq"), in("b", "thumper.dlq.of-the-user"),
		)
		extractReads(snapshot, last)
		want := snapshotWith(in("a", "dlq"), in("b", "dlq"), in("b", "thumper.dlq.of-the-user"))
		want.Reads = map[model.QueueID]model.DLQRead{in("a", "dlq"): {Running: true, Markers: []string{marker}}}
		if !reflect.DeepEqual(snapshot, want) {
			t.Errorf("got %+v, want %+v", snapshot, want)
		}
		last = snapshot
	}
}

func BenchmarkExtractReads(b *testing.B) {
	const queues = 10_000
	var ids []model.QueueID
	for i := range queues {
		ids = append(ids, model.QueueID{Vhost: "/", Name: fmt.Sprint("queue-", i)})
	}
	ids = append(ids, model.QueueID{Vhost: "/", Name: topology.ReadMarker(ids[queues-1].Name, "run", 0)})
	listing := snapshotWith(ids...).Queues
	known := &model.Snapshot{Queues: listing}
	extractReads(known, new(model.Snapshot))
	for name, last := range map[string]*model.Snapshot{"new": {}, "known": known} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				extractReads(&model.Snapshot{Queues: listing}, last)
			}
		})
	}
}
