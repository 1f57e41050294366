package frameworks

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// condition tests a queue's declaration and bindings. It uses arguments and not
// policies, because a framework sets only arguments. "{queue}" in a name stands for the queue's name.
type condition func(v Vhost, q *model.Profile) bool

// template is a name, which can start with "{queue}". suffix is the rest.
type template struct {
	relative bool
	suffix   string
}

func parseTemplate(text string) template {
	suffix, relative := strings.CutPrefix(text, model.QueuePlaceholder)
	return template{relative, suffix}
}

// gives reports whether the template gives that name for the queue.
func (t template) gives(queue, name string) bool {
	if !t.relative {
		return name == t.suffix
	}
	return len(name) == len(queue)+len(t.suffix) && name[len(queue):] == t.suffix && name[:len(queue)] == queue
}

func all(conditions ...condition) condition {
	return func(v Vhost, q *model.Profile) bool {
		for _, c := range conditions {
			if !c(v, q) {
				return false
			}
		}
		return true
	}
}

func either(a, b condition) condition {
	return func(v Vhost, q *model.Profile) bool { return a(v, q) || b(v, q) }
}

func not(c condition) condition { return func(v Vhost, q *model.Profile) bool { return !c(v, q) } }

func named(name string) condition {
	return func(_ Vhost, q *model.Profile) bool { return q.ID.Name == name }
}

func namePrefix(prefix string) condition {
	return func(_ Vhost, q *model.Profile) bool { return strings.HasPrefix(q.ID.Name, prefix) }
}

func hasBinding(q *model.Profile, matches func(b *model.Binding) bool) bool {
	for i := range q.Bindings {
		if matches(&q.Bindings[i]) {
			return true
		}
	}
	return false
}

func boundTo(exchange string) condition {
	t := parseTemplate(exchange)
	return func(_ Vhost, q *model.Profile) bool {
		for i := range q.Bindings {
			if t.gives(q.ID.Name, q.Bindings[i].Source) {
				return true
			}
		}
		return false
	}
}

func boundWithOwnName(_ Vhost, q *model.Profile) bool {
	return hasBinding(q, func(b *model.Binding) bool { return b.RoutingKey == q.ID.Name })
}

// ownExchange is true for a queue that is bound to an exchange of its own name and of that type.
func ownExchange(kind string) condition {
	return func(v Vhost, q *model.Profile) bool {
		name := q.ID.Name
		return hasBinding(q, func(b *model.Binding) bool { return b.Source == name }) && v.ExchangeType(name) == kind
	}
}

// behind is true if the exchange of the queue's name is bound to an exchange that matches.
func behind(matches func(exchange string) bool) condition {
	return func(v Vhost, q *model.Profile) bool { return slices.ContainsFunc(v.SourcesOf(q.ID.Name), matches) }
}

func hasExchange(name string) condition {
	return func(v Vhost, q *model.Profile) bool {
		return v.ExchangeType(strings.ReplaceAll(name, model.QueuePlaceholder, q.ID.Name)) != ""
	}
}

// deadLettersTo tests the dead-letter exchange, and the routing key unless that is "".
func deadLettersTo(exchange, key string) condition {
	t := parseTemplate(key)
	return func(_ Vhost, q *model.Profile) bool {
		a := q.Arguments
		return a.DeadLetterExchange.Is(exchange) && (key == "" || t.gives(q.ID.Name, a.DeadLetterRoutingKey.Value))
	}
}

func hasDeadLetterArgument(_ Vhost, q *model.Profile) bool {
	return q.Arguments.DeadLetterExchange.Known
}

// hasTTL is true for a queue that dead-letters its messages after a TTL.
func hasTTL(q *model.Profile) bool {
	return q.Arguments.MessageTTL.Known && q.Arguments.DeadLetterExchange.Known
}

func expires(_ Vhost, q *model.Profile) bool { return q.Arguments.Expires.Known }

// isMassTransitType matches Namespace:Type.
func isMassTransitType(exchange string) bool {
	namespace, name, found := strings.Cut(exchange, ":")
	return found && startsInUpperCase(namespace) && startsInUpperCase(name)
}

func startsInUpperCase(s string) bool { return s != "" && 'A' <= s[0] && s[0] <= 'Z' }

// isNServiceBusEndpoint is for both the conventional and the direct routing topology.
func isNServiceBusEndpoint(v Vhost, q *model.Profile) bool {
	isDelivery := func(exchange string) bool { return slices.Contains(nServiceBusDelivery, exchange) }
	return hasBinding(q, func(b *model.Binding) bool {
		return isDelivery(b.Source) || b.Source == q.ID.Name && slices.ContainsFunc(v.SourcesOf(b.Source), isDelivery)
	})
}

func isCeleryDelivery(exchange string) bool {
	return strings.HasSuffix(exchange, "celery_delayed_delivery")
}

// isEasyNetQSubscription matches the queue "Type, Assembly_ID" on the exchange "Type, Assembly". Older versions have
// a colon in place of the comma.
func isEasyNetQSubscription(v Vhost, q *model.Profile) bool {
	return hasBinding(q, func(b *model.Binding) bool {
		id, found := strings.CutPrefix(q.ID.Name, b.Source)
		return found && (id == "" || id[0] == '_') && startsInUpperCase(b.Source) && strings.ContainsAny(b.Source, ",:") &&
			v.ExchangeType(b.Source) == "topic"
	})
}

// isEasyNetQSchedule matches a queue on the exchange "Type, Assembly_DELAY" that dead-letters to "Type, Assembly".
func isEasyNetQSchedule(v Vhost, q *model.Profile) bool {
	return isEasyNetQSubscription(v, q) && hasBinding(q, func(b *model.Binding) bool {
		delay, found := strings.CutPrefix(b.Source, q.Arguments.DeadLetterExchange.Value+"_")
		return found && delay != "" && strings.Trim(delay, "0123456789_") == ""
	})
}

// isOsloTopic matches TOPIC and TOPIC.SERVER, if the exchange TOPIC_fanout exists.
func isOsloTopic(v Vhost, q *model.Profile) bool {
	topic, _, _ := strings.Cut(q.ID.Name, ".")
	return v.ExchangeType(topic+"_fanout") == "fanout"
}

// laravelWorkQueue parses QUEUE.delay.MILLISECONDS.
func laravelWorkQueue(name string) string {
	withoutDelay := strings.TrimRight(name, "0123456789")
	if queue, found := strings.CutSuffix(withoutDelay, ".delay."); found && withoutDelay != name {
		return queue
	}
	return ""
}
