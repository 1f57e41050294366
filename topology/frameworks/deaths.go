package frameworks

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Death is one entry of the x-death header, in which the broker records why it dead-lettered a message.
// Publishers can write that header too, so any field can be missing or false.
type Death struct {
	Queue, Reason, Exchange string
	// RoutingKeys start with the one that the message was published with. The others come from its CC header.
	RoutingKeys []string
	Time        time.Time
}

// Deaths parses the x-death header. The newest entry is first. An entry that is not a table gives a zero Death.
func Deaths(headers amqp.Table) []Death {
	entries, _ := headers["x-death"].([]any)
	deaths := make([]Death, len(entries))
	for i, entry := range entries {
		fields, _ := entry.(amqp.Table)
		death := Death{Queue: Text(fields["queue"]), Reason: Text(fields["reason"]), Exchange: Text(fields["exchange"])}
		death.Time, _ = fields["time"].(time.Time)
		keys, _ := fields["routing-keys"].([]any)
		for _, key := range keys {
			death.RoutingKeys = append(death.RoutingKeys, Text(key))
		}
		deaths[i] = death
	}
	return deaths
}
