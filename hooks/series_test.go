package hooks

import (
	"errors"
	"fmt"
	"math/rand"
	"reflect"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	amqp "github.com/rabbitmq/amqp091-go"
)

func TestOneBusyExchangeCannotTakeEveryLabel(t *testing.T) {
	f := newFixture(t)
	for i := 0; i < 5000; i++ {
		f.metrics.route("shop", "events", fmt.Sprint("user.", i)).outcomes[publishAcked].Inc()
	}
	f.metrics.route("shop", "payments", "charge").outcomes[publishAcked].Inc()

	f.want(4950, "publishes_total", "exchange=events", "routing_key=_other")
	f.want(1, "publishes_total", "routing_key=charge")
}

func TestSeriesAreBounded(t *testing.T) {
	f := newFixture(t, WithErrorClass(error.Error))
	for i := 0; i < 5000; i++ {
		id := fmt.Sprint(i)
		f.metrics.route(f.metrics.vhostLabel(id), id, id)
		f.metrics.route("shop", fmt.Sprint(i%50), id)
		f.metrics.queue("shop", id)
		_ = f.Handle(f.deliver("orders"), func(amqp.Delivery) error { return errors.New(id) })
	}
	limits := map[string]int{"publishes_total": 6 * 352, "in_flight": 101, "errors_total": 21, "confirm_seconds": 102}
	for name, limit := range limits {
		if _, series := f.read(name); series > limit {
			t.Errorf("%s has %d series, want at most %d", name, series, limit)
		}
	}
	f.want(5000, "errors_total")
}

func TestReplyQueuesUseUpNoLabels(t *testing.T) {
	f := newFixture(t, WithLimits(Limits{Queues: 5}))
	for i := 0; i < 100; i++ {
		f.metrics.queue("shop", fmt.Sprint("amq.gen-", i))
		f.metrics.route("shop", "", fmt.Sprint("amq.rabbitmq.reply-to.", i))
	}
	q, r := f.metrics.queue("shop", "invoices"), f.metrics.route("shop", "", "invoices")
	if q.name != "invoices" || len(r.exchange.routes) != 2 {
		t.Errorf("queue is labelled %q, and the default exchange has %d keys", q.name, len(r.exchange.routes))
	}
}

func TestAnyBytesMakeALabel(t *testing.T) {
	f := newFixture(t, WithErrorClass(func(error) string { return strings.Repeat("주", 1000) }))
	f.metrics.route(f.metrics.vhostLabel("\xff"), "a\xffb", "\xfe").outcomes[publishAcked].Inc()
	f.metrics.queue("shop", "q\xff")
	_ = f.Handle(f.deliver("orders"), fail)
	f.want(1, "publishes_total", "exchange=a\uFFFDb")
	f.want(1, "errors_total", "class="+strings.Repeat("주", maxClassLength))
}

func TestNewTwiceSharesTheSeries(t *testing.T) {
	reg := prometheus.WrapRegistererWith(prometheus.Labels{"app": "shop"}, prometheus.NewRegistry())
	first, second := New(reg), New(reg)
	if first.metrics != second.metrics {
		t.Error("the second New has series of its own")
	}
}

func TestDequeAgreesWithASlice(t *testing.T) {
	random := rand.New(rand.NewSource(1)) //nolint:gosec // the sequence must be repeatable
	var q deque[int]
	want := []int{}
	for step := 0; step < 20_000; step++ {
		i := random.Intn(len(want) + 1)
		if random.Intn(40) >= len(want) {
			q.insert(i, step)
			want = append(want[:i:i], append([]int{step}, want[i:]...)...)
		} else {
			i %= len(want)
			q.remove(i)
			want = append(want[:i], want[i+1:]...)
		}
		if got := q.items[q.head:]; !reflect.DeepEqual(got, want) {
			t.Fatalf("step %d: got %v, want %v", step, got, want)
		}
	}
	if cap(q.items) > 256 {
		t.Errorf("capacity grew to %d for 40 items", cap(q.items))
	}
}
