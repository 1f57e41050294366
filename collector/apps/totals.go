package apps

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	prommodel "github.com/prometheus/common/model"

	"github.com/thumper/thumper/model"
)

const (
	// Further error classes, and longer ones, count as other.
	maxClasses, maxClassBytes = 50, 200
	// Past maxKeys, an exchange's routing keys are unknown.
	maxKeys = 1000
)

// totals sums one round's readings by queue and by exchange.
type totals struct {
	vhost      string
	consuming  map[consumingID]*model.Consuming
	publishing map[exchangeID]*publishing
	overflowed bool
}

type consumingID struct {
	queue       model.QueueID
	destination bool
	// exporter is the replica for Celery's series, which must not be summed over replicas.
	exporter string
}

type exchangeID struct {
	vhost       string
	name        model.Maybe[string]
	destination string
}

func newTotals(vhost string) *totals {
	consuming, publishing := map[consumingID]*model.Consuming{}, map[exchangeID]*publishing{}
	return &totals{vhost: vhost, consuming: consuming, publishing: publishing}
}

// add counts one replica's samples.
func (t *totals) add(replica string, samples []sample) {
	// OpenTelemetry counts the same messages as a library that has its own metrics,
	// so its series come last, and are used only for work that no other library has counted.
	counted, publishes := map[string]bool{}, false
	isCounted := func(queue string) bool { return counted[queue] }
	for _, isOTel := range []bool{false, true} {
		for _, s := range samples {
			m := mappings[s.name]
			if !s.instrumented() || !isValid(s.value) || isOTel != (m.library == openTelemetry) {
				continue
			}
			if m.consume != nil {
				if queue := m.queue(s); queue != "" && (!isOTel || !slices.ContainsFunc(queueNames(s, queue), isCounted)) {
					counted[queue] = !isOTel
					m.consume(t.queue(replica, s, queue), s)
				}
			} else if m.publish != nil && (!isOTel || !publishes) {
				to := m.destination(s)
				publishes = !isOTel
				m.publish(t.exchange(s, to), s, to)
			}
		}
	}
	for _, s := range samples {
		if s.name == confirmBuckets && isValid(s.value) {
			t.exchange(s, hooksDestination(s)).closeBuckets()
		}
	}
}

// queueNames lists the queues that a series' name for a queue can mean.
func queueNames(s sample, name string) []string {
	if isDestination(s) {
		return model.DestinationQueues(name)
	}
	return []string{name}
}

func (t *totals) vhostOf(s sample) string {
	if vhost := s.label("vhost"); vhost != "" && vhost != other {
		return vhost
	}
	return t.vhost
}

// entryFor returns the entry of a queue or an exchange. If there is none, it adds empty, unless totals is full.
func entryFor[K comparable, V any](t *totals, entries map[K]*V, id K, empty V) *V {
	if entry := entries[id]; entry != nil {
		return entry
	}
	entry := new(empty)
	t.overflowed = t.overflowed || len(t.consuming)+len(t.publishing) >= maxSubjects
	if !t.overflowed {
		entries[id] = entry
	}
	return entry
}

func (t *totals) queue(replica string, s sample, name string) *model.Consuming {
	id := consumingID{queue: model.QueueID{Vhost: t.vhostOf(s), Name: name}, destination: isDestination(s)}
	if mappings[s.name].library == celery {
		id.exporter = replica
	}
	return entryFor(t, t.consuming, id, model.Consuming{Queue: id.queue, Destination: id.destination})
}

func (t *totals) exchange(s sample, to destination) *publishing {
	empty := model.Publishing{Vhost: t.vhostOf(s), Exchange: to.exchange, Destination: to.name}
	return entryFor(t, t.publishing, exchangeID{empty.Vhost, to.exchange, to.name}, publishing{Publishing: empty})
}

func (t *totals) activity() *model.Activity {
	activity := &model.Activity{}
	byQueue := func(a, b consumingID) int { return a.queue.Compare(b.queue) }
	for _, id := range slices.SortedFunc(maps.Keys(t.consuming), byQueue) {
		activity.Consuming = append(activity.Consuming, *t.consuming[id])
	}
	for _, p := range t.publishing {
		activity.Publishing = append(activity.Publishing, p.result())
	}
	slices.SortFunc(activity.Publishing, func(a, b model.Publishing) int {
		// The NUL puts an unknown exchange after the default one.
		return cmp.Or(strings.Compare(a.Vhost, b.Vhost), strings.Compare(a.Exchange.Or("\x00"), b.Exchange.Or("\x00")),
			strings.Compare(a.Destination, b.Destination))
	})
	return activity
}

func addClass(c *model.Consuming, class string, n float64) {
	if n == 0 {
		return
	}
	if c.Classes == nil {
		c.Classes = map[string]float64{}
	}
	if c.Classes[class] == 0 && len(c.Classes) >= maxClasses || len(class) > maxClassBytes {
		class = other
	}
	c.Classes[class] += n
}

// publishing is a model.Publishing being summed.
type publishing struct {
	model.Publishing
	used, nacked, returned keys
	// cumulative holds the rises of one replica's confirm buckets, by upper bound.
	cumulative map[float64]float64
	confirms   map[[2]float64]float64
}

func (p *publishing) addBucket(s sample, _ destination) {
	if bound, err := strconv.ParseFloat(string(s.labels[prommodel.BucketLabel]), 64); err == nil && bound >= 0 {
		if p.cumulative == nil {
			p.cumulative = map[float64]float64{}
		}
		p.cumulative[bound] += s.rise
	}
}

// closeBuckets ends a replica's histogram. Its bounds may differ from the next
// one's, so the cumulative counts are turned into counts per bucket before they are merged.
func (p *publishing) closeBuckets() {
	var from, below float64
	for _, bound := range slices.Sorted(maps.Keys(p.cumulative)) {
		if count := p.cumulative[bound] - below; count > 0 {
			if p.confirms == nil {
				p.confirms = map[[2]float64]float64{}
			}
			p.confirms[[2]float64{from, bound}] += count
			below += count
		}
		from = bound
	}
	p.cumulative = nil
}

func (p *publishing) result() model.Publishing {
	sum := p.Publishing
	sum.RoutingKeys, sum.NackedKeys, sum.ReturnedKeys = p.used.list(), p.nacked.list(), p.returned.list()
	for bounds, count := range p.confirms {
		sum.Confirms = append(sum.Confirms, model.Bucket{From: bounds[0], To: bounds[1], Count: count})
	}
	slices.SortFunc(sum.Confirms, func(a, b model.Bucket) int {
		return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(a.From, b.From))
	})
	return sum
}

// keys is a set of routing keys. One unknown key makes the whole set unknown.
type keys struct {
	names   map[string]bool
	unknown bool
}

func (k *keys) add(key model.Maybe[string], publishes float64) {
	switch {
	case publishes == 0:
	case !key.Known || len(k.names) >= maxKeys && !k.names[key.Value]:
		k.unknown = true
	case k.names == nil:
		k.names = map[string]bool{key.Value: true}
	default:
		k.names[key.Value] = true
	}
}

func (k *keys) list() []string {
	if k.unknown {
		return nil
	}
	return slices.Sorted(maps.Keys(k.names))
}
