package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

// tap is what a DLQ's tap has counted. Its reading methods accept a nil tap.
type tap struct {
	placed  bool
	problem *model.Problem
	// totals run from our start, and deaths from when the DLQ was last quiet and empty.
	totals, deaths []model.Deaths
	recent         buckets
	last           time.Time
	// before is how many of the DLQ's messages came while the tap was not in place.
	before int64
	// measured means that the depth was known once the tap was in place, so before is right.
	measured bool
}

const (
	// mostTallies bounds the sources and reasons of one tap, since a source is text from a message's header.
	mostTallies    = 2000
	mostMessageIDs = 3
)

func (w *Window) observeTap(reading *model.TapReading, emit func(model.Judgement)) {
	q := w.queues[reading.Queue]
	if q == nil {
		return
	}
	if q.tap == nil {
		q.tap = &tap{}
		w.tapped = append(slices.DeleteFunc(w.tapped, func(other *queue) bool { return other == q }), q)
	}
	t, now := q.tap, w.clock.now
	if !t.placed && reading.Problem == nil {
		t.before, t.measured = max(q.stats.Depth().Value-total(t.deaths), 0), q.stats.Depth().Known
	}
	t.placed, t.problem = reading.Problem == nil, reading.Problem
	if len(reading.Deaths) == 0 {
		return
	}
	t.last = now
	if q.arrivals != nil {
		q.arrivals.arrivedLive(now, max(q.arrivals.liveDepth, q.stats.Depth().Value)+total(reading.Deaths))
	}
	touched := []*group{q.group}
	for _, d := range reading.Deaths {
		t.totals, t.deaths = addDeaths(t.totals, d), addDeaths(t.deaths, d)
		t.recent.current(now, 0).n += d.Count
		if source := q.claimant(d); source != nil && !slices.Contains(touched, source.group) {
			touched = append(touched, source.group)
		}
	}
	for _, g := range touched {
		w.judgeGroup(g, model.Rules(model.DeadLetters), emit)
	}
}

func addDeaths(tallies []model.Deaths, d model.Deaths) []model.Deaths {
	find := func() int {
		return slices.IndexFunc(tallies, func(t model.Deaths) bool { return t.Source == d.Source && t.Reason == d.Reason })
	}
	i := find()
	if i < 0 && len(tallies) >= mostTallies {
		d.Source = ""
		i = find()
	}
	if i < 0 {
		i, tallies = len(tallies), append(tallies, model.Deaths{Source: d.Source, Reason: d.Reason})
	}
	ids := slices.Concat(tallies[i].MessageIDs, d.MessageIDs)
	tallies[i].Count, tallies[i].MessageIDs = tallies[i].Count+d.Count, ids[max(len(ids)-mostMessageIDs, 0):]
	return tallies
}

// reconcile forgets the deaths once a sweep, late enough to have seen them, finds the DLQ empty and quiet.
func (t *tap) reconcile(now time.Time, depth int64, passing bool) {
	t.before = min(t.before, depth)
	if !t.placed || !t.measured {
		t.before, t.measured = max(depth-total(t.deaths), 0), true
	}
	if depth == 0 && !passing && now.Sub(t.last) > counterLag {
		t.deaths, t.recent = nil, nil
	}
}

func (t *tap) recentCount(now time.Time) int64 {
	if t == nil {
		return 0
	}
	return t.recent.sum(now, recently)
}

func (t *tap) since() []model.Deaths {
	if t == nil {
		return nil
	}
	return t.deaths
}

func (t *tap) from(source string) (deaths []model.Deaths) {
	for _, d := range t.deaths {
		if d.Source == source {
			deaths = append(deaths, d)
		}
	}
	return deaths
}

// claimant is the work queue whose own finding tells of these deaths in this DLQ, if any.
func (q *queue) claimant(d model.Deaths) *queue {
	source := q.w.queues[model.QueueID{Vhost: q.ID.Vhost, Name: d.Source}]
	if source == nil || source.group == q.group || !slices.Contains(source.DeadLetterQueues, q.ID) {
		return nil
	}
	return source
}

func (q *queue) unclaimedDeaths() []model.Deaths {
	return slices.DeleteFunc(slices.Clone(q.tap.deaths), func(d model.Deaths) bool { return q.claimant(d) != nil })
}

// tapProblem says why a tap that was asked for is not in place.
func (q *queue) tapProblem() *model.Problem {
	if q.NoTapReason != "" {
		return &model.Problem{Reason: q.NoTapReason}
	}
	if q.tap == nil {
		return nil
	}
	return q.tap.problem
}

func total(deaths []model.Deaths) (n int64) {
	for _, d := range deaths {
		n += d.Count
	}
	return n
}

var causeOfDeath = map[string]string{
	"rejected":       "A consumer rejected them.",
	"expired":        "They expired before a consumer took them.",
	"maxlen":         "The queue was full, and pushed them out.",
	"delivery_limit": "Consumers kept returning them until the delivery limit ran out.",
}

// explainDeaths adds "14 from orders, rejected; 2 expired" and a few message IDs.
func explainDeaths(f *model.Finding, deaths []model.Deaths) {
	if len(deaths) == 0 {
		return
	}
	deaths = slices.SortedStableFunc(slices.Values(deaths), func(a, b model.Deaths) int { return cmp.Compare(b.Count, a.Count) })
	var parts, ids []string
	for i, d := range deaths[:min(len(deaths), 5)] {
		reason := strings.NewReplacer("maxlen", "over the length limit", "delivery_limit", "over the delivery limit", "unknown", "for an unknown reason").Replace(d.Reason)
		if d.Source == "" || i > 0 && d.Source == deaths[i-1].Source {
			parts = append(parts, fmt.Sprintf("%s %s", number(d.Count), reason))
		} else {
			parts = append(parts, fmt.Sprintf("%s from %s, %s", number(d.Count), d.Source, reason))
		}
		ids = append(ids, d.MessageIDs...)
	}
	if rest := total(deaths[len(parts):]); rest > 0 {
		parts = append(parts, number(rest)+" more")
	}
	f.Summary += ": " + strings.Join(parts, "; ")
	f.Cause = cmp.Or(causeOfDeath[deaths[0].Reason], f.Cause)
	if len(ids) > 0 {
		f.Cause += " Message IDs: " + strings.Join(ids[:min(len(ids), mostMessageIDs)], ", ") + "."
	}
}
