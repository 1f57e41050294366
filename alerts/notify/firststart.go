package notify

import (
	"maps"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
)

const (
	// sweepTimeout is how long findings on queues without a contract wait for the topology to be judged too.
	sweepTimeout = 30 * time.Second
	// maxFirstStartDelay is the longest that the first-start digest waits for pending findings to fire.
	maxFirstStartDelay = 20 * time.Minute
)

// firstStart is what already breached on a cluster's queues without a contract when
// Thumper first saw it. It is replaced, never changed.
type firstStart struct {
	Cluster string    `json:"cluster"`
	At      time.Time `json:"at"`
	// Old holds, by subject key, the rules that have breached ever since.
	Old map[string]ruleNames `json:"old,omitempty"`

	// pending means that some have not fired yet, as of the tracker's state in seen.
	pending bool
	seen    []*tracker.SavedSubject
}

// updateFirstStart lists the old problems of a cluster that is new to the ledger, and later removes those that end.
func (p *planner) updateFirstStart(now time.Time, c *cluster) {
	before := c.start
	upToDate := before != nil &&
		(len(before.Old) == 0 || before.seen != nil && sameSlice(before.seen, c.Tracker.Subjects))
	if !c.published || c.removed || upToDate {
		return
	}
	next := &firstStart{Cluster: c.name, At: now, Old: map[string]ruleNames{}, seen: c.Tracker.Subjects}
	for _, s := range c.Tracker.Subjects {
		next.add(s, before)
	}
	if before == nil && !c.Swept {
		if len(next.Old) == 0 || c.awaitingSweepSince.IsZero() {
			c.awaitingSweepSince = now
		}
		if !clock.Elapsed(now, c.awaitingSweepSince, sweepTimeout) {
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

func (s *firstStart) add(subject *tracker.SavedSubject, before *firstStart) {
	key, allowed := subject.Subject.Key(), model.AllRules
	if before != nil {
		allowed = before.Old[key].RuleSet
	}
	for i := range subject.Timers {
		// A loss is never old: only those that happen while Thumper watches are counted.
		if t := &subject.Timers[i]; t.Uncovered && allowed.Has(t.Rule) && t.Rule != model.MessagesLost {
			s.Old[key] = ruleNames{s.Old[key].RuleSet | model.Rules(t.Rule)}
			s.pending = s.pending || t.State == model.Pending
		}
	}
}

// openingKind returns the kind of an incident's first post, or "" while it is too early to decide.
func (c *cluster) openingKind(incident *model.Incident) Kind {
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
	if old == 0 || summarize(incident).Rules.RuleSet&^(old|model.Rules(model.Wait)) != 0 {
		return Opened
	}
	return FirstStart
}

// collectingFirstStart reports whether more may be added to the first-start digest. c is nil for a removed cluster.
func (c *cluster) collectingFirstStart(now time.Time) bool {
	if c == nil {
		return false
	}
	return !c.published || c.start != nil && c.start.pending && !clock.Elapsed(now, c.start.At, maxFirstStartDelay)
}

// promote gives an old problem that has become worse its own message.
func (p *planner) promote(now time.Time, d *delivery) {
	if d.sending {
		return
	}
	d.Opening, d.Message, d.Notified, d.Shown = Opened, nil, summary{}, summary{}
	p.markTransition(now, d)
}
