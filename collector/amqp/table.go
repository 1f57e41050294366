package amqp

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
)

// tolerant accepts what the management API's decoder has accepted.
var tolerant = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// toTable converts a binding's arguments back to what the broker was given, which a headers exchange compares.
func toTable(table model.Table) amqp091.Table {
	converted := amqp091.Table{}
	for key, raw := range table {
		converted[key] = toValue(jsontext.Value(raw))
	}
	return converted
}

// toValue keeps whole numbers as integers.
func toValue(raw jsontext.Value) any {
	if whole, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
		return whole
	}
	switch raw.Kind() {
	case '{':
		return toTable(decode[model.Table](raw))
	case '[':
		list := []any{}
		for _, item := range decode[[]jsontext.Value](raw) {
			list = append(list, toValue(item))
		}
		return list
	}
	return decode[any](raw)
}

func decode[T any](raw jsontext.Value) (value T) {
	_ = json.Unmarshal(raw, &value, tolerant) // It has just come from JSON.
	return value
}
