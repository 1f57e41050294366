package app

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	bolt "go.etcd.io/bbolt"
)

// The outbox: an order and its messages are saved in one transaction, and a relay
// publishes from there. No crash can leave an order without its messages, or the
// reverse. The relay may send a message twice, so its consumers must be idempotent.
// Any database with transactions works. A bbolt bucket corresponds to a table.

var (
	ordersBucket    = []byte("orders")
	outboxBucket    = []byte("outbox")
	processedBucket = []byte("processed") // message IDs; a real shop expires the old ones
	chargesBucket   = []byte("charges")
)

func openDatabase(path string) (*bolt.DB, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{ordersBucket, outboxBucket, processedBucket, chargesBucket} {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("prepare %s: %w", path, err)
	}
	return db, nil
}

type order struct {
	Number uint64 `json:"number"`
	Cents  uint64 `json:"cents"`
}

// outgoing is a row of the outbox. Its ID is fixed here, so a second send has the same one.
type outgoing struct {
	ID, Exchange, Key string
	Created           time.Time
	Body              json.RawMessage
}

// Every order causes one of each of these messages, so that every queue has traffic.
var orderMessages = []struct{ exchange, key string }{
	{"payments", "charge"}, {"payments", "receipt"}, {"payments", "refund"},
	{"notifications", "emails"}, {"notifications", "sms"},
	{"inventory", "reserve"},
	{"shipping", labelKey},
}

func (s *Shop) takeOrders(ctx context.Context) error {
	for pause(ctx, s.config.OrderEvery) {
		if err := s.db.Update(placeOrder); err != nil {
			return fmt.Errorf("place an order: %w", err)
		}
		select {
		case s.placed <- struct{}{}:
		default:
		}
	}
	return nil
}

func placeOrder(tx *bolt.Tx) error {
	number, err := tx.Bucket(ordersBucket).NextSequence()
	if err != nil {
		return err
	}
	body, err := json.Marshal(order{Number: number, Cents: 1999})
	if err != nil {
		return err
	}
	if err := tx.Bucket(ordersBucket).Put(encode(number), body); err != nil {
		return err
	}
	for _, m := range orderMessages {
		row := outgoing{ID: rand.Text(), Exchange: m.exchange, Key: m.key, Created: time.Now(), Body: body}
		if err := enqueue(tx, row); err != nil {
			return err
		}
	}
	return nil
}

func enqueue(tx *bolt.Tx, m outgoing) error {
	outbox := tx.Bucket(outboxBucket)
	position, err := outbox.NextSequence()
	if err != nil {
		return err
	}
	row, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return outbox.Put(encode(position), row)
}

func (s *Shop) relayOutbox(ctx context.Context, out *publisher) error {
	var after uint64
	for {
		last, err := s.relayBatch(ctx, out, after)
		if err != nil {
			return err
		}
		after = last
		if after > 0 {
			continue
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.placed:
		}
	}
}

// relayBatch sends the rows after a position, and returns the last position tried, or 0 at the end.
// A row that is refused or returned stays for the next pass, and does not block the other rows.
func (s *Shop) relayBatch(ctx context.Context, out *publisher, after uint64) (last uint64, err error) {
	positions, rows, err := s.readOutbox(after)
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	var sent []uint64
	for i, m := range rows {
		msg := amqp.Publishing{MessageId: m.ID, Timestamp: m.Created, ContentType: "application/json", Body: m.Body}
		err := out.publish(ctx, m.Exchange, m.Key, msg)
		if !channelUsable(err) {
			return 0, err
		}
		if err == nil {
			sent = append(sent, positions[i])
		}
	}
	// A row is deleted only after the broker has confirmed it.
	return positions[len(positions)-1], s.db.Update(func(tx *bolt.Tx) error {
		for _, position := range sent {
			if err := tx.Bucket(outboxBucket).Delete(encode(position)); err != nil {
				return err
			}
		}
		return nil
	})
}

const outboxBatch = 100

func (s *Shop) readOutbox(after uint64) (positions []uint64, rows []outgoing, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(outboxBucket).Cursor()
		for key, row := cursor.Seek(encode(after + 1)); key != nil && len(rows) < outboxBatch; key, row = cursor.Next() {
			var m outgoing
			if err := json.Unmarshal(row, &m); err != nil {
				return err
			}
			positions, rows = append(positions, decode(key)), append(rows, m)
		}
		return nil
	})
	return positions, rows, err
}

// encode writes a number so that keys sort in its order.
func encode(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func decode(b []byte) uint64 {
	if b == nil {
		return 0
	}
	return binary.BigEndian.Uint64(b)
}
