package hooks

import (
	"math"
	"reflect"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// attempt returns the number of this attempt, starting at 1. Several headers
// can count the same failure, so it uses the highest count.
func attempt(headers amqp.Table, queue string) int64 {
	if len(headers) == 0 {
		return 1
	}
	earlier := rejections(queue, headers["x-death"])
	// From RabbitMQ 4.3, a nack with requeue raises only x-acquired-count.
	for _, name := range [...]string{"x-delivery-count", "x-acquired-count", "x-retry-count", "x-current-retry"} {
		if value, ok := headers[name]; ok {
			if n := counterValue(value); n > earlier {
				earlier = n
			}
		}
	}
	return earlier + 1
}

// rejections counts how often consumers of this queue rejected the message.
// An expiry, such as in a delay queue, is not an attempt.
func rejections(queue string, header any) (n int64) {
	deaths, _ := header.([]any)
	for _, entry := range deaths {
		death, _ := entry.(amqp.Table)
		name, _ := death["queue"].(string)
		reason, _ := death["reason"].(string)
		if name == queue && (reason == "rejected" || reason == "delivery_limit") {
			n += counterValue(death["count"])
		}
	}
	return n
}

// counterValue reads a counter header, clamped so that sums cannot overflow.
func counterValue(value any) int64 {
	n := integer(value)
	switch {
	case n < 0:
		return 0
	case n > math.MaxInt32:
		return math.MaxInt32
	}
	return n
}

// A timestamp above maxUnixSeconds is in milliseconds. JavaScript clients put Date.now() there.
const maxUnixSeconds = 1e11

// sentAt is when the message was published, or zero. The broker's
// timestamp_in_ms is preferred, since AMQP's own property has whole seconds.
func sentAt(d *amqp.Delivery) time.Time {
	if value, ok := d.Headers["timestamp_in_ms"]; ok {
		if ms := integer(value); ms > 0 {
			return time.UnixMilli(ms)
		}
	}
	stamp := d.Timestamp.Unix()
	switch {
	case stamp <= 0:
		return time.Time{}
	case stamp > maxUnixSeconds:
		return time.UnixMilli(stamp)
	}
	return d.Timestamp
}

// integer reads a number of any AMQP type. It returns 0 for other values.
func integer(value any) int64 {
	v := reflect.ValueOf(value)
	switch {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(v.Uint())
	case v.CanFloat():
		return int64(v.Float())
	}
	text, _ := value.(string)
	if bytes, ok := value.([]byte); ok {
		text = string(bytes)
	}
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
