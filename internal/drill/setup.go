package drill

import (
	"cmp"
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/model"
)

// setup describes the drill's queues and their clients.
type setup struct {
	work, dlq queueSetup
	// brokenReason says why failures reach no queue, or is "".
	brokenReason string
	// noExchange means that the dead-letter exchange does not exist, rather than leading to no queue.
	noExchange bool
	// alternate means that an alternate exchange gets the messages that cannot be routed.
	alternate bool
	autoAck   bool
	// contract says which losses are accepted.
	contract model.Contract
	notes    []string
}

type queueSetup struct {
	kind    model.QueueType
	durable bool
	model.Settings
}

// recommendedSetup is used without --like.
func recommendedSetup() setup {
	deliveryLimit := model.Some[int64](3)
	return setup{
		work:      queueSetup{kind: model.Quorum, durable: true, Settings: model.Settings{DeliveryLimit: deliveryLimit}},
		dlq:       queueSetup{kind: model.Quorum, durable: true},
		alternate: true, contract: model.TierContract(model.CriticalTier),
	}
}

// setupOf copies a queue's settings and the state of its failure paths, including their faults.
func setupOf(q *dlq.Queue) (setup, error) {
	if q.Role != model.WorkRole || q.Type != model.Classic && q.Type != model.Quorum {
		return setup{}, fmt.Errorf("--like needs a classic or quorum work queue, but %q is a %s queue of type %s",
			q.ID.Name, q.Role, q.Type)
	}
	s := setup{work: queueSetupOf(q.Profile), dlq: queueSetup{kind: q.Type, durable: true}, contract: *q.Contract}
	for _, id := range slices.Concat(q.DeadLetterQueues, q.DeadLetterRoute.Queues) {
		p := q.Inventory.Profile(id)
		if p != nil && p.Role == model.DeadLetterRole {
			s.dlq = queueSetupOf(p)
			break
		}
	}
	s.copyDeadLetterPath(q)
	for _, b := range q.Bindings {
		_, name := q.Inventory.Router.Exchange(model.ExchangeID{Vhost: q.ID.Vhost, Name: b.Source})
		if name.Known {
			route := q.Inventory.Router.Route(model.ExchangeID{Vhost: q.ID.Vhost, Name: name.Value}, model.Maybe[string]{})
			s.alternate = s.alternate || route.Reach == model.ReachAlways
		}
	}
	s.autoAck = q.Contract.Ack == model.AckAuto
	// What connected consumers do takes precedence over what the contract says.
	if clients := q.Topology.Clients; clients.ConsumersOf(q.ID) > 0 {
		s.autoAck = slices.ContainsFunc(clients.Consumers, func(c model.Consumer) bool {
			return c.Queue == q.ID && c.AckRequired.Is(false)
		})
	}
	return s, nil
}

func (s *setup) copyDeadLetterPath(q *dlq.Queue) {
	name, reach := q.Effective.DeadLetterExchange.Value, q.DeadLetterRoute.Reach
	exchange, _ := q.Inventory.Router.Exchange(model.ExchangeID{Vhost: q.ID.Vhost, Name: name})
	dlx := fmt.Sprintf("the dead-letter exchange of %s, %q,", q.ID.Name, name)
	switch {
	case reach == model.ReachUnset && len(q.DeadLetterQueues) > 0:
		s.notes = []string{"The application moves the failures of " + q.ID.Name +
			" itself. The drill uses a dead-letter exchange instead."}
	case reach == model.ReachUnset:
		s.brokenReason, s.noExchange = q.ID.Name+" has no dead-letter exchange", true
	case reach == model.ReachNever && exchange == nil && name != "":
		s.brokenReason, s.noExchange = dlx+" does not exist", true
	case reach == model.ReachNever:
		s.brokenReason = dlx + " leads to no queue"
	case reach == model.ReachSomeKeys:
		s.brokenReason = dlx + " leads to no queue for some routing keys"
	case reach != model.ReachAlways:
		s.notes = []string{"It is not known whether the dead letters of " + q.ID.Name +
			" reach a queue. The drill assumes that they do. thumper check draws the path."}
	}
}

// withoutDeadLetterPath gives a queue of the same type, which loses the messages that are rejected and no others.
func (s setup) withoutDeadLetterPath() setup {
	return setup{
		work:         queueSetup{kind: s.work.kind, durable: true},
		brokenReason: "the queue has no dead-letter exchange", noExchange: true, contract: s.contract,
	}
}

func queueSetupOf(p *model.Profile) queueSetup {
	return queueSetup{kind: p.Type, durable: p.Durable, Settings: *p.Effective}
}

// arguments always name one of the drill's own dead-letter exchanges, even if it does not exist. An argument overrides
// a policy, so no policy can route the drill's messages into a real queue.
func (q queueSetup) arguments(deadLetterExchange string, expires int64) amqp.Table {
	arguments := amqp.Table{
		amqp.QueueTypeArg: string(q.kind), "x-expires": expires,
		"x-dead-letter-exchange": deadLetterExchange, "x-dead-letter-routing-key": dlqKey,
	}
	for name, value := range map[string]model.Count{
		"x-message-ttl": q.MessageTTL, "x-max-length": q.MaxLength, "x-max-length-bytes": q.MaxLengthBytes,
		"x-delivery-limit": q.DeliveryLimit, "x-quorum-initial-group-size": q.InitialReplicas,
		"x-max-priority": q.MaxPriority,
	} {
		if value.Known {
			arguments[name] = value.Value
		}
	}
	if q.Overflow != "" {
		arguments["x-overflow"] = q.Overflow
	}
	if q.kind == model.Quorum {
		arguments["x-dead-letter-strategy"] = cmp.Or(q.DeadLetterStrategy, "at-most-once")
		delete(arguments, "x-max-priority")
	} else {
		delete(arguments, "x-quorum-initial-group-size")
	}
	if q.SingleActiveConsumer {
		arguments["x-single-active-consumer"] = true
	}
	return arguments
}
