package apps

import (
	"strings"

	"github.com/thumper/thumper/model"
)

type library int

const (
	hooks library = iota + 1
	spring
	javaClient
	openTelemetry
	celery
)

// mapping says what one series means. One with neither consume nor publish adds nothing to the totals.
type mapping struct {
	library library
	gauge   bool
	// queue returns the one queue that the series names, or "". For OpenTelemetry, see otelQueue.
	queue   func(sample) string
	consume func(*model.Consuming, sample)
	// destination returns the exchange and the routing key, if the series names them.
	destination func(sample) destination
	publish     func(*publishing, sample, destination)
}

func consumes(from library, queue func(sample) string, add func(*model.Consuming, sample)) mapping {
	return mapping{library: from, queue: queue, consume: add}
}

func publishes(from library, to func(sample) destination, add func(*publishing, sample, destination)) mapping {
	return mapping{library: from, destination: to, publish: add}
}

type destination struct {
	exchange, key model.Maybe[string]
	// name is set in place of those two if it can be an exchange or a queue.
	name string
}

const (
	confirmBuckets = "thumper_client_confirm_seconds_bucket"
	// unknownClass is what Celery's exporter reports if it cannot read the class.
	unknownClass = "UnknownException"
)

// mappings holds every series that Thumper reads, by name.
var mappings = map[string]mapping{
	"thumper_client_consumed_total":            consumes(hooks, hooksQueue, hooksConsumed),
	"thumper_client_errors_total":              consumes(hooks, hooksQueue, hooksErrors),
	"thumper_client_retries_total":             consumes(hooks, hooksQueue, hooksRetries),
	"thumper_client_early_acks_total":          consumes(hooks, hooksQueue, hooksEarlyAcks),
	"thumper_client_publishes_total":           publishes(hooks, hooksDestination, hooksPublished),
	"thumper_client_transient_publishes_total": publishes(hooks, hooksDestination, hooksTransient),
	confirmBuckets:                             publishes(hooks, hooksDestination, (*publishing).addBucket),
	"thumper_client_oldest_unconfirmed_seconds": {
		library: hooks, gauge: true, destination: hooksDestination, publish: hooksOldest,
	},
	"thumper_client_blocked_connections": {library: hooks, gauge: true},

	// Spring has the first by default, and the other two with observationEnabled.
	"spring_rabbitmq_listener_seconds_count": consumes(spring, springQueue, handled(springException)),
	"spring_rabbit_listener_seconds_count":   consumes(spring, springObservedQueue, handled(springError)),
	"spring_rabbit_template_seconds_count":   publishes(spring, springDestination, sent(springError)),

	// The Java client's consumer counters name no queue, so they are not used.
	"rabbitmq_published_total":                  publishes(javaClient, unknownDestination, javaPublished),
	"rabbitmq_failed_to_publish_total":          publishes(javaClient, unknownDestination, javaFailed),
	"rabbitmq_not_acknowledged_published_total": publishes(javaClient, unknownDestination, javaNacked),
	"rabbitmq_unrouted_published_total":         publishes(javaClient, unknownDestination, javaReturned),

	otelProcessed:                          consumes(openTelemetry, otelQueue, handled(otelError)),
	"messaging_client_sent_messages_total": publishes(openTelemetry, otelDestination, sent(otelError)),

	"celery_task_succeeded_total": consumes(celery, celeryQueue, celerySucceeded),
	"celery_task_failed_total":    consumes(celery, celeryQueue, handled(celeryException)),
	"celery_task_rejected_total":  consumes(celery, celeryQueue, celeryRejected),
	"celery_task_retried_total":   consumes(celery, celeryQueue, celeryRetried),
	celerySent:                    {library: celery},
	celeryQueueLength:             {library: celery, gauge: true},
}

// handled counts deliveries, of which those with an error class failed.
func handled(class func(sample) string) func(*model.Consuming, sample) {
	return func(c *model.Consuming, s sample) {
		c.Handled += s.rise
		if name := class(s); name != "" {
			c.Failed += s.rise
			if namesCause(name) {
				addClass(c, name, s.rise)
			}
		}
	}
}

// namesCause is false for the classes that stand for any error. Spring wraps every exception of a listener,
// and OpenTelemetry gives that wrapper's name with its package.
func namesCause(class string) bool {
	return class != unknownClass && !strings.HasSuffix(class, "ListenerExecutionFailedException")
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
