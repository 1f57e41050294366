package collector

import (
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/management/bert"
	"github.com/thumper/thumper/test/rig"
)

func TestAnErlangListingThatCannotBeReadIsAskedForInJSON(t *testing.T) {
	// A list of one entry, which is a list of one pair, whose key is "name".
	const start, end, openList = "\x83l\x00\x00\x00\x01l\x00\x00\x00\x01h\x02w\x04name", "jj", "l\x00\x00\x00\x01"
	const text = "m\x00\x00\x00\x01q"
	for name, body := range map[string]string{
		"an unknown tag":      start + "\x07" + end,
		"a huge value":        start + "m\x7f\xff\xff\xff" + end,
		"deep nesting":        start + strings.Repeat(openList, 400) + text + strings.Repeat("j", 400) + end,
		"bytes after the end": "\x83j\x01",
	} {
		server, cluster := startFakeAPI(t, 10)
		server.Handle("queues", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.Header.Get("Accept"), bert.ContentType) {
				server.ServeDefault(w, r)
				return
			}
			w.Header().Set("Content-Type", bert.ContentType)
			_, _ = io.WriteString(w, body)
		}))
		c := newCollector(t, cluster)
		first, second, requests := sweepOf(t, c), sweepOf(t, c), server.Requests("queues")
		if len(first.Queues) != 10 || len(second.Queues) != 10 || requests != 3 {
			t.Errorf("%s: %d and %d queues in %d requests", name, len(first.Queues), len(second.Queues), requests)
		}
	}
}

// formatRecorder records whether queues, bindings or consumers were requested in JSON.
type formatRecorder struct {
	http.RoundTripper
	forceJSON, listedInJSON bool
}

func (f *formatRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	if f.forceJSON {
		req.Header.Del("Accept")
	}
	kind, _, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/api/"), "/")
	if slices.Contains([]string{"queues", "bindings", "consumers"}, kind) && req.Header.Get("Accept") == "" {
		f.listedInJSON = true
	}
	return f.RoundTripper.RoundTrip(req)
}

func TestABrokerGivesTheSameDataInBothFormats(t *testing.T) {
	s := newFixture(t)
	unusual := amqp091.Table{
		"list": []any{int32(1), int32(2)}, "mixed": []any{"é\"", true, nil, 1.5},
		"table": amqp091.Table{"big": int64(-1 << 40)}, "none": amqp091.Table{},
	}
	s.declare("classic \"é\"", amqp091.Table{
		"x-message-ttl": int64(1 << 33), "x-dead-letter-exchange": "dlx", "unusual": unusual,
	})
	s.declare("quorum", amqp091.Table{"x-queue-type": "quorum", "x-delivery-limit": int32(3)})
	s.declare("stream", amqp091.Table{"x-queue-type": "stream"})
	s.declare("plain", nil)
	s.bind("plain", "dlx", "#")
	rig.Check(t, s.channel.QueueBind("plain", "", "amq.headers", false, unusual))
	s.Put(t, rig.Path("policies", s.vhost, "limit"), `{"pattern":"^(quorum|plain)$","definition":{"max-length":100}}`)
	s.Put(t, rig.Path("operator-policies", s.vhost, "cap"), `{"pattern":"^plain$","definition":{"max-length":50}}`)
	for _, queue := range []string{"quorum", "quorum", "plain", "plain", "stream"} {
		s.publish(queue, amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: []byte("order")})
	}
	rig.Check(t, s.get("plain").Ack(false))
	rig.Must(s.channel.Consume("quorum", "worker", false, false, false, false, nil))(t)

	inBERT, inJSON := newCollector(t, s.cluster), newCollector(t, s.cluster)
	inJSON.api.HTTP.Transport = &formatRecorder{RoundTripper: inJSON.api.HTTP.Transport, forceJSON: true}
	recorder := &formatRecorder{RoundTripper: inBERT.api.HTTP.Transport}
	inBERT.api.HTTP.Transport = recorder
	rig.Eventually(t, "both formats show the same settled queues", func() bool {
		got, want := sweepOf(t, inBERT), sweepOf(t, inJSON)
		plain, quorum := queueIn(got, s.vhost, "plain"), queueIn(got, s.vhost, "quorum")
		return plain.Stats.Counters.Value.Acked == 1 && plain.OperatorPolicy.Is("cap") && quorum.Stats.Unacked.Is(2) &&
			quorum.Stats.Members == 1 && reflect.DeepEqual(got.Queues, want.Queues)
	})
	rig.Eventually(t, "the consumer and the publishes are listed", func() bool {
		topology := topologyOf(t, inJSON)
		return len(topology.Clients.Consumers) == 1 && topology.Exchanges[0].PublishedIn.Is(5)
	})
	routing := func(c *Collector) []any {
		topology := topologyOf(t, c)
		return []any{topology.Bindings, topology.Exchanges, topology.Seen, topology.Clients.Consumers}
	}
	if got, want := routing(inBERT), routing(inJSON); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if recorder.listedInJSON {
		t.Error("the collector fell back to JSON")
	}
}
