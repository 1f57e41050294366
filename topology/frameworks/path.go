package frameworks

import (
	"encoding/json"
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"
)

// path is the name of a header, followed by the keys that lead to a value inside it.
type path []string

// lookup returns the value at p, or nil.
func (p path) lookup(headers amqp.Table) any {
	if len(p) == 0 {
		return nil
	}
	value := headers[p[0]]
	for _, key := range p[1:] {
		value = asTable(value)[key]
	}
	return value
}

func (p path) text(headers amqp.Table) string { return Text(p.lookup(headers)) }

// asTable returns nil for a value that has no keys. It decodes text as JSON.
// Of a list it takes the first item, because a history of failures starts with the newest.
func asTable(value any) amqp.Table {
	switch v := value.(type) {
	case amqp.Table:
		return v
	case map[string]any:
		return v
	case []any:
		if len(v) > 0 {
			return asTable(v[0])
		}
	case string, []byte:
		var decoded any
		_ = json.Unmarshal([]byte(Text(v)), &decoded) // Text that is not JSON leaves it nil.
		return asTable(decoded)
	}
	return nil
}

// remove deletes the value at p from headers. Nested tables are replaced with copies, not changed.
func (p path) remove(headers amqp.Table) {
	if len(p) == 1 {
		delete(headers, p[0])
		return
	}
	nested, ok := headers[p[0]].(amqp.Table)
	if !ok {
		return
	}
	nested = maps.Clone(nested)
	p[1:].remove(nested)
	headers[p[0]] = nested
}
