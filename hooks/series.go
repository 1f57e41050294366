package hooks

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
)

// other is the label value for everything over a limit.
const other = "_other"

// Limits bounds the distinct label values, and with them the series. The first
// values seen keep their names; the rest are counted as "_other". Zero means the default.
type Limits struct {
	Vhosts       int // default 50
	Queues       int // default 100
	Exchanges    int // default 50
	RoutingKeys  int // default 250, of which one exchange may take a fifth
	ErrorClasses int // default 20 for each queue
}

var defaultLimits = Limits{Vhosts: 50, Queues: 100, Exchanges: 50, RoutingKeys: 250, ErrorClasses: 20}

// One exchange may use 1/routingKeyShare of Limits.RoutingKeys.
const routingKeyShare = 5

func (l Limits) withDefaults() Limits {
	or := func(n, fallback int) int {
		if n <= 0 {
			return fallback
		}
		return n
	}
	d := defaultLimits
	return Limits{
		or(l.Vhosts, d.Vhosts), or(l.Queues, d.Queues), or(l.Exchanges, d.Exchanges),
		or(l.RoutingKeys, d.RoutingKeys), or(l.ErrorClasses, d.ErrorClasses),
	}
}

type publishOutcome int

const (
	publishAcked publishOutcome = iota
	publishNacked
	publishReturned
	publishLost
	publishFailed
	publishUnconfirmed
)

var publishOutcomes = [...]string{"acked", "nacked", "returned", "lost", "failed", "unconfirmed"}

type consumeOutcome int

const (
	undecided consumeOutcome = iota
	consumeAck
	consumeRequeue
	consumeReject
	consumeError
	consumePanic
	consumeUnsettled
)

var consumeOutcomes = [...]string{"", "ack", "requeue", "reject", "error", "panic", "unsettled"}

// maxAttempt is the last attempt with a label of its own.
const maxAttempt = 10

// maxClassLength is in characters.
const maxClassLength = 64

// seriesID is the labels of an exchange or a queue.
type seriesID struct{ vhost, name string }

type exchangeSeries struct {
	seriesID
	confirmSeconds prometheus.Observer
	transient      prometheus.Counter
	routes         map[string]*routeSeries
}

type routeSeries struct {
	exchange *exchangeSeries
	outcomes [len(publishOutcomes)]prometheus.Counter
}

type queueSeries struct {
	seriesID
	metrics        *metrics
	outcomes       [len(consumeOutcomes)]prometheus.Counter
	handlerSeconds prometheus.Observer
	ageSeconds     prometheus.Observer
	redelivered    prometheus.Counter
	earlyAcks      prometheus.Counter
	inFlight       atomic.Int64
	shortInARow    atomic.Int64 // deliveries in a row with a short time of work after the ack

	mu      sync.Mutex
	errors  map[string]prometheus.Counter
	retries [maxAttempt + 2]prometheus.Counter
}

// label makes a name a valid label value. AMQP allows any bytes; Prometheus does not.
func label(s string) string {
	return strings.ToValidUTF8(s, "\uFFFD")
}

// queueLabel keeps the broker's generated names for reply queues from using up the limits.
func queueLabel(s string) string {
	if strings.HasPrefix(s, "amq.gen-") || strings.HasPrefix(s, "amq.rabbitmq.reply-to.") {
		return other
	}
	return label(s)
}

func (m *metrics) vhostLabel(vhost string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	vhost = label(vhost)
	if !m.vhosts[vhost] && len(m.vhosts) >= m.limits.Vhosts {
		return other
	}
	m.vhosts[vhost] = true
	return vhost
}

// route returns a publish's series. They all start at zero, so that the first failure shows as an increase.
func (m *metrics) route(vhost, exchange, key string) *routeSeries {
	m.mu.Lock()
	defer m.mu.Unlock()
	ex := m.exchange(seriesID{vhost, label(exchange)})
	key = queueLabel(key)
	if r := ex.routes[key]; r != nil {
		return r
	}
	if ex.name == other || m.routes >= m.limits.RoutingKeys || len(ex.routes)*routingKeyShare >= m.limits.RoutingKeys {
		key = other
		if r := ex.routes[key]; r != nil {
			return r
		}
	}
	key = strings.Clone(key) // it may be a slice of something large
	r := &routeSeries{exchange: ex}
	for i, outcome := range publishOutcomes {
		r.outcomes[i] = m.publishes.WithLabelValues(vhost, ex.name, key, outcome)
	}
	ex.routes[key] = r
	m.routes++
	return r
}

func (m *metrics) exchange(id seriesID) *exchangeSeries {
	ex, id := lookup(m.exchanges, id, m.limits.Exchanges)
	if ex == nil {
		ex = &exchangeSeries{
			seriesID:       id,
			confirmSeconds: m.confirmSeconds.WithLabelValues(id.vhost, id.name),
			transient:      m.transient.WithLabelValues(id.vhost, id.name),
			routes:         map[string]*routeSeries{},
		}
		m.exchanges[id] = ex
	}
	return ex
}

func (m *metrics) queue(vhost, queue string) *queueSeries {
	m.mu.Lock()
	defer m.mu.Unlock()
	q, id := lookup(m.queues, seriesID{vhost, queueLabel(queue)}, m.limits.Queues)
	if q != nil {
		return q
	}
	q = &queueSeries{
		seriesID:       id,
		metrics:        m,
		handlerSeconds: m.handlerSeconds.WithLabelValues(id.vhost, id.name),
		ageSeconds:     m.ageSeconds.WithLabelValues(id.vhost, id.name),
		redelivered:    m.redelivered.WithLabelValues(id.vhost, id.name),
		earlyAcks:      m.earlyAcks.WithLabelValues(id.vhost, id.name),
		errors:         map[string]prometheus.Counter{},
	}
	for outcome := consumeAck; outcome <= consumeUnsettled; outcome++ {
		q.outcomes[outcome] = m.consumed.WithLabelValues(id.vhost, id.name, consumeOutcomes[outcome])
	}
	m.queues[id] = q
	return q
}

// lookup returns the series for a name, or nil and the name to create them under.
func lookup[T any](known map[seriesID]*T, id seriesID, limit int) (*T, seriesID) {
	series := known[id]
	if series == nil && len(known) >= limit {
		id.name = other
		series = known[id]
	}
	return series, id
}

func (q *queueSeries) countError(class string) {
	if utf8.RuneCountInString(class) > maxClassLength {
		class = string([]rune(class)[:maxClassLength])
	}
	class = label(class)

	q.mu.Lock()
	defer q.mu.Unlock()
	if q.errors[class] == nil && len(q.errors) >= q.metrics.limits.ErrorClasses {
		class = other
	}
	if q.errors[class] == nil {
		q.errors[class] = q.metrics.errors.WithLabelValues(q.vhost, q.name, class)
	}
	q.errors[class].Inc()
}

func (q *queueSeries) countRetry(attempt int64) {
	if attempt > maxAttempt {
		attempt = maxAttempt + 1
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.retries[attempt] == nil {
		value := other
		if attempt <= maxAttempt {
			value = strconv.FormatInt(attempt, 10)
		}
		q.retries[attempt] = q.metrics.retries.WithLabelValues(q.vhost, q.name, value)
	}
	q.retries[attempt].Inc()
}
