package dlq

import (
	"context"
	"errors"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const offsetHeader = "x-stream-offset"

// A stream does not say where it ends, and its count is seconds old. So silence
// ends the reading: a short one once the count is reached, else a long one.
const (
	shortSilence = 2 * time.Second
	longSilence  = 10 * time.Second
)

// browse reads a stream from its start to the first message that is newer than the run.
func (p *pass) browse(ctx context.Context, r reader) error {
	arrivals, err := p.subscribe("next", 1)
	if err != nil {
		return err
	}
	deliveries, err := p.subscribe("first", Window/10)
	if err != nil {
		return err
	}
	defer func() { p.Depth = max(p.Depth, p.Read); p.Remaining = p.Depth }()
	silence := time.NewTimer(longSilence)
	defer silence.Stop()
	for end := int64(math.MaxInt64); r.wants() > 0; {
		if silence.Reset(longSilence); p.Read >= p.Depth {
			silence.Reset(shortSilence)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-silence.C:
			return nil
		case d, open := <-arrivals:
			if arrivals = nil; open {
				end = whole(d.Headers[offsetHeader])
			}
		case d, open := <-deliveries:
			if !open {
				return errors.New("the connection was cut, or the stream deleted")
			}
			if whole(d.Headers[offsetHeader]) >= end {
				return nil
			}
			p.Read++
			// In a stream, an ack only asks for more.
			if err := errors.Join(r.read(ctx, []*letter{{Message: received(&d, p.Type)}}), d.Ack(false)); err != nil {
				return err
			}
			p.progress(p.Read, max(p.Depth, p.Read))
		}
	}
	return nil
}

func (p *pass) subscribe(offset string, prefetch int) (<-chan amqp.Delivery, error) {
	ch, err := p.control.Conn.Channel()
	if err != nil {
		return nil, err
	}
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	return ch.Consume(p.ID.Name, consumerTag, false, false, false, false, amqp.Table{offsetHeader: offset})
}
