package notify

import (
	"iter"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
)

// Update is all that one cluster's loop knows now. Nothing in it may change afterwards.
type Update struct {
	// Incidents, Audit and Tracker come from the tracker's methods.
	Incidents []model.Incident
	Audit     []*model.Finding
	Tracker   tracker.State
	// Progress is nil if it has not changed. ProgressAt is the time of the Report that it matches.
	Progress   []model.Progress
	ProgressAt time.Time
	// Swept means that a sweep and the topology have been judged since the start.
	// Publish as soon as it is true: that update shows what was already wrong.
	Swept bool
}

// Memory is the state from which a cluster's loop continues after a restart.
type Memory struct {
	Tracker  tracker.State
	Progress []model.Progress
}

// planner decides which posts are pending, and records those that were accepted. It does no I/O, reads no
// clock and starts no goroutine. Its cycle is update, reconcile, startJobs, and then record for each job.
type planner struct {
	routing   model.Routing
	newSender senderFactory
	// recipients has the retired ones last, and recipientsOf does not have them.
	recipients   []*recipient
	recipientsOf map[string][]*recipient
	// leftOpenTo gets the LeftOpen posts.
	leftOpenTo *recipient
	editLimit  rateLimit
	// renamed holds the current names of owners by their former ones.
	renamed      map[string]string
	configuredAt time.Time

	clusters   map[string]*cluster
	deliveries map[model.Subject][]*delivery
	silences   *silence.Store
	// waiting are the jobs, and logLines the lines, that wait for a write to the ledger.
	waiting  []*job
	logLines []logLine
	// messages are those of the index of that version.
	messages     []*message
	indexVersion uint64

	role role
	// restored holds the tracker states that were last read from the ledger, until this replica takes over.
	restored map[string]tracker.State
	// startedAt is when this replica started or took over.
	startedAt, auditReviewedAt time.Time
	// processStart is when this process started. restarting means that others started shortly before it.
	processStart time.Time
	restarting   bool
	// pass counts the calls of reconcile.
	pass uint64
	// messageCount makes the IDs of simultaneous messages differ.
	messageCount int

	unsaved
}

// role is this replica's part in notifying.
type role = history.Role

const (
	leading      = history.Leading
	following    = history.Following
	disconnected = history.Disconnected
)

// cluster is the latest update from one loop. Until the first one, it is what the ledger holds.
type cluster struct {
	name      string
	published bool
	// removed is set from its removal from the config until that is saved.
	removed bool
	Update

	open map[model.Subject]*model.Incident
	// closed are all closed incidents in the update, and newlyClosed those that no pass has seen yet.
	closed      map[subjectAt]bool
	newlyClosed []*model.Incident
	// logged holds the rules that were logged for each open incident, by owner.
	logged map[model.Subject]map[string]model.RuleSet

	// known means that the ledger knows of a first sweep.
	known bool
	// audit holds the audit findings by notified owner. It is nil after they or the owners have changed.
	audit map[string][]auditItem

	// stored is the tracker's state as the ledger has it.
	stored          []*tracker.SavedSubject
	progressChanged bool
	progressSavedAt time.Time
}

type subjectAt struct {
	subject  model.Subject
	unixNano int64
}

func newPlanner(now time.Time, newSender senderFactory) *planner {
	return &planner{
		clusters: map[string]*cluster{}, deliveries: map[model.Subject][]*delivery{}, silences: silence.NewStore(),
		startedAt: now, processStart: now, newSender: newSender,
		unsaved: unsaved{changed: store.Changes{}, changedDeliveries: map[*delivery]bool{}},
	}
}

func (p *planner) ensureCluster(name string) *cluster {
	if p.clusters[name] == nil {
		p.clusters[name] = &cluster{name: name, logged: map[model.Subject]map[string]model.RuleSet{}}
	}
	return p.clusters[name]
}

// update stores a cluster's latest state.
func (p *planner) update(now time.Time, name string, u Update) {
	c := p.ensureCluster(name)
	if u.Progress == nil {
		u.Progress, u.ProgressAt = c.Progress, c.ProgressAt
	} else {
		c.progressChanged = true
	}
	unchanged := c.published && sameSlice(c.Incidents, u.Incidents)
	if !sameSlice(c.Audit, u.Audit) {
		c.audit = nil
	}
	if u.Swept && !c.known {
		c.known, p.changed[clusterKey(startPrefix, name)] = true, firstSweep{name, now}
	}
	c.Update, c.published, c.removed = u, true, false
	if unchanged {
		return
	}
	closed := map[subjectAt]bool{}
	// The update lists the oldest closed incident last.
	for i := range slices.Backward(u.Incidents) {
		if incident := &u.Incidents[i]; !incident.Open() {
			id := subjectAt{incident.Subject, incident.Closed.UnixNano()}
			closed[id] = true
			if !c.closed[id] {
				c.newlyClosed = append(c.newlyClosed, incident)
				p.logIncident(now, c, incident)
			}
		}
	}
	c.closed, c.open = closed, make(map[model.Subject]*model.Incident, len(c.open))
	for i := range u.Incidents {
		if incident := &u.Incidents[i]; incident.Open() {
			c.open[incident.Subject] = incident
			p.logIncident(now, c, incident)
		}
	}
}

// removeCluster closes a cluster's incidents as unwatched, and drops all that is known about it.
func (p *planner) removeCluster(now time.Time, name string) {
	c := p.ensureCluster(name)
	u := Update{Progress: []model.Progress{}}
	for _, incident := range c.Incidents {
		if incident.Open() {
			incident = *closedAs(&incident, now, model.Unwatched)
		}
		u.Incidents = append(u.Incidents, incident)
	}
	p.update(now, name, u)
	c.removed = true
	for _, r := range p.recipients {
		p.removeAudit(r, name)
	}
}

// allDeliveries yields every delivery, in no order.
func (p *planner) allDeliveries() iter.Seq[*delivery] {
	return func(yield func(*delivery) bool) {
		for _, deliveries := range p.deliveries {
			for _, d := range deliveries {
				if !d.removed && !yield(d) {
					return
				}
			}
		}
	}
}

func (p *planner) find(t target) *delivery {
	for _, d := range p.deliveries[t.Subject] {
		if !d.removed && d.For == t.For && d.Leftover == t.Leftover && d.destination == t.destination {
			return d
		}
	}
	return nil
}

func (p *planner) add(d *delivery) { p.deliveries[d.Subject] = append(p.deliveries[d.Subject], d) }

// remove only marks d, so it is safe during an iteration. The next buildIndex deletes it.
func (p *planner) remove(d *delivery) {
	d.removed = true
	delete(p.changedDeliveries, d)
	p.changed[d.key()] = nil
}

// sameSlice reports whether two immutable slices are the same slice.
func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
