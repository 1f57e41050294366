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
	return cmp.Or(s.label("exception"), "error")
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
	return destination{model.Some(s.label("messaging_destination_name")), model.Some(s.label(routingKeyLabel))}
}

func unknownDestination(sample) destination { return destination{} }

func javaPublished(p *publishing, s sample, _ destination) { p.Published += s.rise }

func javaFailed(p *publishing, s sample, _ destination) {
	p.Published, p.Failed = p.Published+s.rise, p.Failed+s.rise
}

func javaNacked(p *publishing, s sample, _ destination) { p.Nacked += s.rise }

func javaReturned(p *publishing, s sample, _ destination) { p.Returned += s.rise }

func otelError(s sample) string { return s.label("error_type") }

// otelQueue reads exchange:key:queue. Parts that are empty, repeated or unknown
// are left out of the name, so with fewer than three the last may not be a queue.
func otelQueue(s sample) string {
	if queue := s.label("messaging_destination_subscription_name"); queue != "" {
		return queue
	}
	if parts := strings.Split(s.label("messaging_destination_name"), ":"); len(parts) == 3 {
		return parts[2]
	}
	return ""
}

// otelDestination reads exchange:key. One part alone could be either.
func otelDestination(s sample) destination {
	name, key := s.label("messaging_destination_name"), s.label(routingKeyLabel)
	parts := strings.Split(name, ":")
	switch {
	case name == "amq.default" || key != "" && name == key:
		return destination{model.Some(""), model.Some(key)}
	case key != "" && name != "":
		return destination{model.Some(strings.TrimSuffix(name, ":"+key)), model.Some(key)}
	case len(parts) == 2:
		return destination{model.Some(parts[0]), model.Some(parts[1])}
	}
	return destination{}
}
