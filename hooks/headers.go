package hooks

import (
	"math"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// attempt says which try at a message this delivery is, starting at 1. Conventions
// overlap, counting the same failure in several headers, so the highest wins.
func attempt(headers amqp.Table, queue string) int64 {
	if len(headers) == 0 {
		return 1
	}
	earlier := deathsIn(queue, headers["x-death"])
	for _, name := range [...]string{"x-delivery-count", "x-retry-count", "x-current-retry"} {
		if value, ok := headers[name]; ok {
			if n := tries(value); n > earlier {
				earlier = n
			}
		}
	}
	return earlier + 1
}

// deathsIn counts how often consumers of this queue gave the message up. Expiring,
// or passing through a delay queue on the way here, is not a try.
func deathsIn(queue string, header any) (n int64) {
	deaths, _ := header.([]any)
	for _, entry := range deaths {
		death, _ := entry.(amqp.Table)
		where, _ := death["queue"].(string)
		why, _ := death["reason"].(string)
		if where == queue && (why == "rejected" || why == "delivery_limit") {
			n += tries(death["count"])
		}
	}
	return n
}

// tries reads a counter header, clamped so that sums cannot overflow.
func tries(value any) int64 {
	switch n := integer(value); {
	case n < 0:
		return 0
	case n > math.MaxInt32:
		return math.MaxInt32
	default:
		return n
	}
}

// sentAt is when the message was published, or zero. The broker's
// timestamp_in_ms is preferred, since AMQP's own property has whole seconds.
func sentAt(d *amqp.Delivery) time.Time {
	if value, ok := d.Headers["timestamp_in_ms"]; ok {
		if ms := integer(value); ms > 0 {
			return time.UnixMilli(ms)
		}
	}
	switch stamp := d.Timestamp.Unix(); {
	case stamp <= 0:
		return time.Time{}
	case stamp > 1e11: // no date in seconds: JavaScript clients put Date.now() here
		return time.UnixMilli(stamp)
	}
	return d.Timestamp
}

// integer reads a number in whichever AMQP type the publisher's language chose, or 0.
func integer(value any) int64 {
	switch v := value.(type) {
	case int64:
		return v
	case int32:
		return int64(v)
	case int16:
		return int64(v)
	case int8:
		return int64(v)
	case int:
		return int64(v)
	case uint8:
		return int64(v)
	case uint16:
		return int64(v)
	case uint32:
		return int64(v)
	case float32:
		return int64(v)
	case float64:
		return int64(v)
	case []byte:
		return integer(string(v))
	case string:
		n, _ := strconv.ParseInt(v, 10, 64)
		return n
	}
	return 0
}
