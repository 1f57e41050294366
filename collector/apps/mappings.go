package apps

import (
	"cmp"
	"strings"

	"github.com/thumper/thumper/model"
)

type library int

const (
	hooks library = iota + 1
	spring
	javaClient
	openTelemetry
)

// mapping says what one series means. One with neither consume nor publish only shows that the app is instrumented.
type mapping struct {
	library library
	gauge   bool
	// queue returns the one queue that the series names, or "".
	queue   func(sample) string
	consume func(*model.Consuming, sample)
	// destination returns the exchange and the routing key, where the series names them.
	destination func(sample) destination
	publish     func(*publishing, sample, destination)
}

type destination struct {
	exchange, key model.Maybe[string]
}

const confirmBuckets = "thumper_client_confirm_seconds_bucket"

// mappings holds every series that Thumper reads, by name.
var mappings = map[string]mapping{
	"thumper_client_consumed_total":             {library: hooks, queue: hooksQueue, consume: hooksConsumed},
	"thumper_client_errors_total":               {library: hooks, queue: hooksQueue, consume: hooksErrors},
	"thumper_client_retries_total":              {library: hooks, queue: hooksQueue, consume: hooksRetries},
	"thumper_client_early_acks_total":           {library: hooks, queue: hooksQueue, consume: hooksEarlyAcks},
	"thumper_client_publishes_total":            {library: hooks, destination: hooksDestination, publish: hooksPublished},
	"thumper_client_transient_publishes_total":  {library: hooks, destination: hooksDestination, publish: hooksTransient},
	confirmBuckets:                              {library: hooks, destination: hooksDestination, publish: (*publishing).addBucket},
	"thumper_client_oldest_unconfirmed_seconds": {library: hooks, destination: hooksDestination, publish: hooksOldest, gauge: true},
	"thumper_client_blocked_connections":        {library: hooks, gauge: true},

	// Spring has the first by default, and the other two with observationEnabled.
	"spring_rabbitmq_listener_seconds_count": {library: spring, queue: springQueue, consume: handled(springException)},
	"spring_rabbit_listener_seconds_count":   {library: spring, queue: springObservedQueue, consume: handled(springError)},
	"spring_rabbit_template_seconds_count":   {library: spring, destination: springDestination, publish: sent(springError)},

	// The Java client's consumer counters name no queue, so they are of no use.
	"rabbitmq_published_total":                  {library: javaClient, destination: nowhere, publish: sent(func(sample) string { return "" })},
	"rabbitmq_failed_to_publish_total":          {library: javaClient, destination: nowhere, publish: sent(func(sample) string { return "failed" })},
	"rabbitmq_not_acknowledged_published_total": {library: javaClient, destination: nowhere, publish: javaNacked},
	"rabbitmq_unrouted_published_total":         {library: javaClient, destination: nowhere, publish: javaReturned},

	"messaging_process_duration_seconds_count": {library: openTelemetry, queue: otelQueue, consume: handled(otelError)},
	"messaging_client_sent_messages_total":     {library: openTelemetry, destination: otelDestination, publish: sent(otelError)},
}

// handled counts deliveries, of which those with an error class failed.
func handled(class func(sample) string) func(*model.Consuming, sample) {
	return func(c *model.Consuming, s sample) {
		c.Handled += s.rise
		if name := class(s); name != "" {
			c.Failed += s.rise
			addClass(c, name, s.rise)
		}
	}
}

// sent counts publishes, of which those with an error class failed.
func sent(class func(sample) string) func(*publishing, sample, destination) {
	return func(p *publishing, s sample, to destination) {
		p.Published += s.rise
		p.used.add(to.key, s.value)
		if class(s) != "" {
			p.Failed += s.rise
		}
	}
}

// other stands for every label value past the hooks' bounds.
const other = "_other"

func hooksQueue(s sample) string {
	if s.label("queue") == other || s.label("vhost") == other {
		return ""
	}
	return s.label("queue")
}

// hooksDestination takes a missing label for an empty one, since Prometheus drops those.
func hooksDestination(s sample) (to destination) {
	if exchange := s.label("exchange"); exchange != other && s.label("vhost") != other {
		to.exchange = model.Some(exchange)
		if key := s.label("routing_key"); key != other {
			to.key = model.Some(key)
		}
	}
	return to
}

func hooksConsumed(c *model.Consuming, s sample) {
	c.Handled += s.rise
	c.Retried.Known, c.EarlyAcks.Known = true, true // their series appear with the first one
	switch s.label("outcome") {
	case "error", "panic", "reject", "requeue":
		c.Failed += s.rise
	}
}

func hooksErrors(c *model.Consuming, s sample) {
	addClass(c, cmp.Or(s.label("class"), "error"), s.rise)
}

func hooksRetries(c *model.Consuming, s sample) { c.Retried = model.Some(c.Retried.Value + s.rise) }

func hooksEarlyAcks(c *model.Consuming, s sample) {
	c.EarlyAcks = model.Some(c.EarlyAcks.Value + s.rise)
}

func hooksPublished(p *publishing, s sample, to destination) {
	p.Published += s.rise
	p.used.add(to.key, s.value)
	switch s.label("outcome") {
	case "nacked":
		p.Nacked += s.rise
		p.nacked.add(to.key, s.rise)
	case "returned":
		p.Returned += s.rise
		p.returned.add(to.key, s.rise)
	case "lost":
		p.Lost += s.rise
	case "failed":
		p.Failed += s.rise
	case "unconfirmed":
		p.Unconfirmed += s.rise
	}
}

func hooksTransient(p *publishing, s sample, _ destination) { p.Transient += s.rise }

func hooksOldest(p *publishing, s sample, _ destination) {
	p.OldestUnconfirmed = max(p.OldestUnconfirmed, s.value)
}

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

// springDestination knows nothing before Spring AMQP 3.2, which has neither label.
func springDestination(s sample) destination {
	if !s.has("messaging_destination_name") && !s.has(routingKeyLabel) {
		return destination{}
	}
	return destination{model.Some(s.label("messaging_destination_name")), model.Some(s.label(routingKeyLabel))}
}

func nowhere(sample) destination { return destination{} }

func javaNacked(p *publishing, s sample, _ destination) { p.Nacked += s.rise }

func javaReturned(p *publishing, s sample, _ destination) { p.Returned += s.rise }

func otelError(s sample) string { return s.label("error_type") }

// otelQueue reads exchange:key:queue. Parts that are empty, repeated or unknown
// are left out of the name, so with fewer than three the last may be no queue.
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
	switch parts := strings.Split(name, ":"); {
	case name == "amq.default" || key != "" && name == key:
		return destination{model.Some(""), model.Some(key)}
	case key != "" && name != "":
		return destination{model.Some(strings.TrimSuffix(name, ":"+key)), model.Some(key)}
	case len(parts) == 2:
		return destination{model.Some(parts[0]), model.Some(parts[1])}
	}
	return destination{}
}
