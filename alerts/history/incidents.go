package history

import (
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/model"
)

const (
	// recheckPeriod is how often unchanged incidents are compared again, because a silence can start by itself.
	recheckPeriod = 5 * time.Second
	// The peaks and the chart of an open incident are saved every minSavePeriod,
	// or after its age divided by ageDivisor if that is longer.
	minSavePeriod = 15 * time.Second
	maxSavePeriod = time.Hour
	ageDivisor    = 20
)

var seed = maphash.MakeSeed()

// cluster is what the recorder last saw of one cluster.
type cluster struct {
	incidents []model.Incident
	silences  *silence.Snapshot
	checkedAt time.Time
	open      map[model.Subject]*openIncident
	// closed has the IDs of the closed incidents in the latest list.
	closed map[string]bool

	sweeps
}

// openIncident is an incident as it was last seen.
type openIncident struct {
	id       string
	incident *model.Incident
	// state is the hash of all that must be saved at once.
	state    uint64
	cause    *Cause
	savedAt  time.Time
	acks     map[string]time.Time
	silenced []Event
	// unsaved has the points and the counts since savedAt.
	unsaved Timeline
	// chartedAt is the time of the latest point.
	chartedAt time.Time
}

func (r *Recorder) cluster(name string) *cluster {
	if r.clusters[name] == nil {
		r.clusters[name] = &cluster{open: map[model.Subject]*openIncident{}}
	}
	return r.clusters[name]
}

// ObserveIncidents takes a cluster's open and recently closed incidents, as the tracker lists them.
func (r *Recorder) ObserveIncidents(now time.Time, name string, all []model.Incident, silences *silence.Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.cluster(name)

	if sameSlice(all, c.incidents) && silences == c.silences && !clock.Elapsed(now, c.checkedAt, recheckPeriod) {
		return
	}
	before := c.closed
	c.incidents, c.silences, c.checkedAt, c.closed = all, silences, now, map[string]bool{}
	// The oldest closed incident is last, and the open ones are first.
	for i := range slices.Backward(all) {
		incident := &all[i]
		if !incident.Open() {
			c.closed[incident.ID] = true
		}
		if r.role != Following && (incident.Open() || !before[incident.ID]) {
			r.observeIncident(now, c, incident)
		}
	}
	for _, o := range c.open {
		if cause := o.incident.FoldedInto; cause != nil && c.open[*cause] != nil {
			o.cause = &Cause{ID: c.open[*cause].id, Subject: *cause, Since: now}
		}
		if state := hashState(o); state != o.state {
			o.state = state
			r.save(now, o)
		}
	}
	r.wakeIfUrgent()
}

func (r *Recorder) observeIncident(now time.Time, c *cluster, incident *model.Incident) {
	id, o := r.recordedID(incident.ID), c.open[incident.Subject]
	if o == nil || o.id != id {
		breaching := func(f model.TrackedFinding) bool { return f.Ended.IsZero() && !f.Clearing }
		if former, listed := r.formerIDs[id]; listed && former == "" && !slices.ContainsFunc(incident.Findings, breaching) {
			return
		}
		o = &openIncident{id: id, incident: incident}
		c.start(o)
	}
	o.incident = incident
	r.observeActions(now, o, c.silences)
	if incident.Open() {
		c.open[incident.Subject] = o
		return
	}
	c.chart(o)
	c.assignUnconfirmed(o)
	r.save(now, o)
	if c.open[incident.Subject] == o {
		delete(c.open, incident.Subject)
	}
}

func hashState(o *openIncident) uint64 {
	type finding struct {
		before                   uint64
		rule                     model.Rule
		queue, node, part, owner string
		severity                 model.Severity
		ended                    int64
	}
	hash := uint64(1)
	if o.cause != nil {
		hash = maphash.String(seed, o.cause.ID)
	}
	for i := range o.incident.Findings {
		f := &o.incident.Findings[i]
		hash = maphash.Comparable(seed, finding{hash, f.Rule, f.Queue, f.Node, f.Part, f.Owner, f.Severity, f.Ended.Unix()})
	}
	return hash
}

// observeActions records the acknowledgements and silences that are new, and the silences that have ended early.
func (r *Recorder) observeActions(now time.Time, o *openIncident, silences *silence.Snapshot) {
	annotated := silences.Annotate(now, o.incident)
	for owner, ack := range annotated.Acknowledgements {
		if !o.acks[owner].Equal(ack.At) {
			if o.acks == nil {
				o.acks = map[string]time.Time{}
			}
			o.acks[owner] = ack.At
			r.pending.timeline(o.id).addEvent(Event{
				At: ack.At, Kind: Acknowledged, Owner: owner, By: ack.By, Reason: ack.Reason,
			})
		}
	}
	var current []Event
	add := func(s *model.Silence) {
		if s != nil && !slices.ContainsFunc(current, func(e Event) bool { return e.Silence == s.ID }) {
			current = append(current, Event{
				At: s.Starts, Kind: Silenced, Owner: strings.Join(s.Owners, ", "), By: s.By, Reason: s.Reason,
				Silence: s.ID, Until: s.Ends,
			})
		}
	}
	add(annotated.SilencedBy)
	for i := range o.incident.Findings {
		add(silences.MatchTracked(now, &o.incident.Findings[i]))
	}
	for _, e := range o.silenced {
		if s := silences.Find(e.Silence); s != nil && s.Ends.Before(e.Until) && s.Starts.Equal(e.At) {
			e.Until = s.Ends
			r.pending.timeline(o.id).addEvent(e)
		}
	}
	for _, e := range current {
		known := func(old Event) bool { return old.Silence == e.Silence && old.At.Equal(e.At) }
		if !slices.ContainsFunc(o.silenced, known) {
			r.pending.timeline(o.id).addEvent(e)
		}
	}
	o.silenced = current
}

// latest returns the part of the timeline that has not been saved.
func (o *openIncident) latest(now time.Time) *Timeline {
	t := newTimeline(now, o.id, o.incident, !o.savedAt.IsZero())
	t.CausedBy, t.Chart, t.DeadLettered, t.Lost = o.cause, o.unsaved.Chart, o.unsaved.DeadLettered, o.unsaved.Lost
	return t
}

func (r *Recorder) save(now time.Time, o *openIncident) {
	r.pending.timeline(o.id).merge(o.latest(now))
	o.savedAt, o.unsaved = now, Timeline{}
}

func (o *openIncident) saveDue(now time.Time) bool {
	period := min(max(now.Sub(o.incident.Opened)/ageDivisor, minSavePeriod), maxSavePeriod)
	return o.unsaved.DeadLettered+o.unsaved.Lost > 0 && clock.Elapsed(now, o.savedAt, minSavePeriod) ||
		clock.Elapsed(now, o.savedAt, period)
}

// flushOpen saves all open incidents, before this replica stops recording.
func (r *Recorder) flushOpen(now time.Time) {
	for _, c := range r.clusters {
		for _, o := range c.open {
			r.save(now, o)
		}
	}
}
