package dlq

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/internal/dlq/wire"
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
	conn := rig.Must(amqp.DialWrapped(t.Context(), w.broker.Cluster(), w.vhost, "test", func(c net.Conn) net.Conn {
		socket.Conn = c
		return &socket
	}))(t)
	defer conn.Close()
	ch := rig.Must(conn.Channel())(t)
	beyondTheFrame := func(p amqp091.Publishing) int {
		p.Body, p.UserId = nil, "guest"
		rig.Check(t, ch.Publish("", "", false, false, p))
		return int(socket.lastWrite.Load()) - wire.HeaderFrameSize(&p)
	}
	rig.Want(t, "the bytes of the method frame", beyondTheFrame(amqp091.Publishing{}), 17)
	rig.Want(t, "the same with every property", beyondTheFrame(rig.FullMessage()), 17)
}

func TestHeadersAreDecodedAsTheClientLibraryDecodesThem(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	p := rig.FullMessage()
	p.UserId, p.Expiration = "", ""
	for _, refused := range []string{"nan", "infinity", "time", "\xfe"} {
		delete(p.Headers, refused)
	}
	p.Headers["time"] = time.Unix(1700000000, 0)
	w.publish("dlx", "", 1, func(int) amqp091.Publishing { return p })
	var ours Message
	rig.Must(w.dlq().Peek(t.Context(), Options{}, func(m *Message, _ Origin) error { ours = *m; return nil }))(t)
	theirs := received(&w.drain("dlq")[0], "")
	var a, b bytes.Buffer
	rig.Check(t, writeLine(&a, &ours))
	rig.Check(t, writeLine(&b, theirs))
	rig.Want(t, "difference", cmp.Diff(a.String(), b.String()), "")
}
