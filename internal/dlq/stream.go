package dlq

import (
	"context"
	"errors"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/topology"
)

const (
	offsetHeader   = "x-stream-offset"
	streamPrefetch = 50
)

// A stream does not say where it ends, and its count is seconds old. So a time without
// messages ends the reading: a short one once the count is reached, else a long one.
const (
	shortIdle = 2 * time.Second
	longIdle  = 10 * time.Second
)

// browse reads a stream from its start to the first message that is newer than the run.
func (p *pass) browse(ctx context.Context, h handler) error {
	defer p.socket.DiscardRest()
	arrivals, err := p.subscribe("next", 1)
	if err != nil {
		return err
	}
	deliveries, err := p.subscribe("first", streamPrefetch)
	if err != nil {
		return err
	}
	defer func() { p.Depth = max(p.Depth, p.Read); p.Remaining = p.Depth }()
	idle := time.NewTimer(longIdle)
	defer idle.Stop()
	for end := int64(math.MaxInt64); h.wants() > 0; {
		if p.Read < p.Depth {
			idle.Reset(longIdle)
		} else {
			idle.Reset(shortIdle)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-idle.C:
			return nil
		case d, open := <-arrivals:
			arrivals = nil
			if open {
				size, _ := p.socket.Restore(&d)
				end = headerInt(d.Headers[offsetHeader])
				p.socket.Release(size)
			}
		case d, open := <-deliveries:
			if !open {
				return errors.New("the connection was cut, or the stream deleted")
			}
			size, unreadable := p.socket.Restore(&d)
			if headerInt(d.Headers[offsetHeader]) >= end {
				return nil
			}
			p.Read++
			m := &takenMessage{Message: received(&d, p.Type), position: p.Read}
			if unreadable != nil {
				m.hidden = p.shared
				p.reportUnreadable(m, unreadable)
			} else if err := h.handle(ctx, []*takenMessage{m}); err != nil {
				return err
			}
			m.Body, d.Body = nil, nil
			p.socket.Release(size)
			// In a stream, an ack only asks for more.
			if err := d.Ack(false); err != nil {
				return err
			}
			p.progress(p.Read, max(p.Depth, p.Read))
		}
	}
	return nil
}

func (p *pass) subscribe(offset string, prefetch int) (<-chan amqp.Delivery, error) {
	ch, err := p.reading.Load().Channel()
	if err != nil {
		return nil, err
	}
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	return ch.Consume(p.ID.Name, topology.DLQConsumerTag, false, false, false, false, amqp.Table{offsetHeader: offset})
}
