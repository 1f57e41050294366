package collector

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

func term(tag byte, length int, parts ...[]byte) []byte {
	return slices.Concat(binary.BigEndian.AppendUint32([]byte{tag}, uint32(length)), slices.Concat(parts...))
}

func atomTerm(name string) []byte   { return append([]byte{tagSmallUTF8Atom, byte(len(name))}, name...) }
func binaryTerm(text string) []byte { return term(tagBinary, len(text), []byte(text)) }
func listTerm(items ...[]byte) []byte {
	return append(term(tagList, len(items), items...), tagEmptyList)
}
func pair(key string, value []byte) []byte {
	return slices.Concat([]byte{tagTuple, 2}, atomTerm(key), value)
}
func listingTerm(entries ...[]byte) []byte {
	return append([]byte{tagVersion}, listTerm(entries...)...)
}

var ordersTerm = listTerm(
	pair("arguments", term(tagMap, 2, binaryTerm("x-codes"), []byte{tagByteList, 0, 2, 1, 2}, binaryTerm("x-offset"), term(tagInteger, -5))),
	pair("durable", atomTerm("true")),
	pair("members", listTerm(atomTerm("rabbit@a"), atomTerm("rabbit@b"))),
	pair("message_stats", listTerm(
		pair("ack", []byte{tagBig, 5, 0, 1, 0, 0, 0, 1}),
		pair("ack_details", listTerm(pair("rate", binary.BigEndian.AppendUint64([]byte{tagFloat}, math.Float64bits(1.5))))),
	)),
	pair("name", binaryTerm("a \"b\"\n")),
	pair("node", atomTerm("rabbit@a")), pair("node", atomTerm("rabbit@b")),
	pair("online", []byte{tagEmptyList}),
	pair("policy", atomTerm("")),
	pair("vhost", binaryTerm("/")),
)

func transcode(body []byte, keep string) (string, error) {
	text, err := io.ReadAll(newBertReader(iotest.OneByteReader(bytes.NewReader(body)), parseColumns(keep)))
	return string(text), err
}

func TestErlangListingsReadAsTheirJSON(t *testing.T) {
	for _, c := range []struct {
		body       []byte
		keep, want string
	}{
		{[]byte{tagVersion, tagEmptyList}, "", `[]`},
		{listingTerm(ordersTerm, ordersTerm), "vhost,message_stats.ack", `[{"message_stats":{"ack":4294967297},"vhost":"/"},{"message_stats":{"ack":4294967297},"vhost":"/"}]`},
		{listingTerm(ordersTerm), "", `[{"arguments":{"x-codes":[1,2],"x-offset":-5},"durable":true,"members":["rabbit@a","rabbit@b"],` +
			`"message_stats":{"ack":4294967297,"ack_details":{"rate":1.5}},"name":"a \"b\"\n","node":"rabbit@a","online":[],"policy":null,"vhost":"/"}]`},
	} {
		if got, err := transcode(c.body, c.keep); got != c.want || err != nil {
			t.Errorf("with columns %q: got %s, %v\nwant %s", c.keep, got, err, c.want)
		}
	}
}

func TestAnErlangListingCutShortAnywhereIsNoShorterList(t *testing.T) {
	body := listingTerm(ordersTerm, ordersTerm)
	for n := range body {
		if _, err := transcode(body[:n], "name"); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut after %d bytes: %v", n, err)
		}
	}
}

func TestAnErlangListingThatCannotBeReadIsAskedForInJSON(t *testing.T) {
	deep := atomTerm("x")
	for range 2 * deepestTerm {
		deep = listTerm(deep)
	}
	for name, body := range map[string][]byte{
		"an unknown tag":  listingTerm(listTerm(pair("name", []byte{7}))),
		"a huge value":    listingTerm(listTerm(pair("name", term(tagBinary, math.MaxInt32)))),
		"deep nesting":    listingTerm(listTerm(pair("arguments", deep))),
		"trailing things": append(listingTerm(ordersTerm), 1),
	} {
		server, cluster := fake(t, 10)
		server.Handle("queues", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.Header.Get("Accept"), bertType) {
				server.ServeDefault(w, r)
				return
			}
			w.Header().Set("Content-Type", bertType)
			_, _ = w.Write(body)
		}))
		c := newCollector(t, cluster)
		if first, second := sweepOf(t, c), sweepOf(t, c); len(first.Queues) != 10 || len(second.Queues) != 10 || server.Requests("queues") != 3 {
			t.Errorf("%s: %d and %d queues in %d requests", name, len(first.Queues), len(second.Queues), server.Requests("queues"))
		}
	}
}

func TestABrokerSaysTheSameInBothFormats(t *testing.T) {
	s := newShop(t)
	odd := amqp.Table{"list": []any{int32(1), int32(2)}, "mixed": []any{"é\"", true, nil, 1.5}, "table": amqp.Table{"big": int64(-1 << 40)}, "none": amqp.Table{}}
	s.declare("classic \"é\"", amqp.Table{"x-message-ttl": int64(1 << 33), "x-dead-letter-exchange": "dlx", "odd": odd})
	s.declare("quorum", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": int32(3)})
	s.declare("stream", amqp.Table{"x-queue-type": "stream"})
	s.declare("plain", nil)
	s.bind("plain", "dlx", "#")
	rig.Check(t, s.channel.QueueBind("plain", "", "amq.headers", false, odd))
	s.Put(t, rig.Path("policies", s.vhost, "limit"), `{"pattern":"^(quorum|plain)$","definition":{"max-length":100}}`)
	s.Put(t, rig.Path("operator-policies", s.vhost, "cap"), `{"pattern":"^plain$","definition":{"max-length":50}}`)
	for _, queue := range []string{"quorum", "quorum", "plain", "plain", "stream"} {
		s.publish(queue, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte("order")})
	}
	rig.Check(t, s.get("plain").Ack(false))
	rig.Must(s.channel.Consume("quorum", "worker", false, false, false, false, nil))(t)

	inBERT, inJSON := newCollector(t, s.cluster), newCollector(t, s.cluster)
	inJSON.api.jsonOnly.Store(true)
	rig.Eventually(t, "both formats show the same settled queues", func() bool {
		got, want := sweepOf(t, inBERT), sweepOf(t, inJSON)
		plain, quorum := queueIn(got, s.vhost, "plain"), queueIn(got, s.vhost, "quorum")
		return plain.Stats.Counters.Value.Acked == 1 && plain.OperatorPolicy.Is("cap") && quorum.Stats.Unacked.Is(2) && quorum.Stats.Members == 1 &&
			reflect.DeepEqual(got.Queues, want.Queues)
	})
	rig.Eventually(t, "the consumer and the publishes are listed", func() bool {
		topology := topologyOf(t, inJSON)
		return len(topology.Clients.Consumers) == 1 && topology.Exchanges[0].PublishedIn.Is(5)
	})
	wiring := func(c *Collector) []any {
		topology := topologyOf(t, c)
		return []any{topology.Bindings, topology.Exchanges, topology.Seen, topology.Clients.Consumers}
	}
	if got, want := wiring(inBERT), wiring(inJSON); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if inBERT.api.jsonOnly.Load() {
		t.Error("the collector fell back to JSON")
	}
}

func FuzzErlangListing(f *testing.F) {
	f.Add(listingTerm(ordersTerm, ordersTerm), "")
	f.Add(listingTerm(ordersTerm), "name,message_stats.ack")
	f.Fuzz(func(t *testing.T, body []byte, keep string) {
		if text, err := transcode(body, keep); err == nil && !jsontext.Value(text).IsValid(tolerant) {
			t.Errorf("%s is not JSON", text)
		}
	})
}
