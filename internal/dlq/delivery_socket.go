package dlq

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// maxBuffered is the memory for messages that have arrived and are not handled
// yet. A larger message is handled alone.
const maxBuffered = 8 << 20

// The layout of AMQP 0-9-1 frames.
const (
	// frameStart is a frame's type, channel and size. The payload and frameEnd follow.
	frameStart  = 7
	frameEnd    = 0xCE
	headerFrame = 2
	bodyFrame   = 3
	// contentHeaderStart is a header frame's class, weight, body size and property flags.
	contentHeaderStart = 14
	bodySizeAt         = 4
	flagsAt            = 12

	hasContentType     = 1 << 15
	hasContentEncoding = 1 << 14
	hasHeaders         = 1 << 13

	// maxPayload and maxBody are far above what a broker sends. They guard against a corrupt size.
	maxPayload = 64 << 20
	maxBody    = 1 << 30
)

// contentID is the only header that the client library sees. It is the key of the real content.
const contentID = "id"

var errBadFrame = errors.New("the broker sent a malformed frame")

// content is the headers and body of one delivery.
type content struct {
	headers amqp.Table
	body    []byte
	// unreadable says why the headers could not be decoded.
	unreadable error
	// size is its share of maxBuffered.
	size int
}

// deliverySocket stands between the broker and the client library, on the
// connection that receives messages. It keeps each delivery's headers and body,
// and passes on the rest. There are two reasons:
//
//   - The library buffers all that the broker sends, and a prefetch counts only
//     messages. This socket stops reading while maxBuffered bytes are in use.
//   - The library closes the connection on some headers (see wire.go).
type deliverySocket struct {
	net.Conn
	in *bufio.Reader
	// out is what the library has yet to read.
	out bytes.Buffer
	// incomplete holds, by channel, the messages whose bodies are arriving.
	incomplete map[uint16]*incompleteMessage
	lastID     uint64

	// full gets a value whenever reading has to wait for release.
	full chan struct{}
	// bodyFrames counts what has arrived, so that a large message is not taken for silence.
	bodyFrames atomic.Int64

	mu       sync.Mutex
	released *sync.Cond
	contents map[uint64]*content
	buffered int
	closed   bool
	// discarding means that nobody handles further messages.
	discarding bool
}

type incompleteMessage struct {
	*content
	// header is the frame that the library gets once the body is complete.
	header []byte
}

func newDeliverySocket(conn net.Conn) *deliverySocket {
	s := &deliverySocket{
		Conn: conn, in: bufio.NewReaderSize(conn, 64<<10), full: make(chan struct{}, 1),
		incomplete: map[uint16]*incompleteMessage{}, contents: map[uint64]*content{},
	}
	s.released = sync.NewCond(&s.mu)
	return s
}

// Read gives the library whole frames.
func (s *deliverySocket) Read(p []byte) (int, error) {
	for s.out.Len() == 0 {
		if err := s.readFrame(); err != nil {
			return 0, err
		}
	}
	return s.out.Read(p)
}

func (s *deliverySocket) readFrame() error {
	var start [frameStart]byte
	if _, err := io.ReadFull(s.in, start[:]); err != nil {
		return err
	}
	channel, size := binary.BigEndian.Uint16(start[1:]), int(binary.BigEndian.Uint32(start[3:]))
	if size > maxPayload {
		return errBadFrame
	}
	var err error
	switch start[0] {
	case headerFrame:
		err = s.readHeader(channel, size)
	case bodyFrame:
		err = s.readBody(channel, size)
	default:
		s.out.Write(start[:])
		_, err = io.CopyN(&s.out, s.in, int64(size)+1)
		return err
	}
	if err != nil {
		return err
	}
	end, err := s.in.ReadByte()
	if err == nil && end != frameEnd {
		return errBadFrame
	}
	message := s.incomplete[channel]
	if err == nil && len(message.body) == cap(message.body) {
		s.out.Write(message.header)
		delete(s.incomplete, channel)
	}
	return err
}

func (s *deliverySocket) readHeader(channel uint16, size int) error {
	payload := make([]byte, size)
	if _, err := io.ReadFull(s.in, payload); err != nil {
		return err
	}
	r := wireReader{data: payload}
	r.next(bodySizeAt)
	bodySize, flags := r.unsigned(8), uint16(r.unsigned(2))
	for _, property := range []uint16{hasContentType, hasContentEncoding} {
		if flags&property != 0 {
			r.shortBytes()
		}
	}
	before, c := payload[:size-len(r.data)], &content{}
	if flags&hasHeaders != 0 {
		table := wireReader{data: r.data}
		c.headers, c.unreadable = table.table(0), table.err
		r.longBytes()
	}
	if r.err != nil || bodySize > maxBody {
		return errBadFrame
	}
	c.size = memorySize(c.headers) + int(bodySize)
	s.lastID++
	if err := s.reserve(s.lastID, c); err != nil {
		return err
	}
	freeMemoryFor(c.size)
	c.body = make([]byte, 0, bodySize)
	s.incomplete[channel] = &incompleteMessage{content: c, header: emptyHeaderFrame(channel, before, s.lastID, r.data)}
	return nil
}

// emptyHeaderFrame announces a message with no body, whose only header is its
// contentID. before and after are the parts of the real payload around its headers.
func emptyHeaderFrame(channel uint16, before []byte, id uint64, after []byte) []byte {
	order := binary.BigEndian
	entry := order.AppendUint64(append([]byte{byte(len(contentID))}, contentID+"l"...), id)
	payload := slices.Concat(before, order.AppendUint32(nil, uint32(len(entry))), entry, after)
	order.PutUint64(payload[bodySizeAt:], 0)
	order.PutUint16(payload[flagsAt:], order.Uint16(payload[flagsAt:])|hasHeaders)
	start := order.AppendUint32(order.AppendUint16([]byte{headerFrame}, channel), uint32(len(payload)))
	return slices.Concat(start, payload, []byte{frameEnd})
}

func (s *deliverySocket) readBody(channel uint16, size int) error {
	message := s.incomplete[channel]
	if message == nil || size > cap(message.body)-len(message.body) {
		return errBadFrame
	}
	s.bodyFrames.Add(1)
	filled := len(message.body)
	message.body = message.body[:filled+size]
	_, err := io.ReadFull(s.in, message.body[filled:])
	return err
}

// reserve waits until there is memory for c.
func (s *deliverySocket) reserve(id uint64, c *content) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.closed && !s.discarding && s.buffered > 0 && s.buffered+c.size > maxBuffered {
		select {
		case s.full <- struct{}{}:
		default:
		}
		s.released.Wait()
	}
	if s.closed {
		return net.ErrClosed
	}
	if !s.discarding {
		s.buffered += c.size
		s.contents[id] = c
	}
	return nil
}

// restore puts a delivery's own headers and body back. Call release with the content's size when they are handled.
func (s *deliverySocket) restore(d *amqp.Delivery) (size int, unreadable error) {
	id, _ := d.Headers[contentID].(int64)
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.contents[uint64(id)]
	delete(s.contents, uint64(id))
	d.Headers, d.Body = c.headers, c.body
	return c.size, c.unreadable
}

func (s *deliverySocket) release(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffered -= size
	s.released.Broadcast()
}

func (s *deliverySocket) inUse() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.buffered
}

// discardRest stops keeping messages, so that late ones cannot hold up the broker's answers.
func (s *deliverySocket) discardRest() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.discarding = true
	s.released.Broadcast()
}

// Close also ends a wait for memory.
func (s *deliverySocket) Close() error {
	s.mu.Lock()
	s.closed = true
	s.released.Broadcast()
	s.mu.Unlock()
	return s.Conn.Close()
}

// SetDeadline is how the library bounds the closing of a connection. That must also end a wait for memory.
func (s *deliverySocket) SetDeadline(deadline time.Time) error {
	if !deadline.IsZero() {
		time.AfterFunc(time.Until(deadline), func() { _ = s.Close() })
	}
	return nil
}

// SetReadDeadline ignores the library's heartbeat deadline, since reading pauses on purpose. The session has a timeout.
func (s *deliverySocket) SetReadDeadline(time.Time) error { return nil }

// freeMemoryFor returns the last large message to the system before the next is allocated.
// The garbage collector would let several pile up.
func freeMemoryFor(size int) {
	if size > maxBuffered {
		debug.FreeOSMemory()
	}
}
