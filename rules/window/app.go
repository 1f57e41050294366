package window

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// MinTraffic is how many messages are needed to judge a ratio or a percentile.
const MinTraffic = 20

// App is the state of one application.
type App struct {
	model.App
	Validity
	Window *Window
	Source Source
	// baseline means that the latest scrape was the first after a failure or a gap.
	baseline bool
	// known means that two scrapes in a row have succeeded, so we know which queues it consumes.
	known  bool
	Latest *model.Activity

	Consuming  map[model.QueueID]*Consumption
	publishing map[publishID]*publication
}

// Consumption is an app's recent work on one queue.
type Consumption struct {
	series       Series[model.Consuming]
	EarlyAcks    float64
	LastEarlyAck time.Time
}

// Blind reports whether the app's activity is unknown. A first scrape only sets a baseline.
func (a *App) Blind() bool { return !a.Source.Up || a.baseline }

// Subject names the app.
func (a *App) Subject() model.Subject { return a.Window.Subject(model.AppSubject, a.Name) }

// Apps are those that consume the queue, as of the latest sweep.
func (q *Queue) Apps() []*App { return q.Window.consumedBy[q.ID] }

func (w *Window) app(name string) *App {
	if i := slices.IndexFunc(w.Apps, func(a *App) bool { return a.Name == name }); i >= 0 {
		return w.Apps[i]
	}
	return nil
}

func (w *Window) configureApps(configured []model.App) {
	var apps []*App
	for _, settings := range configured {
		a := w.app(settings.Name)
		if a == nil {
			a = &App{Window: w, Consuming: map[model.QueueID]*Consumption{}, publishing: map[publishID]*publication{}}
			w.start(&a.Source, model.AppSource)
		}
		a.App, a.Source.App, a.Source.Period = settings, settings.Name, settings.Interval
		apps = append(apps, a)
	}
	w.Apps = apps
}

func (w *Window) indexApps() {
	w.consumedBy, w.AnyAppUnknown = map[model.QueueID][]*App{}, false
	for _, a := range w.Apps {
		w.AnyAppUnknown = w.AnyAppUnknown || !a.known
		for id := range a.Consuming {
			w.consumedBy[id] = append(w.consumedBy[id], a)
		}
	}
}

func (w *Window) observeApp(o *model.Observation) (changed []*App) {
	a := w.app(o.App)
	if a == nil { // it was scraped just before a reload removed it
		return nil
	}
	last := a.Source.LastSuccess
	a.baseline = !w.record(&a.Source, o)
	a.known = a.known || !a.baseline
	if !last.IsZero() && w.Since(last) > a.Source.StaleAfter() {
		a.invalidate(w.Now)
	}
	if o.Activity != nil {
		a.Latest = o.Activity
		a.observeConsuming(o.Activity.Consuming)
		a.observePublishing(o.Activity.Publishing)
		a.explainUnroutable()
	}
	return []*App{a}
}

func (a *App) observeConsuming(all []model.Consuming) {
	now := a.Window.Now
	for _, seen := range all {
		q := a.findQueue(seen)
		if q == nil {
			continue
		}
		if a.Consuming[q.ID] == nil {
			a.Consuming[q.ID] = &Consumption{}
		}
		c := a.Consuming[q.ID]
		addConsuming(c.series.current(now, model.Consuming{}), seen)
		if seen.EarlyAcks.Value > 0 {
			c.EarlyAcks, c.LastEarlyAck = c.EarlyAcks+seen.EarlyAcks.Value, now
		}
	}
	maps.DeleteFunc(a.Consuming, func(_ model.QueueID, c *Consumption) bool {
		c.series = c.series.recent(now)
		return len(c.series) == 0 && now.Sub(c.LastEarlyAck) > Retention
	})
}

// findQueue returns the watched queue that an app's metric names, or nil unless there is exactly one.
func (a *App) findQueue(seen model.Consuming) *Queue {
	find := a.Window.queuesIn
	if seen.Destination {
		find = a.Window.queuesOfDestination
	}
	if found := find(cmp.Or(seen.Queue.Vhost, a.Vhost), seen.Queue.Name); len(found) == 1 {
		return found[0]
	}
	return nil
}

// queuesIn finds the watched queues with that name in one vhost, or in all if vhost is "".
func (w *Window) queuesIn(vhost, name string) []*Queue {
	if vhost == "" {
		return w.queuesNamed(name)
	}
	if q := w.byID[model.QueueID{Vhost: vhost, Name: name}]; q != nil {
		return []*Queue{q}
	}
	return nil
}

// Sum adds up the last minute, or more of the Recent period if that is needed to reach MinTraffic.
func (c *Consumption) Sum(now time.Time) (sum model.Consuming, span time.Duration) {
	return sumEnough(c.series, now, addConsuming, func(c model.Consuming) bool { return c.Handled >= MinTraffic })
}

func addConsuming(sum *model.Consuming, c model.Consuming) {
	sum.Handled += c.Handled
	sum.Failed += c.Failed
	sum.Retried.Value += c.Retried.Value
	for class, n := range c.Classes {
		if sum.Classes == nil {
			sum.Classes = map[string]float64{}
		}
		sum.Classes[class] += n
	}
}
