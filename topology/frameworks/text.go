package frameworks

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Text is a header's value as a person would type it. A table or a list is JSON with sorted keys.
func Text(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case []byte:
		return string(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339)
	case amqp.Decimal:
		return fmt.Sprintf("%de-%d", v.Value, v.Scale)
	case amqp.Table, map[string]any, []any:
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(jsonValue(v)) // jsonValue leaves nothing that JSON cannot express.
		return strings.TrimSuffix(text.String(), "\n")
	}
	return fmt.Sprint(value)
}

// jsonValue replaces each value that has no readable JSON form with its text.
func jsonValue(value any) any {
	switch v := value.(type) {
	case amqp.Table:
		return jsonValue(map[string]any(v))
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, item := range v {
			object[key] = jsonValue(item)
		}
		return object
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = jsonValue(item)
		}
		return list
	case []byte, time.Time, amqp.Decimal:
		return Text(v)
	case float32:
		if !finite(float64(v)) {
			return Text(v)
		}
	case float64:
		if !finite(v) {
			return Text(v)
		}
	}
	return value
}

func finite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }
