package window

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/frameworks"
)

// unroutableExchanges splits a vhost's unroutable publishes by exchange. The Prometheus plugin counts them. The
// management API gives only a lower bound: the publishes to an exchange, less the copies that it routed to queues.
type unroutableExchanges struct {
	byName map[string]*unroutableExchange
	// exact means that the numbers are the plugin's. readAt is zero until there are any.
	exact  bool
	readAt time.Time
	// hasBroadcasts means that the vhost's counters may include publishes that a framework does not need delivered.
	hasBroadcasts bool
}

type unroutableExchange struct {
	Unroutable
	// publishedIn is the exchange's counter in the latest listing.
	publishedIn int64
}

// start begins a reading, and returns the exchanges of the one before.
func (u *unroutableExchanges) start(now time.Time, exact bool) (before map[string]*unroutableExchange, first bool) {
	before, first = u.byName, u.readAt.IsZero() || u.exact != exact
	if first {
		before = nil
	}
	*u = unroutableExchanges{exact: exact, readAt: now}
	return before, first
}

// add keeps an exchange for the next reading. If e is nil, it is new, and counts from 0 except in a first reading.
func (u *unroutableExchanges) add(name string, e *unroutableExchange, first bool) *unroutableExchange {
	if e == nil {
		e = new(unroutableExchange)
		e.seen = !first
	}
	if u.byName == nil {
		u.byName = map[string]*unroutableExchange{}
	}
	u.byName[name] = e
	return e
}

// observeCounts takes the plugin's counters.
func (u *unroutableExchanges) observeCounts(now time.Time, counts map[string]int64, restarted bool) {
	before, first := u.start(now, true)
	for name, count := range counts {
		if frameworks.IsBroadcast(name) {
			u.hasBroadcasts = true
		} else {
			u.add(name, before[name], first || restarted).observe(now, model.Some(count), restarted)
		}
	}
}

// estimateUnroutable reads the exchanges' counters in the topology, for the vhosts that the plugin has no counts for.
func (w *Window) estimateUnroutable() {
	if w.Topology == nil {
		return
	}
	type reading struct {
		before map[string]*unroutableExchange
		first  bool
	}
	due := map[string]reading{}
	for name, v := range w.Vhosts {
		// Between two listings, an update of the bindings repeats the counters.
		if !v.exchanges.exact && w.Since(v.exchanges.readAt) >= w.Cluster.TopologyInterval*3/4 {
			before, first := v.exchanges.start(w.Now, false)
			due[name] = reading{before, first}
		}
	}
	for i := range w.Topology.Exchanges {
		x := &w.Topology.Exchanges[i]
		if r, ok := due[x.ID.Vhost]; ok && x.PublishedIn.Value > 0 {
			w.Vhosts[x.ID.Vhost].exchanges.estimate(x, r.before[x.ID.Name], r.first)
		}
	}
	broadcasts := broadcastExchanges(w.Topology, func(vhost string) bool {
		_, isDue := due[vhost]
		return isDue && w.Vhosts[vhost].HasBroadcasts()
	})
	for name := range due {
		w.Vhosts[name].observeRemainder(broadcasts[name])
	}
}

func (u *unroutableExchanges) estimate(x *model.Exchange, e *unroutableExchange, first bool) {
	in, out := x.PublishedIn.Value, x.PublishedOut
	if frameworks.IsBroadcast(x.ID.Name) {
		u.hasBroadcasts = true
		return
	}
	if e != nil && in < e.publishedIn { // the counters were reset
		e = nil
	}
	if e == nil && in <= out {
		return
	}
	e = u.add(x.ID.Name, e, first)
	// The broker updates the two counters at different times. So only the publishes of the listing
	// before count. The first listing has none before it, and leaves out a tenth of its own.
	settled := e.publishedIn
	if first {
		settled = in - in/10
	}
	e.publishedIn = in
	e.observe(u.readAt, model.Some(max(settled-out, e.Raw())), false)
}

// UnroutableExchanges names the exchanges that had unroutable publishes within span, the one with the most first.
// It leaves out a framework's broadcasts.
func (v *Vhost) UnroutableExchanges(span time.Duration) []string {
	all := v.exchanges.byName
	names := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(name string) bool {
		return v.Window.Since(all[name].lastGrowth) >= span
	})
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(all[b].Raw(), all[a].Raw()), cmp.Compare(a, b))
	})
	return names
}

// HasBroadcasts reports whether Dropped and Returned may include publishes that a framework does not need delivered.
func (v *Vhost) HasBroadcasts() bool { return v.exchanges.hasBroadcasts }

// CountUnroutable counts the unroutable publishes in the Recent period and in all, without a framework's broadcasts.
func (v *Vhost) CountUnroutable() (recent, total int64) {
	now := v.Window.Now
	recent, total = v.Dropped.Recent(now)+v.Returned.Recent(now), v.Dropped.Raw()+v.Returned.Raw()
	if !v.HasBroadcasts() {
		return recent, total
	}
	var ownRecent, ownTotal int64
	for _, e := range v.exchanges.byName {
		ownRecent, ownTotal = ownRecent+e.Recent(now), ownTotal+e.Raw()
	}
	return min(recent, max(ownRecent, v.remainder.Recent(now))), min(total, max(ownTotal, v.remainder.Raw()))
}
