package apps

import "github.com/thumper/thumper/model"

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
