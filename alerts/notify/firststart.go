package notify

import (
	"maps"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/tracker"

	"github.com/thumper/thumper/model"
)

const (
	// awaitSweep is how long findings on uncontracted queues wait for the topology to be judged too.
	awaitSweep = 30 * time.Second
	// gatherOld is the longest that the first-start digest waits for pending findings to fire.
	gatherOld = 20 * time.Minute
)

// firstStart is what already breached on a cluster's uncontracted queues when
// Thumper first saw it. It is replaced, never changed.
type firstStart struct {
	Cluster string    `json:"cluster"`
	At      time.Time `json:"at"`
	// Old holds, by subject key, the rules that have breached ever since.
	Old map[string]ruleNames `json:"old,omitempty"`

	// pending means that some have yet to fire, as of the tracker's state in seen.
	pending bool
	seen    []*tracker.SavedSubject
}

// noteStart takes stock of a cluster that the ledger does not know, and strikes off what has ended since.
func (p *planner) noteStart(now time.Time, c *cluster) {
	before := c.start
	if !c.published || c.forgotten || before != nil && (len(before.Old) == 0 || before.seen != nil && same(before.seen, c.Tracker.Subjects)) {
		return
	}
	next := &firstStart{Cluster: c.name, At: now, Old: map[string]ruleNames{}, seen: c.Tracker.Subjects}
	for _, s := range c.Tracker.Subjects {
		next.note(s, before)
	}
	if before == nil && !c.Swept {
		if len(next.Old) == 0 || c.awaited.IsZero() {
			c.awaited = now
		}
		if !clock.Elapsed(now, c.awaited, awaitSweep) {
			return
		}
	}
	if before != nil {
		next.At = before.At
	}
	c.start = next
	if before == nil || !maps.Equal(before.Old, next.Old) {
		p.changed[clusterKey(startPrefix, c.name)] = next
	}
}

func (s *firstStart) note(subject *tracker.SavedSubject, before *firstStart) {
	key, allowed := subject.Subject.Key(), model.AllRules
	if before != nil {
		allowed = before.Old[key].RuleSet
	}
	for i := range subject.Timers {
		if t := &subject.Timers[i]; t.Uncovered && allowed.Has(t.Rule) {
			s.Old[key] = ruleNames{s.Old[key].RuleSet | model.Rules(t.Rule)}
			s.pending = s.pending || t.State == model.Pending
		}
	}
}

// opening returns how an incident is to be told, or "" while it is too early to say.
func (c *cluster) opening(incident *model.Incident) Kind {
	if !incident.Open() || anyUnresolved(incident, func(f *model.TrackedFinding) bool { return !f.Uncovered }) {
		return Opened
	}
	if c.start == nil {
		return ""
	}
	if len(c.start.Old) == 0 {
		return Opened
	}
	old := c.start.Old[incident.Subject.Key()].RuleSet
	if old == 0 || stageOf(incident).Rules.RuleSet&^(old|model.Rules(model.Wait)) != 0 {
		return Opened
	}
	return FirstStart
}

// gathered reports whether the first-start digest has all that it will get.
func (c *cluster) gathered(now time.Time) bool {
	return c.published && (c.start == nil || !c.start.pending || clock.Elapsed(now, c.start.At, gatherOld))
}

// promote makes an incident of an old problem that has got worse. It gets a message of its own.
func (p *planner) promote(now time.Time, d *delivery) {
	if d.busy {
		return
	}
	d.Opening, d.Message, d.Told, d.Shown = Opened, nil, stage{}, stage{}
	p.turn(now, d)
}
