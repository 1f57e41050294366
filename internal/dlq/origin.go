package dlq

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
)

// Spring's RepublishMessageRecoverer writes these.
const (
	springExchange = "x-original-exchange"
	springKey      = "x-original-routingKey"
)

// Unknown stands for a source or a reason that nothing tells.
const Unknown = "unknown"

// Origin is where and why a message failed.
type Origin struct {
	// Queue is the work queue; "" is unknown.
	Queue string
	// Exchange and RoutingKey are those that it was first published with.
	Exchange   model.Maybe[string]
	RoutingKey string
	// Reason is the broker's, "error" or "skipped" where the application moved it, or Unknown.
	Reason string
	// Error is the first line of its error header.
	Error string
	// Died is when it failed, else when it was published, else zero.
	Died time.Time
}

// Origin works out where m failed: from x-death, then from a framework's
// headers, then from the only work queue that feeds this one.
func (q *Queue) Origin(m *Message) Origin {
	o := Origin{Error: errorOf(m)}
	keyed := q.fromDeaths(m, &o) || q.fromFramework(m, &o)
	if o.Queue == "" && len(q.Feeders) == 1 {
		o.Queue = q.Feeders[0].Name
	}
	if key, ok := m.Headers[RoutingKeyHeader].(string); ok && !keyed {
		o.RoutingKey = key
	} else if !keyed {
		o.RoutingKey = q.likelyKey(m, o.Queue)
	}
	// After a replay, x-death names our temporary exchange.
	if exchange, ok := m.Headers[ExchangeHeader].(string); ok {
		o.Exchange = model.Some(exchange)
	} else if strings.HasPrefix(o.Exchange.Value, ownPrefix) {
		o.Exchange = model.Maybe[string]{}
	}
	if o.Reason == "" {
		o.Reason = reasonOf(m, o.Error)
	}
	if o.Died.IsZero() {
		o.Died = failureTime(m)
	}
	return o
}

// fromDeaths reads x-death, newest entry first, and reports whether it gave the
// routing key. A wait in a retry queue is a death too, but not the failure.
func (q *Queue) fromDeaths(m *Message, o *Origin) (keyed bool) {
	deaths, _ := m.Headers["x-death"].([]any)
	var failure amqp.Table
	var behindRetry string
	var doubtful bool
	for _, entry := range deaths {
		death, _ := entry.(amqp.Table)
		name := headerText(death["queue"])
		if name == "" {
			continue
		}
		profile := q.neighbour(name)
		if profile != nil && len(profile.Feeders) > 0 && profile.Role != model.WorkRole {
			if behindRetry == "" && len(profile.Feeders) == 1 {
				behindRetry = profile.Feeders[0].Name
			}
			continue
		}
		// An expiry anywhere but in a work queue may be a mere delay: look for better.
		delay := death["reason"] == "expired" && (profile == nil || profile.Role != model.WorkRole)
		if failure == nil || !delay {
			failure, doubtful = death, delay
		}
		if !delay {
			break
		}
	}
	// Frameworks delay their retries in queues of their own, so their word beats a doubtful expiry.
	if doubtful && (behindRetry != "" || q.frameworkKnows(m)) || failure == nil {
		if !q.frameworkKnows(m) {
			o.Queue = behindRetry
		}
		return false
	}
	o.Queue, o.Reason = headerText(failure["queue"]), headerText(failure["reason"])
	o.Exchange = model.Some(headerText(failure["exchange"]))
	newest, _ := deaths[0].(amqp.Table)
	o.Died, _ = newest["time"].(time.Time)
	if keys, _ := failure["routing-keys"].([]any); len(keys) > 0 {
		o.RoutingKey = headerText(keys[0]) // the rest came from CC
	} else {
		o.RoutingKey = q.likelyKey(m, o.Queue)
	}
	return true
}

// fromFramework reads the headers of libraries that move failures themselves,
// and reports whether they gave the routing key.
func (q *Queue) fromFramework(m *Message, o *Origin) (keyed bool) {
	if address, err := url.Parse(headerText(m.Headers["MT-Fault-InputAddress"])); err == nil {
		o.Queue = cmp.Or(o.Queue, address.Path[strings.LastIndex(address.Path, "/")+1:])
	}
	o.Queue = cmp.Or(o.Queue, headerText(m.Headers["NServiceBus.FailedQ"]))
	if _, ok := m.Headers[springKey]; !ok {
		return false
	}
	exchange := headerText(m.Headers[springExchange])
	if strings.HasPrefix(exchange, ownPrefix) {
		exchange = headerText(m.Headers[ExchangeHeader])
	}
	o.Exchange, o.RoutingKey = model.Some(exchange), headerText(m.Headers[springKey])
	reached := q.reached(exchange, o.RoutingKey)
	if len(reached) > 1 {
		reached = slices.DeleteFunc(slices.Clone(reached), func(id model.QueueID) bool { return !slices.Contains(q.Feeders, id) })
	}
	if o.Queue == "" && len(reached) == 1 {
		o.Queue = reached[0].Name
	}
	return true
}

func (q *Queue) frameworkKnows(m *Message) bool {
	var o Origin
	q.fromFramework(m, &o)
	return o.Queue != ""
}

func (q *Queue) reached(exchange, key string) []model.QueueID {
	return q.Estate.Router.Route(model.ExchangeID{Vhost: q.ID.Vhost, Name: exchange}, model.Some(key)).Queues
}

// likelyKey is the routing key of a message that does not record its first one.
// Its present key may only be the one that leads to the dead-letter queue.
func (q *Queue) likelyKey(m *Message, work string) string {
	profile := q.neighbour(work)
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

var errorHeaders = []string{
	"x-exception-message", "MT-Fault-Message", "NServiceBus.ExceptionInfo.Message",
	"x-error", "x-error-message", "x-last-error", "x-exception", "x-failure-reason", "error",
}

func errorOf(m *Message) string {
	for _, name := range errorHeaders {
		if text := strings.TrimSpace(headerText(m.Headers[name])); text != "" {
			line, _, _ := strings.Cut(text, "\n")
			return model.Clip(strings.TrimSpace(line), 200)
		}
	}
	return ""
}

func reasonOf(m *Message, errorText string) string {
	switch {
	case m.Headers["MT-Reason"] == "dead-letter":
		return "skipped"
	case errorText != "":
		return "error"
	}
	return Unknown
}

func failureTime(m *Message) time.Time {
	if at, err := time.Parse(time.RFC3339Nano, headerText(m.Headers["MT-Fault-Timestamp"])); err == nil {
		return at
	}
	// NServiceBus follows the seconds with a colon and microseconds, in UTC.
	if text := headerText(m.Headers["NServiceBus.TimeOfFailure"]); len(text) >= len(time.DateTime) {
		if at, err := time.Parse(time.DateTime, text[:len(time.DateTime)]); err == nil {
			return at
		}
	}
	return m.Timestamp
}
