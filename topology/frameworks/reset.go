package frameworks

import (
	"maps"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Reset returns a copy of headers without the frameworks' retry state and failure details,
// so that a consumer treats the message as new. It changes neither headers nor any table in it.
func Reset(headers amqp.Table) amqp.Table {
	reset := maps.Clone(headers)
	for i := range table {
		f := &table[i].headers
		if !f.appliesTo(headers) {
			continue
		}
		maps.DeleteFunc(reset, func(name string, _ any) bool { return f.removes(name) })
		for _, p := range f.removeNested {
			p.remove(reset)
		}
		for _, name := range f.setToZero {
			if reset[name] != nil {
				reset[name] = int32(0)
			}
		}
	}
	return reset
}

func (f *messageHeaders) removes(name string) bool {
	return slices.ContainsFunc(f.remove, func(listed string) bool { return strings.EqualFold(name, listed) }) ||
		slices.ContainsFunc(f.removePrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
