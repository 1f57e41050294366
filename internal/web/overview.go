package web

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

const (
	overviewIncidents = 5
	overviewOwners    = 24
)

type overview struct {
	Incidents  []card
	All        tally
	Owners     []*tally
	MoreOwners int
	Queues     listing[line]
}

// tally counts some queues by state.
type tally struct {
	Owner  string
	Total  int
	states [len(stateNames)]int
}

// share is one state's part of a bar, in percent.
type share struct {
	State       State
	Count       int
	From, Width float64
}

func (t *tally) add(s State) { t.Total, t.states[s] = t.Total+1, t.states[s]+1 }

// Shares are worst first. Each has a least width, so that one bad queue among thousands shows.
func (t tally) Shares() (shares []share) {
	const least = 3
	for s, n := range slices.Backward(t.states[:]) {
		if n > 0 {
			shares = append(shares, share{State: State(s), Count: n})
		}
	}
	from, rest := 0.0, float64(100-least*len(shares))
	for i := range shares {
		shares[i].From, shares[i].Width = from, tenths(least+rest*float64(shares[i].Count)/float64(t.Total))
		from = tenths(from + shares[i].Width)
	}
	return shares
}

// Worst is the share of the worst state.
func (t tally) Worst() share { return t.Shares()[0] }

// line is a queue in the table.
type line struct {
	Queue
	// Heading is set on the first queue of each owner.
	Heading bool
	// Why are the rules behind its state.
	Why                           []string
	ReadyBar, UnackedBar, WaitBar *meter
}

// meter is a value's share of its limit.
type meter struct {
	Percent float64
	Over    bool
}

func meterOf[T int64 | float64](value, limit model.Maybe[T]) *meter {
	if !value.Known || !limit.Known {
		return nil
	}
	if value.Value > limit.Value {
		return &meter{Percent: 100, Over: true}
	}
	return &meter{Percent: tenths(100 * float64(value.Value) / max(float64(limit.Value), 1e-9))}
}

func lineOf(q *row) line {
	l := line{Queue: q.summary(), Why: first(cmp.Or(q.breached, q.Unknown&^model.AuditRules, q.audit).Names(), 4)}
	l.ReadyBar, l.UnackedBar, l.WaitBar = meterOf(l.Ready, l.Limits.Ready), meterOf(l.Unacked, l.Limits.Unacked), meterOf(l.Wait, l.Limits.Wait)
	return l
}

// Tone is the colour of the headline: green only when all is known to be well.
func (s Status) Tone() State {
	switch {
	case s.Critical > 0:
		return Critical
	case s.Open > 0:
		return Warning
	case !s.OK:
		return Unknown
	}
	return OK
}

func (v *view) overview() (any, error) {
	rows, f := v.rows(), v.Filter
	incidents := v.openIncidents(&filter{Owner: f.Owner, Cluster: f.Cluster})
	o := overview{Incidents: convert(first(incidents, overviewIncidents), v.card)}

	owners := map[string]*tally{}
	for i := range rows {
		owner := rows[i].Profile.Contract.Owner
		if owners[owner] == nil {
			owners[owner] = &tally{Owner: owner}
		}
		owners[owner].add(rows[i].state)
		o.All.add(rows[i].state)
	}
	// By name, so that tiles keep their places; but where not all fit, those in trouble are the ones shown.
	byName := func(a, b *tally) int { return strings.Compare(a.Owner, b.Owner) }
	o.Owners = first(slices.SortedFunc(maps.Values(owners), func(a, b *tally) int {
		return cmp.Or(cmp.Compare(b.Worst().State, a.Worst().State), byName(a, b))
	}), overviewOwners)
	slices.SortFunc(o.Owners, byName)
	o.MoreOwners = len(owners) - len(o.Owners)

	o.Queues = paginate(v, f.pick(rows), lineOf)
	for i, items := 0, o.Queues.Items; i < len(items) && fits(f.Sort, "owner"); i++ {
		items[i].Heading = i == 0 || items[i].Owner != items[i-1].Owner
	}
	return o, nil
}
