package rules

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// app is what the window holds of one application.
type app struct {
	model.App
	w *Window
	// watched is how long it has been scraped without a gap.
	watched time.Duration
	// heard means that two scrapes in a row have succeeded, so we know what it consumes.
	heard  bool
	latest *model.Activity

	consuming  map[model.QueueID]*consumption
	publishing map[publishID]*publication
}

type publishID struct {
	vhost    string
	exchange model.Maybe[string]
}

// recent holds an app's activity on one queue or exchange, summed by half minute.
type recent[T any] struct {
	began []time.Time
	sums  []T
}

func (r *recent[T]) current(now time.Time) *T {
	if len(r.began) == 0 || now.Sub(r.began[len(r.began)-1]) >= bucketSpan {
		var zero T
		r.began, r.sums = append(r.began, now), append(r.sums, zero)
	}
	return &r.sums[len(r.sums)-1]
}

// expire drops what is no longer recent, and reports whether nothing is left.
func (r *recent[T]) expire(now time.Time) bool {
	for len(r.began) > 0 && now.Sub(r.began[0]) > recently {
		r.began, r.sums = r.began[1:], r.sums[1:]
	}
	return len(r.began) == 0
}

// sum adds up the last minute if that is enough traffic to judge, and else all that is recent.
func (r *recent[T]) sum(now time.Time, add func(*T, T), enough func(T) bool) (total T, span time.Duration) {
	for i := len(r.sums) - 1; i >= 0; i-- {
		if now.Sub(r.began[i]) > time.Minute && enough(total) {
			break
		}
		add(&total, r.sums[i])
		span = now.Sub(r.began[i])
	}
	return total, max(span, time.Second)
}

// enoughTraffic and enoughFailures keep one error in two messages from being an incident.
const (
	enoughTraffic  = 20
	enoughFailures = 5
)

type consumption struct {
	recent[model.Consuming]
	earlyAcks    float64
	lastEarlyAck time.Time
}

type publication struct {
	recent[model.Publishing]
	oldestUnconfirmed float64
}

func (a *app) id() sourceID           { return sourceID{model.AppSource, a.Name} }
func (a *app) subject() model.Subject { return a.w.subject(model.AppSubject, a.Name) }

// blind reports whether we cannot tell what the app is doing: a first scrape only sets a baseline.
func (a *app) blind() bool { return !a.w.up(a.id()) || a.watched == 0 }

func (w *Window) app(name string) *app {
	if i := slices.IndexFunc(w.apps, func(a *app) bool { return a.Name == name }); i >= 0 {
		return w.apps[i]
	}
	return nil
}

func (w *Window) configureApps(configured []model.App) {
	var apps []*app
	for _, each := range configured {
		a := w.app(each.Name)
		if a == nil {
			a = &app{w: w, consuming: map[model.QueueID]*consumption{}, publishing: map[publishID]*publication{}}
		}
		a.App = each
		apps = append(apps, a)
		w.source(a.id()).Period = each.Interval
	}
	w.apps = apps
	maps.DeleteFunc(w.sources, func(id sourceID, _ *source) bool { return id.lane == model.AppSource && w.app(id.app) == nil })
}

func (w *Window) observeApp(o model.Observation, watched time.Duration, emit func(model.Judgement)) {
	a := w.app(o.App)
	if a == nil { // it was scraped just before a reload removed it
		delete(w.sources, sourceID{o.Source, o.App})
		return
	}
	a.watched += watched
	if watched == 0 {
		a.watched = 0
	}
	a.heard = a.heard || watched > 0
	if o.Activity != nil {
		a.latest = o.Activity
		a.observeConsuming(o.Activity.Consuming)
		a.observePublishing(o.Activity.Publishing)
	}
	w.judgeApp(a, emit)
}

func (a *app) observeConsuming(all []model.Consuming) {
	now := a.w.clock.now
	for _, each := range all {
		id, found := a.locate(each.Queue)
		if !found {
			continue
		}
		c := a.consuming[id]
		if c == nil {
			c = &consumption{}
			a.consuming[id] = c
		}
		addConsuming(c.current(now), each)
		if each.EarlyAcks.Value > 0 {
			c.earlyAcks, c.lastEarlyAck = c.earlyAcks+each.EarlyAcks.Value, now
		}
	}
	maps.DeleteFunc(a.consuming, func(_ model.QueueID, c *consumption) bool {
		return c.expire(now) && now.Sub(c.lastEarlyAck) > remembered
	})
}

// locate finds the one watched queue that a series names.
func (a *app) locate(id model.QueueID) (found model.QueueID, exactlyOne bool) {
	id.Vhost = cmp.Or(id.Vhost, a.Vhost)
	if id.Vhost != "" {
		return id, a.w.queues[id] != nil
	}
	matches := 0
	for vhost := range a.w.vhosts {
		if candidate := (model.QueueID{Vhost: vhost, Name: id.Name}); a.w.queues[candidate] != nil {
			found, matches = candidate, matches+1
		}
	}
	return found, matches == 1
}

func (a *app) observePublishing(all []model.Publishing) {
	now := a.w.clock.now
	for _, p := range a.publishing {
		p.oldestUnconfirmed = 0
	}
	for _, each := range all {
		each.Vhost = cmp.Or(each.Vhost, a.Vhost)
		id := publishID{each.Vhost, each.Exchange}
		p := a.publishing[id]
		if p == nil {
			p = &publication{}
			a.publishing[id] = p
		}
		addPublishing(p.current(now), each)
		p.oldestUnconfirmed = max(p.oldestUnconfirmed, each.OldestUnconfirmed)
	}
	maps.DeleteFunc(a.publishing, func(_ publishID, p *publication) bool { return p.expire(now) })
}

func addConsuming(sum *model.Consuming, c model.Consuming) {
	sum.Handled += c.Handled
	sum.Failed += c.Failed
	sum.Retried = model.Maybe[float64]{Value: sum.Retried.Value + c.Retried.Value, Known: sum.Retried.Known || c.Retried.Known}
	for class, n := range c.Classes {
		if sum.Classes == nil {
			sum.Classes = map[string]float64{}
		}
		sum.Classes[class] += n
	}
}

func addPublishing(sum *model.Publishing, p model.Publishing) {
	union := func(a, b []string) []string {
		return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
	}
	sum.Vhost, sum.Exchange = p.Vhost, p.Exchange
	sum.Published += p.Published
	sum.Nacked += p.Nacked
	sum.Returned += p.Returned
	sum.Lost += p.Lost
	sum.Failed += p.Failed
	sum.Unconfirmed += p.Unconfirmed
	sum.Transient += p.Transient
	sum.RoutingKeys = union(sum.RoutingKeys, p.RoutingKeys)
	sum.NackedKeys, sum.ReturnedKeys = union(sum.NackedKeys, p.NackedKeys), union(sum.ReturnedKeys, p.ReturnedKeys)
	sum.Confirms = sum.Confirms.Merge(p.Confirms)
}
