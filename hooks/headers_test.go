package hooks

import (
	"math"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func death(queue, reason string, count int64) amqp.Table {
	return amqp.Table{"queue": queue, "reason": reason, "count": count}
}

func TestAttemptIsReadFromEveryConvention(t *testing.T) {
	deaths := func(entries ...any) amqp.Table { return amqp.Table{"x-death": entries} }
	for _, tc := range []struct {
		name    string
		headers amqp.Table
		want    string
	}{
		{"first attempt", amqp.Table{"x-retry-count": int32(0)}, ""},
		{"quorum redelivery", amqp.Table{"x-delivery-count": int64(1)}, "2"},
		{"nacked on RabbitMQ 4.3", amqp.Table{"x-acquired-count": int64(2)}, "3"},
		{"nacked and rejected on 4.3", amqp.Table{"x-acquired-count": int64(2), "x-delivery-count": int64(1)}, "3"},
		{"republished", amqp.Table{"x-retry-count": int16(2)}, "3"},
		{"counter as text", amqp.Table{"x-current-retry": "3"}, "4"},
		{"counter as bytes", amqp.Table{"x-current-retry": []byte("3")}, "4"},
		{"counter as a float", amqp.Table{"x-retry-count": 1.0}, "2"},
		{"twice through a TTL loop", deaths(death("wait", "expired", 2), death("orders", "rejected", 2)), "3"},
		{"one failure in two headers", amqp.Table{"x-retry-count": 1, "x-death": []any{death("orders", "rejected", 1)}}, "2"},
		{"delayed before its first attempt", deaths(death("delay", "expired", 1)), ""},
		{"failed in another queue", deaths(death("emails", "rejected", 1)), ""},
		{"past the last label", amqp.Table{"x-retry-count": int64(math.MaxInt64)}, other},
		{"invalid values", amqp.Table{"x-retry-count": -4, "x-current-retry": "soon", "x-death": []any{nil, 7}}, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := newFixture(t)
			d := f.deliver("orders")
			d.Headers = tc.headers
			f.Track(d)
			if tc.want == "" {
				f.want(0, "retries_total")
				return
			}
			f.want(1, "retries_total", "attempt="+tc.want)
		})
	}
}

func TestSentAt(t *testing.T) {
	at := time.UnixMilli(1_700_000_000_123)
	header := amqp.Table{"timestamp_in_ms": at.UnixMilli()}
	for name, tc := range map[string]struct {
		d    amqp.Delivery
		want time.Time
	}{
		"no timestamp":        {amqp.Delivery{}, time.Time{}},
		"a timestamp of zero": {amqp.Delivery{Timestamp: time.Unix(0, 0)}, time.Time{}},
		"the property":        {amqp.Delivery{Timestamp: at}, at},
		"milliseconds in it":  {amqp.Delivery{Timestamp: time.Unix(at.UnixMilli(), 0)}, at},
		"the broker's header": {amqp.Delivery{Timestamp: time.Unix(at.Unix(), 0), Headers: header}, at},
	} {
		tc := tc
		if got := sentAt(&tc.d); !got.Equal(tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestAgeIsObservedOnlyWhenKnown(t *testing.T) {
	f := newFixture(t)
	for _, stamp := range []time.Time{{}, time.Now().Add(-time.Minute), time.Now().Add(time.Hour)} {
		d := f.deliver("orders")
		d.Timestamp = stamp
		f.Track(d)
	}
	f.want(2, "message_age_seconds")
}

func FuzzHeaders(f *testing.F) {
	f.Add("3", int64(2), 1.5)
	f.Add("\xff", int64(math.MinInt64), math.Inf(1))
	f.Fuzz(func(t *testing.T, text string, n int64, x float64) {
		fix := newFixture(t)
		d := fix.deliver("orders")
		d.Headers = amqp.Table{"x-retry-count": text, "x-current-retry": x, "timestamp_in_ms": n}
		d.Headers["x-death"] = []any{death("orders", "rejected", n)}
		if got := attempt(d.Headers, "orders"); got < 1 {
			t.Errorf("attempt %d", got)
		}
		_ = fix.Handle(d, ack)
		fix.want(1, "consumed_total", "outcome=ack")
	})
}
