package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// Vhost is the state of one virtual host.
type Vhost struct {
	Validity
	Window            *Window
	Name              string
	Problem           *model.Problem
	Dropped, Returned Unroutable
	exchanges         unroutableExchanges
	remainder         unroutableRemainder
	// Strictest is the contract with the lowest max_unroutable among its queues and the defaults.
	Strictest *model.Contract
}

// Unroutable counts a vhost's dropped or returned publishes.
type Unroutable struct {
	counter
	Known  bool
	growth Series[int64]
	// lastGrowth is when the counter last rose. A first reading above 0 counts as a rise.
	lastGrowth time.Time
	// lastExplained is when an app was last seen to cause such publishes.
	lastExplained time.Time
}

func (u *Unroutable) observe(now time.Time, value model.Count, otherSource bool) {
	u.Known = value.Known
	if !u.Known {
		return
	}
	if otherSource {
		u.rebase(value.Value)
	}
	if !u.seen && value.Value > 0 {
		u.lastGrowth = now
	}
	if growth, _ := u.counter.observe(value.Value); growth > 0 {
		*u.growth.current(now, 0) += growth
		u.lastGrowth = now
	}
}

// Recent is the growth in the Recent period.
func (u *Unroutable) Recent(now time.Time) int64 { return sumRecent(u.growth, now) }

// Unexplained reports whether the counter rose within Retention, at a time when no app was seen to cause that.
func (u *Unroutable) Unexplained(now time.Time) bool {
	return now.Sub(u.lastGrowth) < Retention && u.lastGrowth.Sub(u.lastExplained) > BucketWidth
}

func (w *Window) observeVhosts() {
	old, unread := w.Vhosts, false
	w.Vhosts = make(map[string]*Vhost, len(old))
	for _, seen := range w.Snapshot.Vhosts {
		v := old[seen.Name]
		if v == nil {
			v = &Vhost{Window: w, Name: seen.Name, Validity: w.validityAtStart(model.VhostSubject, seen.Name)}
		}
		v.Problem, w.Vhosts[seen.Name] = seen.Problem, v
		v.Dropped.observe(w.Now, seen.Dropped, w.sourceIsNew())
		v.Returned.observe(w.Now, seen.Returned, w.sourceIsNew())
		if seen.UnroutableByExchange != nil {
			v.exchanges.observeCounts(w.Now, seen.UnroutableByExchange, w.sourceIsNew())
		} else if v.exchanges.exact && !w.Snapshot.Plugin.InUse {
			v.exchanges = unroutableExchanges{}
		}
		unread = unread || v.exchanges.readAt.IsZero()
	}
	if unread {
		w.estimateUnroutable()
	}
}

func (w *Window) findUnroutableLimits() {
	for _, v := range w.Vhosts {
		v.Strictest = w.Contracts.Defaults
	}
	for _, q := range w.Queues {
		if !q.Contract.MaxUnroutable.Known || q.Subject.Drill() { // a drill's limit is for its own queue, not for the vhost
			continue
		}
		if v := w.Vhosts[q.ID.Vhost]; v != nil && stricterOnUnroutable(q.Contract, v.Strictest) {
			v.Strictest = q.Contract
		}
	}
}

// stricterOnUnroutable prefers a limit that notifies, so that notify: false does not hide another contract's alert.
func stricterOnUnroutable(c, other *model.Contract) bool {
	if other.MaxUnroutable.Known && c.NotifyOff != other.NotifyOff {
		return other.NotifyOff
	}
	return !other.MaxUnroutable.Known || c.MaxUnroutable.Value < other.MaxUnroutable.Value
}

// Hidden reports whether the vhost's queues cannot be seen. The name "" stands for any vhost.
func (w *Window) Hidden(name string) bool {
	if name != "" {
		return w.Vhosts[name] != nil && w.Vhosts[name].Problem != nil
	}
	hidden := func(v model.Vhost) bool { return v.Problem != nil }
	return w.Snapshot != nil && slices.ContainsFunc(w.Snapshot.Vhosts, hidden)
}

// Finding starts a finding about the vhost, under that contract.
func (v *Vhost) Finding(c *model.Contract, rule model.Rule) model.Finding {
	f := c.Finding(rule, v.Window.Subject(model.VhostSubject, v.Name))
	f.Vhost = v.Name
	return f
}
