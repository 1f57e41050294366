package window

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// queuesOfDestination finds the queues that fit an OpenTelemetry consumer's destination, exchange:key:queue.
// Empty parts are left out of that name, and so is a queue that equals the key. Each part can contain colons.
func (w *Window) queuesOfDestination(vhost, destination string) (found []*Queue) {
	for _, name := range model.DestinationQueues(destination) {
		found = append(found, w.queuesIn(vhost, name)...)
	}
	if len(found) == 1 && strings.Count(destination, ":") >= 2 {
		return found
	}
	return slices.DeleteFunc(found, func(q *Queue) bool {
		source, hasSource := strings.CutSuffix(destination, ":"+q.ID.Name)
		return hasSource && !w.routesTo(source, q.ID) // Without a source, it came through the default exchange.
	})
}

// routesTo reports whether the queue gets messages from source, which is exchange:key or only an exchange.
func (w *Window) routesTo(source string, queue model.QueueID) bool {
	if w.Inventory == nil {
		return false
	}
	reaches := func(exchange, key string) bool {
		from := model.ExchangeID{Vhost: queue.Vhost, Name: exchange}
		return slices.Contains(w.Inventory.Router.Route(from, model.Some(key)).Queues, queue)
	}
	for i, c := range source {
		if c == ':' && reaches(source[:i], source[i+1:]) {
			return true
		}
	}
	return reaches(source, "") || reaches(source, queue.Name)
}

// exchangeOfDestination resolves an OpenTelemetry publisher's destination that has one part. That is an exchange
// with an empty key, or a queue on the default exchange. The result is unknown if both exist, or neither.
// It needs the inventory.
func (w *Window) exchangeOfDestination(vhost, name string) (exchange model.Maybe[string], keys []string) {
	isExchange := false
	for candidate := range w.Vhosts {
		if vhost == "" || vhost == candidate {
			found, _ := w.Inventory.Router.Exchange(model.ExchangeID{Vhost: candidate, Name: name})
			isExchange = isExchange || found != nil
		}
	}
	switch isQueue := len(w.queuesIn(vhost, name)) > 0; {
	case isExchange == isQueue:
		return exchange, nil
	case isExchange:
		return model.Some(name), []string{""}
	}
	return model.Some(""), []string{name}
}
