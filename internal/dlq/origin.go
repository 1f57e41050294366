package dlq

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/frameworks"
)

// Unknown stands for a source or a reason that no header gives.
const Unknown = "unknown"

// unroutable is the reason for a message that matched no binding.
const unroutable = "unroutable"

// Origin is where and why a message failed.
type Origin struct {
	// Queue is the work queue; "" is unknown.
	Queue string
	// Candidates are the queues that a framework's route leads to, if there are several.
	Candidates []model.QueueID
	// Exchange and RoutingKey are those that it was first published with.
	Exchange   model.Maybe[string]
	RoutingKey string
	// Reason is the broker's, "error" or "skipped" where the application moved it, unroutable, or Unknown.
	Reason string
	// Error is the first line of its error header.
	Error string
	// FailedAt is when it failed, else when it was published, else zero.
	FailedAt time.Time
}

// Origin works out where m failed: from x-death, then from a framework's
// headers, then from the only work queue that feeds this one.
func (q *Queue) Origin(m *Message) Origin {
	reported := frameworks.Read(m.Headers)
	if q.wasUnroutable(m, reported) {
		return Origin{
			Exchange: model.Some(m.Exchange), RoutingKey: m.RoutingKey, Reason: unroutable, FailedAt: m.Timestamp,
			Error: fmt.Sprintf("exchange %q has no binding for the key %q", m.Exchange, m.RoutingKey),
		}
	}
	o := Origin{Error: reported.Error}
	frameworkQueue := reported.Queue
	if reached := q.frameworkRoute(m, reported); len(reached) == 1 {
		frameworkQueue = reached[0].Name
	} else {
		o.Candidates = reached
	}
	keyed := q.fromDeaths(m, &o, frameworkQueue != "")
	o.Queue = cmp.Or(o.Queue, frameworkQueue)
	// If a framework republished the message to its own queue, x-death has only the route of that retry.
	if reported.Route.Known && (!keyed || reported.Queue == o.Queue) {
		o.Exchange, o.RoutingKey = model.Some(frameworkExchange(m, reported)), reported.Route.Value.RoutingKey
		keyed = true
	}
	f := frameworks.Named(q.Framework)
	if o.Queue == "" && len(o.Candidates) == 0 && len(q.SourceQueues) == 1 && (f == nil || !f.WrapsFailures) {
		o.Queue = q.SourceQueues[0].Name
	}
	if !keyed {
		o.RoutingKey, keyed = m.Headers[RoutingKeyHeader].(string)
	}
	if !keyed {
		o.RoutingKey = q.likelyKey(m, o.Queue)
	}
	// After a replay, x-death names our temporary exchange.
	exchange, replayed := m.Headers[ExchangeHeader].(string)
	if replayed {
		o.Exchange = model.Some(exchange)
	} else if strings.HasPrefix(o.Exchange.Value, ownPrefix) {
		o.Exchange = model.Maybe[string]{}
	}
	o.Reason = cmp.Or(o.Reason, reasonOf(reported))
	o.FailedAt = cmp.Or(o.FailedAt, reported.Time, m.Timestamp)
	return o
}

// wasUnroutable reports whether m came here through an alternate exchange, and so was never in a work queue.
func (q *Queue) wasUnroutable(m *Message, reported frameworks.Failure) bool {
	if m.Headers["x-death"] != nil || reasonOf(reported) != Unknown || reported.Queue != "" || reported.Route.Known {
		return false
	}
	_, alternate := q.Inventory.Router.Exchange(model.ExchangeID{Vhost: q.ID.Vhost, Name: m.Exchange})
	boundTo := func(exchange string) bool {
		return slices.ContainsFunc(q.Bindings, func(b model.Binding) bool { return b.Source == exchange })
	}
	return alternate.Value != "" && boundTo(alternate.Value) && !boundTo(m.Exchange)
}

// fromDeaths reads x-death, newest entry first, and reports whether it gave the
// routing key. A wait in a retry queue is a death too, but not the failure.
func (q *Queue) fromDeaths(m *Message, o *Origin, frameworkKnows bool) (keyed bool) {
	deaths := frameworks.Deaths(m.Headers)
	var failure frameworks.Death
	var behindRetry string
	var mayBeDelay bool
	for _, death := range deaths {
		if death.Queue == "" {
			continue
		}
		profile := q.queueInVhost(death.Queue)
		if profile != nil && len(profile.SourceQueues) > 0 && profile.Role != model.WorkRole {
			if behindRetry == "" && len(profile.SourceQueues) == 1 {
				behindRetry = profile.SourceQueues[0].Name
			}
			continue
		}
		// An expiry anywhere but in a work queue may be only a delay, so an earlier entry may be the failure.
		delay := death.Reason == "expired" && (profile == nil || profile.Role != model.WorkRole)
		if failure.Queue == "" || !delay {
			failure, mayBeDelay = death, delay
		}
		if !delay {
			break
		}
	}
	// Frameworks delay their retries in queues of their own, so their headers take precedence over an expiry.
	if mayBeDelay && (behindRetry != "" || frameworkKnows) || failure.Queue == "" {
		if !frameworkKnows {
			o.Queue = behindRetry
		}
		return false
	}
	o.Queue, o.Reason = failure.Queue, failure.Reason
	o.Exchange, o.FailedAt = model.Some(failure.Exchange), deaths[0].Time
	if len(failure.RoutingKeys) > 0 {
		o.RoutingKey = failure.RoutingKeys[0]
	} else {
		o.RoutingKey = q.likelyKey(m, o.Queue)
	}
	return true
}

// frameworkRoute returns the queues that a framework's route leads to, unless its headers name the queue.
// If some of them use this dead-letter queue, it returns only those.
func (q *Queue) frameworkRoute(m *Message, reported frameworks.Failure) []model.QueueID {
	if reported.Queue != "" || !reported.Route.Known {
		return nil
	}
	reached := q.reached(frameworkExchange(m, reported), reported.Route.Value.RoutingKey)
	notSource := func(id model.QueueID) bool { return !slices.Contains(q.SourceQueues, id) }
	if sources := slices.DeleteFunc(slices.Clone(reached), notSource); len(sources) > 0 {
		return sources
	}
	return reached
}

// frameworkExchange is the exchange that a framework recorded, unless that is the temporary exchange of a replay.
func frameworkExchange(m *Message, reported frameworks.Failure) string {
	if strings.HasPrefix(reported.Route.Value.Exchange, ownPrefix) {
		return frameworks.Text(m.Headers[ExchangeHeader])
	}
	return reported.Route.Value.Exchange
}

func (q *Queue) reached(exchange, key string) []model.QueueID {
	return q.Inventory.Router.Route(model.ExchangeID{Vhost: q.ID.Vhost, Name: exchange}, model.Some(key)).Queues
}

// likelyKey is the routing key of a message that does not record its first one.
// Its present key may only be the one that leads to the dead-letter queue.
func (q *Queue) likelyKey(m *Message, work string) string {
	profile := q.queueInVhost(work)
	if profile == nil {
		return m.RoutingKey
	}
	var literal []string
	for _, b := range profile.Bindings {
		if strings.HasPrefix(b.Source, ownPrefix) {
			continue
		}
		if m.RoutingKey != q.ID.Name && slices.Contains(q.reached(b.Source, m.RoutingKey), profile.ID) {
			return m.RoutingKey
		}
		if !strings.ContainsAny(b.RoutingKey, "*#") && !slices.Contains(literal, b.RoutingKey) {
			literal = append(literal, b.RoutingKey)
		}
	}
	if len(literal) == 1 {
		return literal[0]
	}
	return work
}

func reasonOf(reported frameworks.Failure) string {
	switch {
	case reported.Skipped:
		return "skipped"
	case reported.Error != "":
		return "error"
	}
	return Unknown
}
