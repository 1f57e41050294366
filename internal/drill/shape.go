package drill

import (
	"cmp"
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/model"
)

// shape is what a drill's queues are to look like.
type shape struct {
	work, dead queueShape
	// broken is why failures reach no queue, or "".
	broken string
	// exchangeExists tells a dead-letter exchange that leads nowhere from none.
	exchangeExists bool
	// alternate means that an alternate exchange catches what cannot be routed.
	alternate bool
	autoAck   bool
	// contract says which losses are accepted.
	contract model.Contract
	notes    []string
}

type queueShape struct {
	kind    model.QueueType
	durable bool
	model.Settings
}

// referenceShape is the set-up that Thumper recommends.
func referenceShape() shape {
	return shape{
		work:           queueShape{kind: model.Quorum, durable: true, Settings: model.Settings{DeliveryLimit: model.Some[int64](3)}},
		dead:           queueShape{kind: model.Quorum, durable: true},
		exchangeExists: true, alternate: true, contract: model.TierContract(model.CriticalTier),
	}
}

// shapeOf copies a queue's settings, and the state of its failure paths, faults included.
func shapeOf(q *dlq.Queue) (shape, error) {
	if q.Role != model.WorkRole || q.Type != model.Classic && q.Type != model.Quorum {
		return shape{}, fmt.Errorf("--like needs a classic or quorum work queue, but %q is a %s queue of type %s", q.ID.Name, q.Role, q.Type)
	}
	s := shape{work: queueShapeOf(q.Profile), dead: queueShape{kind: q.Type, durable: true}, contract: *q.Contract}
	for _, id := range slices.Concat(q.DeadLetterQueues, q.DeadLetterRoute.Queues) {
		if p := q.Inventory.Profile(id); p != nil && p.Role == model.DeadLetterRole {
			s.dead = queueShapeOf(p)
			break
		}
	}
	s.copyPath(q)
	for _, b := range q.Bindings {
		if _, alternate := q.Inventory.Router.Exchange(model.ExchangeID{Vhost: q.ID.Vhost, Name: b.Source}); alternate.Known {
			route := q.Inventory.Router.Route(model.ExchangeID{Vhost: q.ID.Vhost, Name: alternate.Value}, model.Maybe[string]{})
			s.alternate = s.alternate || route.Reach == model.ReachAlways
		}
	}
	s.autoAck = q.Contract.Ack == model.AckAuto
	if clients := q.Topology.Clients; clients != nil {
		attached := slices.DeleteFunc(slices.Clone(clients.Consumers), func(c model.Consumer) bool { return c.Queue != q.ID })
		if len(attached) > 0 { // what they do beats what the contract says
			s.autoAck = slices.ContainsFunc(attached, func(c model.Consumer) bool { return c.AckRequired.Is(false) })
		}
	}
	return s, nil
}

func (s *shape) copyPath(q *dlq.Queue) {
	name := q.Effective.DeadLetterExchange.Value
	exchange, _ := q.Inventory.Router.Exchange(model.ExchangeID{Vhost: q.ID.Vhost, Name: name})
	s.exchangeExists = true
	switch reach := q.DeadLetterRoute.Reach; {
	case reach == model.ReachUnset && len(q.DeadLetterQueues) > 0:
		s.notes = append(s.notes, fmt.Sprintf("The application moves the failures of %s itself; a dead-letter exchange stands in for it.", q.ID.Name))
	case reach == model.ReachUnset:
		s.broken, s.exchangeExists = fmt.Sprintf("%s has no dead-letter exchange", q.ID.Name), false
	case reach == model.ReachNever && exchange == nil && name != "":
		s.broken, s.exchangeExists = fmt.Sprintf("the dead-letter exchange of %s, %q, does not exist", q.ID.Name, name), false
	case reach == model.ReachNever:
		s.broken = fmt.Sprintf("the dead-letter exchange of %s, %q, leads to no queue", q.ID.Name, name)
	case reach == model.ReachSomeKeys:
		s.broken = fmt.Sprintf("the dead-letter exchange of %s, %q, leads to no queue for some routing keys", q.ID.Name, name)
	case reach != model.ReachAlways:
		s.notes = append(s.notes, fmt.Sprintf("It cannot be told whether the dead letters of %s reach a queue; the drill's do. thumper check draws the path.", q.ID.Name))
	}
}

func queueShapeOf(p *model.Profile) queueShape {
	return queueShape{kind: p.Type, durable: p.Durable, Settings: *p.Effective}
}

// arguments always name a dead-letter exchange of the drill's, if need be one
// that does not exist. An argument beats a policy, so none can lead a drill's
// messages into a real queue.
func (q queueShape) arguments(deadLetterExchange string, expires int64) amqp.Table {
	arguments := amqp.Table{
		amqp.QueueTypeArg: string(q.kind), "x-expires": expires,
		"x-dead-letter-exchange": deadLetterExchange, "x-dead-letter-routing-key": deadKey,
	}
	for name, value := range map[string]model.Count{
		"x-message-ttl": q.MessageTTL, "x-max-length": q.MaxLength, "x-max-length-bytes": q.MaxLengthBytes,
		"x-delivery-limit": q.DeliveryLimit, "x-quorum-initial-group-size": q.InitialReplicas,
	} {
		if value.Known && (q.kind == model.Quorum || name != "x-quorum-initial-group-size") {
			arguments[name] = value.Value
		}
	}
	if q.Overflow != "" {
		arguments["x-overflow"] = q.Overflow
	}
	if q.kind == model.Quorum {
		arguments["x-dead-letter-strategy"] = cmp.Or(q.DeadLetterStrategy, "at-most-once")
	} else if q.MaxPriority.Known {
		arguments["x-max-priority"] = q.MaxPriority.Value
	}
	if q.SingleActiveConsumer {
		arguments["x-single-active-consumer"] = true
	}
	return arguments
}
