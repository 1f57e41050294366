package frameworks

import (
	"cmp"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	maxErrorBytes = 200
	// A time of failure outside these years is ignored. RFC 3339 cannot express a later year.
	minYear, maxYear = 1970, 9999
)

// Failure is what a message's headers say about its failure. A field is zero if no header gives it.
type Failure struct {
	// Queue is the queue whose consumer failed.
	Queue string
	Route model.Maybe[Route]
	// Error is the first line of the error, shortened if it is long.
	Error string
	Time  time.Time
	// Skipped means that the application had no handler for the message.
	Skipped bool
}

// Route is the exchange and routing key that a message was published with.
type Route struct{ Exchange, RoutingKey string }

// Read takes each field of the failure from the first framework whose headers give it.
func Read(headers amqp.Table) Failure {
	var failure Failure
	for i := range table {
		f := &table[i].headers
		if !f.appliesTo(headers) {
			continue
		}
		failure.Queue = cmp.Or(failure.Queue, f.readQueue(headers))
		failure.Route = cmp.Or(failure.Route, f.readRoute(headers))
		failure.Error = cmp.Or(failure.Error, f.readError(headers))
		failure.Time = cmp.Or(failure.Time, f.readTime(headers))
		failure.Skipped = failure.Skipped || f.readSkipped(headers)
	}
	return failure
}

// SavedHeader returns the text of an original header of a message whose framework
// has replaced its headers and saved the old ones. Otherwise it returns "".
func SavedHeader(headers amqp.Table, name string) string {
	var text string
	for i := range table {
		f := &table[i].headers
		if f.savedHeaders != nil && f.appliesTo(headers) {
			text = cmp.Or(text, slices.Concat(f.savedHeaders, path{name}).text(headers))
		}
	}
	return text
}

func (f *messageHeaders) readQueue(headers amqp.Table) string {
	text := f.queue.text(headers)
	if text == "" || f.parseQueue == nil {
		return text
	}
	return f.parseQueue(text)
}

func (f *messageHeaders) readRoute(headers amqp.Table) model.Maybe[Route] {
	key := f.routingKey.lookup(headers)
	if key == nil {
		return model.Maybe[Route]{}
	}
	return model.Some(Route{Exchange: f.exchange.text(headers), RoutingKey: Text(key)})
}

func (f *messageHeaders) readError(headers amqp.Table) string {
	for _, p := range f.errors {
		line, _, _ := strings.Cut(strings.TrimSpace(p.text(headers)), "\n")
		if line == "" {
			continue
		}
		if f.errorPrefix != nil {
			line = f.errorPrefix.ReplaceAllString(line, "")
		}
		return display.Clip(strings.TrimSpace(line), maxErrorBytes)
	}
	return ""
}

func (f *messageHeaders) readTime(headers amqp.Table) time.Time {
	text := f.failedAt.text(headers)
	if text == "" {
		return time.Time{}
	}
	at := f.parseTime(text).UTC()
	if at.Year() < minYear || at.Year() > maxYear {
		return time.Time{}
	}
	return at
}

func (f *messageHeaders) readSkipped(headers amqp.Table) bool {
	return f.skipped.name != "" && Text(headers[f.skipped.name]) == f.skipped.value
}
