package hooks

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const prefix = "thumper_client_"

var (
	confirmBuckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}
	handlerBuckets = []float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800}
	ageBuckets     = []float64{.1, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 21600, 86400}
)

// These change as time passes, so they are computed for each scrape.
var (
	outstandingDesc       = describe("confirms_outstanding", "Publishes waiting for a confirm.", "exchange")
	oldestUnconfirmedDesc = describe("oldest_unconfirmed_seconds", "Longest current wait for a confirm.", "exchange")
	blockedSecondsDesc    = describe("blocked_seconds_total", "Time with a connection blocked by a broker alarm.")
	blockedDesc           = describe("blocked_connections", "Connections blocked by a broker alarm.")
	inFlightDesc          = describe("in_flight", "Deliveries being handled or not yet settled.", "queue")
	oldestUnsettledDesc   = describe("oldest_unsettled_seconds", "Age of the oldest unsettled delivery.", "queue")

	computedDescs = []*prometheus.Desc{outstandingDesc, oldestUnconfirmedDesc, blockedSecondsDesc, blockedDesc,
		inFlightDesc, oldestUnsettledDesc}
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, append([]string{"vhost"}, labels...), nil)
}

// metrics is the one collector that the hooks put on a registry.
type metrics struct {
	limits      Limits
	epoch       time.Time
	lastPublish atomic.Int64 // a value of now()
	connections sync.Map     // the set of watched *amqp.Connection
	channels    sync.Map     // the set of open *Channel

	publishes, transient                              *prometheus.CounterVec
	consumed, errors, redelivered, retries, earlyAcks *prometheus.CounterVec
	confirmSeconds, handlerSeconds, ageSeconds        *prometheus.HistogramVec
	vectors                                           []prometheus.Collector

	mu        sync.Mutex // always locked last: never lock a channel while holding it
	vhosts    map[string]bool
	exchanges map[seriesID]*exchangeSeries
	routes    int
	queues    map[seriesID]*queueSeries
	blocked   map[string]blockedClock
}

func newMetrics(limits Limits) *metrics {
	m := &metrics{
		limits:    limits,
		epoch:     time.Now(),
		vhosts:    map[string]bool{},
		exchanges: map[seriesID]*exchangeSeries{},
		queues:    map[seriesID]*queueSeries{},
		blocked:   map[string]blockedClock{},
	}
	m.lastPublish.Store(-1)
	m.publishes = m.counter("publishes_total", "Publishes, by outcome.", "exchange", "routing_key", "outcome")
	m.transient = m.counter("transient_publishes_total", "Publishes not marked persistent.", "exchange")
	m.confirmSeconds = m.histogram("confirm_seconds", "Time from a publish to its confirm.", confirmBuckets, "exchange")
	m.consumed = m.counter("consumed_total", "Deliveries, by outcome.", "queue", "outcome")
	m.errors = m.counter("errors_total", "Handler errors and panics, by class.", "queue", "class")
	m.redelivered = m.counter("redelivered_total", "Deliveries that the broker marked as redelivered.", "queue")
	m.retries = m.counter("retries_total", "Deliveries that are a second or later attempt.", "queue", "attempt")
	m.earlyAcks = m.counter("early_acks_total", "Deliveries acked before the work finished or failed.", "queue")
	m.handlerSeconds = m.histogram("handler_seconds", "Time spent handling a delivery.", handlerBuckets, "queue")
	m.ageSeconds = m.histogram("message_age_seconds", "Age of a message when its handling starts.", ageBuckets, "queue")
	return m
}

func (m *metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	opts := prometheus.CounterOpts{Name: prefix + name, Help: help}
	vec := prometheus.NewCounterVec(opts, append([]string{"vhost"}, labels...))
	m.vectors = append(m.vectors, vec)
	return vec
}

func (m *metrics) histogram(name, help string, buckets []float64, label string) *prometheus.HistogramVec {
	opts := prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}
	vec := prometheus.NewHistogramVec(opts, []string{"vhost", label})
	m.vectors = append(m.vectors, vec)
	return vec
}

// now reads only the monotonic clock, which costs less than time.Now.
func (m *metrics) now() time.Duration { return time.Since(m.epoch) }

// waitStats is the number of waiting messages, and the longest wait.
type waitStats struct {
	count  int
	oldest time.Duration
}

func (s waitStats) with(wait time.Duration) waitStats {
	s.count++
	if wait > s.oldest {
		s.oldest = wait
	}
	return s
}

// Describe implements [prometheus.Collector].
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, vec := range m.vectors {
		vec.Describe(out)
	}
	for _, desc := range computedDescs {
		out <- desc
	}
}

// Collect implements [prometheus.Collector]. It sends with no lock held, so a slow scrape blocks nothing.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for _, vec := range m.vectors {
		vec.Collect(out)
	}
	for _, metric := range m.current() {
		out <- metric
	}
}

func (m *metrics) current() (all []prometheus.Metric) {
	waiting, held := map[*exchangeSeries]waitStats{}, map[*queueSeries]waitStats{}
	m.channels.Range(func(key, _ any) bool {
		c := key.(*Channel)
		c.confirms.addWaits(m.now(), waiting)
		c.deliveries.addWaits(m.now(), held)
		return true
	})
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		all = append(all, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	for _, ex := range m.exchanges {
		gauge(outstandingDesc, float64(waiting[ex].count), ex.vhost, ex.name)
		gauge(oldestUnconfirmedDesc, waiting[ex].oldest.Seconds(), ex.vhost, ex.name)
	}
	for _, q := range m.queues {
		gauge(inFlightDesc, float64(q.inFlight.Load()), q.vhost, q.name)
		gauge(oldestUnsettledDesc, held[q].oldest.Seconds(), q.vhost, q.name)
	}
	for vhost, clock := range m.blocked {
		gauge(blockedDesc, float64(clock.connections), vhost)
		seconds := clock.read(m.now()).Seconds()
		all = append(all, prometheus.MustNewConstMetric(blockedSecondsDesc, prometheus.CounterValue, seconds, vhost))
	}
	return all
}
