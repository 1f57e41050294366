package dlq

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/test/rig"
)

type countingSocket struct {
	net.Conn
	lastWrite atomic.Int64
}

func (s *countingSocket) Write(p []byte) (int, error) {
	s.lastWrite.Store(int64(len(p)))
	return s.Conn.Write(p)
}

func TestTheSizeOfAHeaderFrameIsWhatTheClientWrites(t *testing.T) {
	w := newFixture(t)
	var socket countingSocket
	conn := rig.Must(collector.DialWrapped(t.Context(), w.broker.Cluster(), w.vhost, "test", func(c net.Conn) net.Conn {
		socket.Conn = c
		return &socket
	}))(t)
	defer conn.Close()
	ch := rig.Must(conn.Channel())(t)
	beyondTheFrame := func(p amqp.Publishing) int {
		p.Body, p.UserId = nil, "guest"
		rig.Check(t, ch.Publish("", "", false, false, p))
		return int(socket.lastWrite.Load()) - headerFrameSize(&p)
	}
	want(t, "the bytes of the method frame", beyondTheFrame(amqp.Publishing{}), 17)
	want(t, "the same with every property", beyondTheFrame(everything().Publishing), 17)
}

func TestHeadersAreDecodedAsTheClientLibraryDecodesThem(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	p := everything().Publishing
	p.UserId, p.Expiration = "", ""
	for _, refused := range []string{"nan", "infinity", "time", "\xfe"} {
		delete(p.Headers, refused)
	}
	p.Headers["time"] = time.Unix(1700000000, 0)
	w.publish("dlx", "", 1, func(int) amqp.Publishing { return p })
	var ours Message
	rig.Must(w.dlq().Peek(t.Context(), Options{}, func(m *Message, _ Origin) error { ours = *m; return nil }))(t)
	theirs := received(&w.drain("dlq")[0], "")
	var a, b bytes.Buffer
	rig.Check(t, WriteLine(&a, &ours))
	rig.Check(t, WriteLine(&b, theirs))
	want(t, "difference", cmp.Diff(a.String(), b.String()), "")
}

func FuzzHeaderTable(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x0e\x01aA\x00\x00\x00\x03t\x01V\x01bb\x07"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := wireReader{data: data}
		table := r.table(0)
		if r.err == nil && (table.Validate() != nil || wireSize(table)-1 > len(data)) {
			t.Errorf("%q gave %v", data, table)
		}
	})
}
