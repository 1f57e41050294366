package collector

import (
	"bytes"
	"io"
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func BenchmarkDecode10000Queues(b *testing.B) {
	_, cluster := fake(b, 10_000)
	c := newCollector(b, cluster)
	var body []byte
	rig.Check(b, c.api.get(b.Context(), request{path: "queues", query: queuesQuery(model.Broker{})}, func(reply io.Reader) (err error) {
		body, err = io.ReadAll(reply)
		return err
	}))
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		rig.Must(c.sweeper.reader.read(bytes.NewReader(body), make([]model.Queue, 0, 10_000), nil))(b)
	}
}

// The stand-in's own work counts in this one.
func BenchmarkTopologyOf10000Queues(b *testing.B) {
	_, cluster := fake(b, 10_000)
	c := newCollector(b, cluster)
	b.ReportAllocs()
	for b.Loop() {
		topologyOf(b, c)
	}
}
