package display

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// Connection names a connection as its client does, as in `"billing-7" (10.0.0.1:4000, user app)`.
// Without such a name, it is "10.0.0.1:4000 (Pika, user app)". clients may be nil.
func Connection(clients *model.Clients, name string) string {
	var c model.Connection
	if clients != nil {
		c = clients.Connections[name]
	}
	title, _, _ := strings.Cut(name, " -> ") // the rest is the broker's own address
	details := []string{c.Product, ""}
	if c.ClientName != "" {
		title, details[0] = `"`+c.ClientName+`"`, title
	}
	if c.User != "" {
		details[1] = "user " + c.User
	}
	if details = slices.DeleteFunc(details, func(s string) bool { return s == "" }); len(details) == 0 {
		return title
	}
	return title + " (" + strings.Join(details, ", ") + ")"
}

// Channels names the connections of the channels, each once and at most limit of them, after the word "connection".
// The Prometheus plugin gives no connections, so its channels keep their own names.
func Channels(clients *model.Clients, channels []string, limit int) string {
	noun := "connection"
	var names []string
	seen := map[string]bool{}
	for _, channel := range channels {
		name, known := model.ConnectionOf(channel)
		if !known {
			noun = "channel"
		}
		if !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	for i := range names[:min(len(names), limit)] {
		names[i] = Connection(clients, names[i])
	}
	if len(names) > 1 {
		noun += "s"
	}
	return noun + " " + SomeOf(names, limit)
}
