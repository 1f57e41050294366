package management

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

func FuzzQueues(f *testing.F) {
	for _, path := range rig.Must(filepath.Glob("../testdata/replies/*/queues-totals-only.json"))(f) {
		f.Add(string(rig.Must(os.ReadFile(path))(f)))
	}
	f.Add(`[{"name":"\u00e9","vhost":"/","messages_ready":1,"message_stats":{"ack":1},
		"members":[[]],"arguments":{"x-max-length":1e99}}]`)
	f.Fuzz(func(t *testing.T, body string) {
		queues, err := newQueueDecoder(nil).decode(strings.NewReader(body), nil, nil)
		for _, q := range queues {
			if err == nil && (q.ID.Name == "" || q.Arguments == nil || q.Stats.Depth().Value < 0) {
				t.Errorf("read %+v", q)
			}
		}
	})
}

func BenchmarkDecode10000Queues(b *testing.B) {
	server := fakeapi.Start(10_000)
	defer server.Close()
	cluster := server.Cluster()
	cluster.Timeout = time.Minute
	c := rig.Must(NewClient(cluster))(b)
	req := request{path: "queues", query: queuesQuery(model.Broker{})}
	body := rig.Must(get(b.Context(), c, req, io.ReadAll))(b)
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		rig.Must(c.queues.decode(bytes.NewReader(body), make([]model.Queue, 0, 10_000), nil))(b)
	}
}
