package apps

import (
	"cmp"
	"strings"

	"github.com/thumper/thumper/model"
)

// springQueue unwraps the "[a]" or "[a,b]" of a batch listener.
func springQueue(s sample) string {
	queue := s.label("queue")
	if !strings.HasPrefix(queue, "[") || !strings.HasSuffix(queue, "]") {
		return queue
	}
	if strings.Contains(queue, ",") {
		return ""
	}
	return queue[1 : len(queue)-1]
}

func springObservedQueue(s sample) string { return s.label("messaging_destination_name") }

func springException(s sample) string {
	if s.label("result") != "failure" {
		return ""
	}
	return cmp.Or(s.label("exception"), unknownClass)
}

func springError(s sample) string {
	if class := s.label("error"); class != "none" {
		return class
	}
	return ""
}

const routingKeyLabel = "messaging_rabbitmq_destination_routing_key"

// springDestination is unknown before Spring AMQP 3.2, which has neither label.
func springDestination(s sample) destination {
	if !s.has("messaging_destination_name") && !s.has(routingKeyLabel) {
		return destination{}
	}
	return knownDestination(s.label("messaging_destination_name"), s.label(routingKeyLabel))
}

func knownDestination(exchange, key string) destination {
	return destination{exchange: model.Some(exchange), key: model.Some(key)}
}

func unknownDestination(sample) destination { return destination{} }

func javaPublished(p *publishing, s sample, _ destination) { p.Published += s.rise }

func javaFailed(p *publishing, s sample, _ destination) {
	p.Published, p.Failed = p.Published+s.rise, p.Failed+s.rise
}

func javaNacked(p *publishing, s sample, _ destination) { p.Nacked += s.rise }

func javaReturned(p *publishing, s sample, _ destination) { p.Returned += s.rise }

func otelError(s sample) string { return s.label("error_type") }

const (
	otelProcessed  = "messaging_process_duration_seconds_count"
	otelQueueLabel = "messaging_destination_subscription_name"
)

// otelQueue returns the queue if the series names it, and otherwise the destination, which only the topology can
// resolve. A destination contains the routing key, so there can be very many, and the idle ones are left out.
func otelQueue(s sample) string {
	if isDestination(s) && s.rise > 0 {
		return s.label("messaging_destination_name")
	}
	return s.label(otelQueueLabel)
}

func isDestination(s sample) bool { return s.name == otelProcessed && s.label(otelQueueLabel) == "" }

// otelDestination reads exchange:key. One part alone is an exchange, or a queue on the default exchange.
func otelDestination(s sample) destination {
	name, key := s.label("messaging_destination_name"), s.label(routingKeyLabel)
	parts := strings.Split(name, ":")
	switch {
	case name == "amq.default" || key != "" && name == key:
		return knownDestination("", key)
	case key != "" && name != "":
		return knownDestination(strings.TrimSuffix(name, ":"+key), key)
	case len(parts) == 2:
		return knownDestination(parts[0], parts[1])
	case len(parts) == 1:
		return destination{name: name}
	}
	return destination{}
}
