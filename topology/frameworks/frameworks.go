// Package frameworks knows the headers that messaging frameworks put on a failed message:
// where it failed, why, when, and how often it was retried.
//
// Each framework is one row of the table in this file. The package does no I/O.
package frameworks

import (
	"regexp"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// framework is one row of the table. Every field but name is optional.
type framework struct {
	name string
	// markers limit the row to messages that have one of these headers. A row needs
	// them if an application might use one of its header names for something else.
	markers []string

	queue path
	// parseQueue is set where the value is more than the name of the queue.
	parseQueue func(string) string
	// exchange and routingKey are those of the delivery that failed.
	exchange, routingKey path
	// errors are tried in order.
	errors []path
	// errorPrefix matches text that precedes the error and differs from message to message.
	errorPrefix *regexp.Regexp
	failedAt    path
	parseTime   func(string) time.Time
	// skipped marks a message for which the application had no handler.
	skipped header
	// savedHeaders is where the original headers are, if the framework replaces them.
	savedHeaders path

	// The other fields say what Reset does. The names in remove match in any letter case.
	remove         []string
	removePrefixes []string
	removeNested   []path
	setToZero      []string
}

type header struct{ name, value string }

func (f *framework) appliesTo(headers amqp.Table) bool {
	return len(f.markers) == 0 || slices.ContainsFunc(f.markers, func(name string) bool { return headers[name] != nil })
}

// table is in order of precedence. The comment on a row names the source code that defines its headers.
var table = []framework{
	{
		// RepublishMessageRecoverer and MessageProperties.
		name:       "Spring AMQP",
		exchange:   path{"x-original-exchange"},
		routingKey: path{"x-original-routingKey"},
		errors:     []path{{"x-exception-message"}},
		remove: []string{
			"x-exception-message", "x-exception-stacktrace", "x-original-exchange", "x-original-routingKey",
			"retry-count",
		},
	},
	{
		// MessageHeaders and RabbitMqEndpointAddress.
		name:       "MassTransit",
		queue:      path{"MT-Fault-InputAddress"},
		parseQueue: massTransitQueue,
		errors:     []path{{"MT-Fault-Message"}},
		failedAt:   path{"MT-Fault-Timestamp"},
		parseTime:  rfc3339Time,
		skipped:    header{"MT-Reason", "dead-letter"},
		// MT-Fault-Address stays: the sender sets it, to say where faults are reported.
		remove: []string{
			"MT-Reason", "MT-Redelivery-Count", "MT-Fault-InputAddress", "MT-Fault-Message", "MT-Fault-Timestamp",
			"MT-Fault-ExceptionType", "MT-Fault-StackTrace", "MT-Fault-MessageType", "MT-Fault-ConsumerType",
			"MT-Fault-RetryCount", "MT-Fault-RedeliveryCount",
		},
	},
	{
		// Headers, FaultsHeaderKeys and DateTimeOffsetHelper.
		name:           "NServiceBus",
		queue:          path{"NServiceBus.FailedQ"},
		errors:         []path{{"NServiceBus.ExceptionInfo.Message"}},
		failedAt:       path{"NServiceBus.TimeOfFailure"},
		parseTime:      nServiceBusTime,
		remove:         []string{"NServiceBus.FailedQ", "NServiceBus.TimeOfFailure", "NServiceBus.FLRetries"},
		removePrefixes: []string{"NServiceBus.Retries", "NServiceBus.ExceptionInfo."},
	},
	{
		// DeadletterQueueErrorHandler, DefaultRetryStep and RabbitMqTransport.
		name: "Rebus",
		// This is the name that Rebus consumes from. An @ in it is part of the name.
		queue:  path{"rbs2-source-queue"},
		errors: []path{{"rbs2-error-details"}},
		// The date is in the format of the consumer's locale, and ends with the UTC offset.
		errorPrefix: regexp.MustCompile(`^\d+ unhandled exceptions: .*?[+-]\d\d:\d\d: `),
		remove:      []string{"rbs2-source-queue", "rbs2-error-details", "rbs2-delivery-count", "rbs2-defer-count"},
	},
	{
		// DeadLetterQueueConstants and EnvelopeMapper.
		name:       "Wolverine",
		markers:    []string{"exception-message", "wolverine-protocol-version"},
		queue:      path{"original-destination"},
		parseQueue: wolverineQueue,
		errors:     []path{{"exception-message"}},
		failedAt:   path{"failed-at"},
		parseTime:  unixMilliTime,
		remove: []string{
			"exception-message", "exception-type", "exception-stack", "failed-at", "original-destination", "attempts",
		},
	},
	{
		// celery/app/amqp.py, task protocol 2.
		name:      "Celery",
		markers:   []string{"task"},
		setToZero: []string{"retries"},
	},
	{
		// Handlers::Maxretry. It counts retries by x-death. retry_info is not removed,
		// because it holds the only copy of the original headers and properties.
		name:         "Sneakers",
		queue:        path{"retry_info", "properties", "headers", "x-death"},
		parseQueue:   lastRejectingQueue,
		errors:       []path{{"retry_info", "error"}, {"retry_info", "error_class"}},
		failedAt:     path{"retry_info", "failed_at"},
		parseTime:    rfc3339Time,
		savedHeaders: path{"retry_info", "properties", "headers"},
	},
	{
		// SubscriberError.js, Subscription.js and Publication.js. The rest of the header
		// stays: the consumer needs it to decrypt the body and to restore the routing key.
		name:       "Rascal",
		queue:      path{"rascal", "originalQueue"},
		exchange:   path{"rascal", "originalExchange"},
		routingKey: path{"rascal", "originalRoutingKey"},
		errors:     []path{{"rascal", "error", "message"}},
		removeNested: []path{
			{"rascal", "recovery"}, {"rascal", "redeliveries"}, {"rascal", "error"}, {"rascal", "originalQueue"},
		},
	},
	{
		// Names that applications often choose for their own retry code.
		name: "custom",
		errors: []path{
			{"x-error"}, {"x-error-message"}, {"x-last-error"}, {"x-exception"}, {"x-failure-reason"}, {"error"},
		},
		remove: []string{
			"x-retry-count", "x-retries", "x-retry", "x-current-retry", "x-retry-attempt", "x-attempt", "x-attempts",
			"x-redelivered-count", "retry-count", "retry_count", "retryCount",
		},
	},
}
