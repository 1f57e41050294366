package notify

import (
	"iter"
	"time"

	"github.com/thumper/thumper/alerts/tracker"

	"github.com/thumper/thumper/model"
)

// Update is all that one cluster's loop knows now. Nothing in it may change afterwards.
type Update struct {
	// Incidents, Audit and Tracker come from the tracker's methods.
	Incidents []model.Incident
	Audit     []*model.Finding
	Tracker   tracker.State
	// Progress is nil if it has not changed.
	Progress []model.Progress
	// Swept means that a sweep and the topology have been judged since the start.
	// Publish as soon as it is true: that update shows what was already wrong.
	Swept bool
}

// Memory is what a cluster's loop goes on from after a restart.
type Memory struct {
	Tracker  tracker.State
	Progress []model.Progress
}

// planner decides which posts are owed, and records those that were accepted.
// It does no I/O, reads no clock and starts no goroutine. Its cycle is take,
// reconcile, next, and record for each job that next returned.
type planner struct {
	routing  model.Routing
	routes   []*route
	routesOf map[string][]*route
	edits    lane

	clusters   map[string]*cluster
	deliveries map[model.Subject][]*delivery
	// messages are those that can be edited, as of the latest pass.
	messages []*message
	desk     desk

	role role
	// restored holds the tracker states that were last read from the ledger, until this replica takes over.
	restored map[string]tracker.State

	started, reviewed, deskPruned time.Time
	// pass counts reconciles, and lists the listings; added means that the latest listing lacks a delivery.
	pass, lists uint64
	added       bool
	// sequence tells apart messages of one instant.
	sequence int

	unsaved
}

// role is this replica's part in notifying.
type role uint8

const (
	leading role = iota
	following
	// alone is a replica that cannot reach the shared ledger, and notifies in case nobody else does.
	alone
)

// cluster is the latest that one loop has published, or until then what the ledger holds of it.
type cluster struct {
	name      string
	published bool
	// forgotten is set from its removal until its incidents have been closed.
	forgotten bool
	Update

	open map[model.Subject]*model.Incident
	// ended are closed incidents that no pass has seen yet; closed are all that the update lists.
	ended  []*model.Incident
	closed map[closing]bool
	logged map[model.Subject]logged

	start *firstStart
	// awaited is since when findings have waited for the first sweep to be judged in full.
	awaited time.Time
	audit   clusterAudit

	// stored is the tracker's state as the ledger has it.
	stored      []*tracker.SavedSubject
	newProgress bool
	progressAt  time.Time
}

type closing struct {
	subject model.Subject
	at      int64
}

func newPlanner(now time.Time) *planner {
	return &planner{
		clusters: map[string]*cluster{}, deliveries: map[model.Subject][]*delivery{}, desk: newDesk(), started: now,
		unsaved: unsaved{changed: changes{}, touched: map[*delivery]bool{}},
	}
}

func (p *planner) cluster(name string) *cluster {
	c := p.clusters[name]
	if c == nil {
		c = &cluster{name: name, logged: map[model.Subject]logged{}}
		p.clusters[name] = c
	}
	return c
}

// take accepts a cluster's update, and returns what the log should say of it.
func (p *planner) take(now time.Time, name string, u Update) []entry {
	c := p.cluster(name)
	if u.Progress == nil {
		u.Progress = c.Progress
	} else {
		c.newProgress = true
	}
	known := c.published && same(c.Incidents, u.Incidents)
	c.Update, c.published, c.forgotten = u, true, false
	p.noteStart(now, c)
	if known {
		return nil
	}
	var entries []entry
	closed := map[closing]bool{}
	c.open = make(map[model.Subject]*model.Incident, len(c.open))
	// The oldest closing comes last, and what is open first.
	for i := len(u.Incidents) - 1; i >= 0; i-- {
		incident := &u.Incidents[i]
		if incident.Open() {
			c.open[incident.Subject] = incident
			continue
		}
		id := closing{incident.Subject, incident.Closed.UnixNano()}
		closed[id] = true
		if !c.closed[id] {
			c.ended = append(c.ended, incident)
			entries = c.log(entries, incident)
		}
	}
	for i := range u.Incidents {
		if u.Incidents[i].Open() {
			entries = c.log(entries, &u.Incidents[i])
		}
	}
	c.closed = closed
	return entries
}

// forget closes a cluster's incidents as unwatched, and drops all that is known of it.
func (p *planner) forget(now time.Time, name string) []entry {
	c := p.cluster(name)
	u := Update{Progress: []model.Progress{}}
	for _, incident := range c.Incidents {
		if incident.Open() {
			incident = *closedAs(&incident, now, model.Unwatched)
		}
		u.Incidents = append(u.Incidents, incident)
	}
	entries := p.take(now, name, u)
	c.forgotten = true
	for _, r := range p.routes {
		p.forgetAudit(r, name)
	}
	return entries
}

// all yields every delivery, in no order.
func (p *planner) all() iter.Seq[*delivery] {
	return func(yield func(*delivery) bool) {
		for _, deliveries := range p.deliveries {
			for _, d := range deliveries {
				if !d.gone && !yield(d) {
					return
				}
			}
		}
	}
}

func (p *planner) find(s slot) *delivery {
	for _, d := range p.deliveries[s.Subject] {
		if !d.gone && d.For == s.For && d.Owner == s.Owner && d.Receiver == s.Receiver {
			return d
		}
	}
	return nil
}

func (p *planner) add(d *delivery) { p.deliveries[d.Subject] = append(p.deliveries[d.Subject], d) }

// remove only marks d, so it is safe while ranging; the end of the pass sweeps up.
func (p *planner) remove(d *delivery) {
	d.gone = true
	delete(p.touched, d)
	p.changed[d.key()] = nil
}

// same reports whether two immutable slices are one and the same.
func same[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
