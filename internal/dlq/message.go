// Package dlq lists, reads and replays dead letters, and loses none on the way.
//
// AMQP has no way to look at a message without taking it, and a quorum queue
// deletes one that is requeued too often. So a Queue first decides how it can
// be read safely (read_plan.go). A pass then takes messages in bounded batches, and
// acknowledges one only when the broker has confirmed its copy (pass.go). A replay
// sends nothing to a queue that could drop it (drop_risk.go).
package dlq

import (
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/dlq/jsonl"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
	"github.com/thumper/thumper/topology/frameworks"
)

// Our headers on a replayed message, besides topology.ReplaysHeader. They stay if it is dead-lettered again.
const (
	ExchangeHeader   = "x-thumper-original-exchange"
	RoutingKeyHeader = "x-thumper-original-routing-key"
	CCHeader         = "x-thumper-original-cc"
	UserHeader       = "x-thumper-original-user-id"
	ExpirationHeader = "x-thumper-original-expiration"
)

// A copy that went back into its own queue carries what the publish could not keep.
const (
	keptExchangeHeader = "x-thumper-kept-exchange"
	keptUserHeader     = "x-thumper-kept-user-id"
)

// A quorum queue adds these to a message that was requeued. Only the first counts toward the delivery limit.
const (
	deliveryCountHeader = "x-delivery-count"
	acquiredCountHeader = "x-acquired-count"
)

// Message is a dead letter, as it arrived in its queue.
type Message jsonl.Message

func writeLine(w io.Writer, m *Message) error { return jsonl.WriteLine(w, (*jsonl.Message)(m)) }

// received undoes what reading did to a delivery, so that a message looks the
// same however often it was inspected.
func received(d *amqp.Delivery, from model.QueueType) *Message {
	m := &Message{Exchange: d.Exchange, RoutingKey: d.RoutingKey, Publishing: amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
		DeliveryMode: d.DeliveryMode, Priority: d.Priority, CorrelationId: d.CorrelationId,
		ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}}
	exchange, isCopy := m.Headers[keptExchangeHeader].(string)
	if isCopy && strings.HasPrefix(m.Exchange, ownPrefix) {
		m.Exchange = exchange
		if user, ok := m.Headers[keptUserHeader].(string); ok {
			m.UserId = user
		}
		delete(m.Headers, keptExchangeHeader)
		delete(m.Headers, keptUserHeader)
	}
	switch from {
	case model.Quorum:
		delete(m.Headers, deliveryCountHeader)
		delete(m.Headers, acquiredCountHeader)
	case model.Stream:
		delete(m.Headers, offsetHeader)
	}
	return m
}

// copyFor returns the message as user can publish it. The broker refuses
// anyone else's user_id, so that moves to a header.
func (m *Message) copyFor(user, userHeader string) amqp.Publishing {
	p := m.Publishing
	p.Headers = make(amqp.Table, len(m.Headers)+3)
	maps.Copy(p.Headers, m.Headers)
	if p.UserId != "" && p.UserId != user {
		p.Headers[userHeader], p.UserId = p.UserId, ""
	}
	return p
}

// tailCopy is the copy that takes the message's place in its own queue.
func (m *Message) tailCopy(user string) amqp.Publishing {
	p := m.copyFor(user, keptUserHeader)
	p.Headers[keptExchangeHeader] = m.Exchange
	return p
}

// brokerHeaders are the broker's record of earlier deaths and deliveries.
var brokerHeaders = []string{
	"x-death", "x-first-death-exchange", "x-first-death-queue", "x-first-death-reason",
	"x-last-death-exchange", "x-last-death-queue", "x-last-death-reason", deliveryCountHeader, acquiredCountHeader,
}

// replayed is the copy that goes back to the work queue, with its retry state reset.
func (m *Message) replayed(user string, origin Origin, alsoReset []string) amqp.Publishing {
	p := m.copyFor(user, UserHeader)
	p.Headers = frameworks.Reset(p.Headers)
	maps.DeleteFunc(p.Headers, func(name string, _ any) bool {
		return containsFold(brokerHeaders, name) || containsFold(alsoReset, name)
	})
	// With its TTL, the message could expire in the work queue and be lost.
	if p.Expiration != "" {
		p.Headers[ExpirationHeader], p.Expiration = p.Expiration, ""
	}
	if cc, ok := p.Headers["CC"]; ok {
		p.Headers[CCHeader] = cc
	}
	delete(p.Headers, "CC")
	delete(p.Headers, "BCC")
	p.Headers[topology.ReplaysHeader] = m.Replays() + 1
	p.Headers[RoutingKeyHeader] = origin.RoutingKey
	if origin.Exchange.Known {
		p.Headers[ExchangeHeader] = origin.Exchange.Value
	}
	return p
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(listed string) bool { return strings.EqualFold(listed, name) })
}

// Replays is how often the message has been replayed. A framework may have moved our header into one of its own.
func (m *Message) Replays() int64 {
	saved := frameworks.SavedHeader(m.Headers, topology.ReplaysHeader)
	return max(headerInt(m.Headers[topology.ReplaysHeader]), headerInt(saved), 0)
}

// headerInt reads a header of any numeric type, or digits in a string; anything else is 0.
func headerInt(value any) int64 {
	if value == nil {
		return 0
	}
	n, _ := strconv.ParseInt(frameworks.Text(value), 10, 64)
	return n
}
