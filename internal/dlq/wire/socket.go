package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// MaxBuffered is the memory for messages that have arrived and are not handled
// yet. A larger message is handled alone.
const MaxBuffered = 8 << 20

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
	// size is its share of MaxBuffered.
	size int
}

// Socket stands between the broker and the client library, on the
// connection that receives messages. It keeps each delivery's headers and body,
// and passes on the rest. There are two reasons:
//
//   - The library buffers all that the broker sends, and a prefetch counts only
//     messages. This socket stops reading while MaxBuffered bytes are in use.
//   - The library closes the connection on some headers (see table.go).
type Socket struct {
	net.Conn
	in *bufio.Reader
	// out is what the library has yet to read.
	out bytes.Buffer
	// incomplete holds, by channel, the messages whose bodies are arriving.
	incomplete map[uint16]*incompleteMessage
	lastID     uint64

	// Full gets a value whenever reading has to wait for Release.
	Full chan struct{}
	// BodyFrames counts what has arrived, so that a large message is not taken for silence.
	BodyFrames atomic.Int64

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

// NewSocket wraps a connection on which nothing has been read yet.
func NewSocket(conn net.Conn) *Socket {
	s := &Socket{
		Conn: conn, in: bufio.NewReaderSize(conn, 64<<10), Full: make(chan struct{}, 1),
		incomplete: map[uint16]*incompleteMessage{}, contents: map[uint64]*content{},
	}
	s.released = sync.NewCond(&s.mu)
	return s
}

// Read gives the library whole frames.
func (s *Socket) Read(p []byte) (int, error) {
	for s.out.Len() == 0 {
		if err := s.readFrame(); err != nil {
			return 0, err
		}
	}
	return s.out.Read(p)
}

func (s *Socket) readFrame() error {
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

func (s *Socket) readHeader(channel uint16, size int) error {
	payload := make([]byte, size)
	if _, err := io.ReadFull(s.in, payload); err != nil {
		return err
	}
	r := reader{data: payload}
	r.next(bodySizeAt)
	bodySize, flags := r.unsigned(8), uint16(r.unsigned(2))
	for _, property := range []uint16{hasContentType, hasContentEncoding} {
		if flags&property != 0 {
			r.shortBytes()
		}
	}
	before, c := payload[:size-len(r.data)], &content{}
	if flags&hasHeaders != 0 {
		table := reader{data: r.data}
		c.headers, c.unreadable = table.table(0), table.err
		r.longBytes()
	}
	if r.err != nil || bodySize > maxBody {
		return errBadFrame
	}
	c.size = MemorySize(c.headers) + int(bodySize)
	s.lastID++
	if err := s.reserve(s.lastID, c); err != nil {
		return err
	}
	FreeMemoryFor(c.size)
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

func (s *Socket) readBody(channel uint16, size int) error {
	message := s.incomplete[channel]
	if message == nil || size > cap(message.body)-len(message.body) {
		return errBadFrame
	}
	s.BodyFrames.Add(1)
	filled := len(message.body)
	message.body = message.body[:filled+size]
	_, err := io.ReadFull(s.in, message.body[filled:])
	return err
}

// reserve waits until there is memory for c.
func (s *Socket) reserve(id uint64, c *content) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.closed && !s.discarding && s.buffered > 0 && s.buffered+c.size > MaxBuffered {
		select {
		case s.Full <- struct{}{}:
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

// Restore puts a delivery's own headers and body back.
// Call Release with their size when they are handled.
func (s *Socket) Restore(d *amqp.Delivery) (size int, unreadable error) {
	id, _ := d.Headers[contentID].(int64)
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.contents[uint64(id)]
	delete(s.contents, uint64(id))
	d.Headers, d.Body = c.headers, c.body
	return c.size, c.unreadable
}

// Release frees the memory of messages that have been handled.
func (s *Socket) Release(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffered -= size
	s.released.Broadcast()
}

// InUse is the memory of the messages that are not released.
func (s *Socket) InUse() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.buffered
}

// DiscardRest stops keeping messages, so that late ones cannot hold up the broker's answers.
func (s *Socket) DiscardRest() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.discarding = true
	s.released.Broadcast()
}

// Close also ends a wait for memory.
func (s *Socket) Close() error {
	s.mu.Lock()
	s.closed = true
	s.released.Broadcast()
	s.mu.Unlock()
	return s.Conn.Close()
}

// SetDeadline is how the library bounds the closing of a connection. That must also end a wait for memory.
func (s *Socket) SetDeadline(deadline time.Time) error {
	if !deadline.IsZero() {
		time.AfterFunc(time.Until(deadline), func() { _ = s.Close() })
	}
	return nil
}

// SetReadDeadline ignores the library's heartbeat deadline, since reading pauses on purpose.
// The caller has a timeout of its own.
func (s *Socket) SetReadDeadline(time.Time) error { return nil }
