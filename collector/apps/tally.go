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

// Past these, classes count as other and the keys are unknown.
const (
	maxClasses = 50
	maxKeys    = 1000
)

// tally sums one round's readings by queue and by exchange.
type tally struct {
	vhost      string
	consuming  map[model.QueueID]*model.Consuming
	publishing map[exchangeID]*publishing
	overflowed bool
}

type exchangeID struct {
	vhost string
	name  model.Maybe[string]
}

func newTally(vhost string) *tally {
	return &tally{vhost: vhost, consuming: map[model.QueueID]*model.Consuming{}, publishing: map[exchangeID]*publishing{}}
}

// add counts one replica's samples.
func (t *tally) add(samples []sample) {
	// OpenTelemetry sees the same messages again as a library that is instrumented itself.
	counted, publishes := map[string]bool{}, false
	for _, second := range []bool{false, true} {
		for _, s := range samples {
			m := mappings[s.name]
			if !s.instrumented() || !sound(s.value) || second != (m.library == openTelemetry) {
				continue
			}
			if m.consume != nil {
				if queue := m.queue(s); queue != "" && (!second || !counted[queue]) {
					counted[queue] = !second
					m.consume(t.queue(s, queue), s)
				}
			} else if m.publish != nil && (!second || !publishes) {
				to := m.destination(s)
				publishes = !second
				m.publish(t.exchange(s, to.exchange), s, to)
			}
		}
	}
	for _, s := range samples {
		if s.name == confirmBuckets && sound(s.value) {
			t.exchange(s, hooksDestination(s).exchange).closeBuckets()
		}
	}
}

func (t *tally) vhostOf(s sample) string {
	if vhost := s.label("vhost"); vhost != "" && vhost != other {
		return vhost
	}
	return t.vhost
}

// room reports whether another queue or exchange fits.
func (t *tally) room() bool {
	t.overflowed = t.overflowed || len(t.consuming)+len(t.publishing) >= maxSubjects
	return !t.overflowed
}

func (t *tally) queue(s sample, name string) *model.Consuming {
	id := model.QueueID{Vhost: t.vhostOf(s), Name: name}
	c := t.consuming[id]
	if c == nil {
		c = (&model.Consuming{Queue: id})
		if t.room() {
			t.consuming[id] = c
		}
	}
	return c
}

func (t *tally) exchange(s sample, name model.Maybe[string]) *publishing {
	id := exchangeID{t.vhostOf(s), name}
	p := t.publishing[id]
	if p == nil {
		p = (&publishing{Publishing: model.Publishing{Vhost: id.vhost, Exchange: name}})
		if t.room() {
			t.publishing[id] = p
		}
	}
	return p
}

func (t *tally) activity() *model.Activity {
	activity := &model.Activity{}
	for _, id := range slices.SortedFunc(maps.Keys(t.consuming), model.QueueID.Compare) {
		activity.Consuming = append(activity.Consuming, *t.consuming[id])
	}
	for _, p := range t.publishing {
		activity.Publishing = append(activity.Publishing, p.result())
	}
	slices.SortFunc(activity.Publishing, func(a, b model.Publishing) int {
		// The NUL puts an unknown exchange after the default one.
		return cmp.Or(strings.Compare(a.Vhost, b.Vhost), strings.Compare(a.Exchange.Or("\x00"), b.Exchange.Or("\x00")))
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
	if _, known := c.Classes[class]; !known && len(c.Classes) >= maxClasses || len(class) > 200 {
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
// one's, so counts are taken apart before they are merged.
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
	p.RoutingKeys, p.NackedKeys, p.ReturnedKeys = p.used.list(), p.nacked.list(), p.returned.list()
	for bounds, count := range p.confirms {
		p.Confirms = append(p.Confirms, model.Bucket{From: bounds[0], To: bounds[1], Count: count})
	}
	slices.SortFunc(p.Confirms, func(a, b model.Bucket) int { return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(a.From, b.From)) })
	return p.Publishing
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
