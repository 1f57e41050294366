package frameworks

import (
	"regexp"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// messageHeaders are the headers that a framework puts on a failed message. Every field is optional.
type messageHeaders struct {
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

func (f *messageHeaders) appliesTo(headers amqp.Table) bool {
	return len(f.markers) == 0 || slices.ContainsFunc(f.markers, func(name string) bool { return headers[name] != nil })
}
