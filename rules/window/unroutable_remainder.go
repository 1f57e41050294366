package window

import (
	"math"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/frameworks"
)

// unroutableRemainder counts the unroutable publishes of a vhost that a framework's broadcasts cannot explain. It is
// for the management API, whose numbers for an exchange miss many. Each broadcast is either routed or unroutable, so
// only other publishes raise the level
//
//	unroutable publishes + routed broadcasts − all broadcasts
//
// The counters differ in age, so its bounds combine different readings.
type unroutableRemainder struct {
	Unroutable
	// broadcasts are the exchanges of the latest reading, by name.
	broadcasts map[string]broadcastExchange
	// readings are the latest three, oldest first.
	readings []remainderReading
	readAt   time.Time
	// routed is a lower bound of the broadcasts that reached a queue.
	routed float64
	// baseline is the lowest upper bound of the level, plus what has been counted since.
	baseline float64
}

type remainderReading struct{ unroutableOrRouted, broadcasts float64 }

type broadcastExchange struct {
	in, out int64
	// queues is the most copies that a message can have. It is 0 if that is not known.
	queues int
}

// broadcastExchanges returns them by vhost and name.
func broadcastExchanges(t *model.Topology, wanted func(vhost string) bool) map[string]map[string]broadcastExchange {
	destinations, chained := map[model.ExchangeID][]string{}, map[model.ExchangeID]bool{}
	for i := range t.Bindings {
		if b := &t.Bindings[i]; wanted(b.Vhost) && frameworks.IsBroadcast(b.Source) {
			id := model.ExchangeID{Vhost: b.Vhost, Name: b.Source}
			destinations[id], chained[id] = append(destinations[id], b.Destination), chained[id] || b.ToExchange
		}
	}
	byVhost := map[string]map[string]broadcastExchange{}
	for i := range t.Exchanges {
		x := &t.Exchanges[i]
		if x.PublishedIn.Value == 0 || !wanted(x.ID.Vhost) || !frameworks.IsBroadcast(x.ID.Name) {
			continue
		}
		e := broadcastExchange{in: x.PublishedIn.Value, out: x.PublishedOut}
		if !chained[x.ID] {
			slices.Sort(destinations[x.ID])
			e.queues = len(slices.Compact(destinations[x.ID]))
		}
		if byVhost[x.ID.Vhost] == nil {
			byVhost[x.ID.Vhost] = map[string]broadcastExchange{}
		}
		byVhost[x.ID.Vhost][x.ID.Name] = e
	}
	return byVhost
}

// observeRemainder takes one reading of the vhost's broadcast exchanges.
func (v *Vhost) observeRemainder(broadcasts map[string]broadcastExchange) {
	r, w := &v.remainder, v.Window
	if w.Since(r.readAt) < w.Lag() {
		return
	}
	continues := len(broadcasts) > 0 && w.Sweep.Up && v.Dropped.Known && v.Returned.Known &&
		w.unstableAt.Before(r.readAt) && w.millis()-w.sourceChanged > w.Since(r.readAt).Milliseconds()
	for name, before := range r.broadcasts {
		now := broadcasts[name]
		continues = continues && now.in >= before.in && now.out >= before.out
		if now.queues > 0 && now.queues == before.queues {
			r.routed += float64(now.out-before.out) / float64(now.queues)
		}
	}
	r.broadcasts, r.readAt = broadcasts, w.Now
	if !continues {
		r.readings, r.baseline = nil, math.Inf(1)
		return
	}
	reading := remainderReading{unroutableOrRouted: float64(v.Dropped.total+v.Returned.total) + r.routed}
	for _, e := range broadcasts {
		reading.broadcasts += float64(e.in)
	}
	r.readings = append(r.readings[max(len(r.readings)-2, 0):], reading)
	if len(r.readings) < 3 {
		return
	}
	// A topology can repeat the counters of the one before, so the lower bound reaches two readings back.
	low := r.readings[0].unroutableOrRouted - reading.broadcasts
	r.baseline = min(r.baseline, reading.unroutableOrRouted-r.readings[1].broadcasts)
	proven := max(math.Floor(low-r.baseline), 0)
	r.baseline += proven
	r.observe(w.Now, model.Some(r.Raw()+int64(proven)), false)
}

// HasUnnamedUnroutable reports whether the vhost had more unroutable
// publishes within span than a framework's broadcasts explain.
func (v *Vhost) HasUnnamedUnroutable(span time.Duration) bool {
	return v.Window.Since(v.remainder.lastGrowth) < span
}
