package ui

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

const (
	maxTopIncidents = 5
	maxOwnerTiles   = 24
	maxRulesPerRow  = 4
)

type overview struct {
	Incidents  []*model.Incident
	All        stateCounts
	Owners     []*ownerTile
	MoreOwners int
	Rows       []tableRow
	Pager      pager
}

// Overview is the data of the first page.
func (p *page) Overview() overview {
	rows := p.Rows()
	selected := p.Filter.Select(rows)
	incidents := p.Incidents(&api.Filter{Owner: p.Filter.Owner, Cluster: p.Filter.Cluster})
	o := overview{Incidents: incidents[:min(len(incidents), maxTopIncidents)], Pager: p.Pager(len(selected))}
	for _, q := range selected[o.Pager.Start:o.Pager.End] {
		o.Rows = append(o.Rows, newTableRow(q))
	}

	owners := map[string]*ownerTile{}
	tile := func(owner string) *ownerTile {
		if owners[owner] == nil {
			owners[owner] = &ownerTile{Owner: owner}
		}
		return owners[owner]
	}
	for _, q := range rows {
		owner := q.Profile.Contract.Owner
		tile(owner).add(q.State)
		if p.Owner == "" || p.Owner == owner {
			o.All.add(q.State)
		}
	}
	for owner, state := range p.IncidentStates() {
		tile(owner).IncidentState = state
	}
	// The tiles are sorted by name, so that they keep their places. If not all fit, the worst are shown.
	byName := func(a, b *ownerTile) int { return strings.Compare(a.Owner, b.Owner) }
	worstFirst := func(a, b *ownerTile) int {
		return cmp.Or(cmp.Compare(max(b.worst, b.IncidentState), max(a.worst, a.IncidentState)), byName(a, b))
	}
	o.Owners = slices.SortedFunc(maps.Values(owners), worstFirst)[:min(len(owners), maxOwnerTiles)]
	slices.SortFunc(o.Owners, byName)
	o.MoreOwners = len(owners) - len(o.Owners)
	return o
}

type ownerTile struct {
	stateCounts
	Owner         string
	IncidentState wire.State
}

// WorseThanQueues reports an incident that no queue's state shows, such as that of a missing queue, an app or a node.
func (t *ownerTile) WorseThanQueues() bool { return t.IncidentState > t.worst }

// stateCounts counts queues by state.
type stateCounts struct {
	Total  int
	worst  wire.State
	counts [len(wire.StateNames)]int
}

func (c *stateCounts) add(s wire.State) {
	c.Total++
	c.counts[s]++
	c.worst = max(c.worst, s)
}

// segment is one state's part of a bar. X and Width are in percent.
type segment struct {
	State    wire.State
	Count    int
	X, Width float64
}

// Segments are worst first. Each has a minimum width, so that one bad queue among thousands is visible.
func (c stateCounts) Segments() (segments []segment) {
	const minWidth = 3
	for s, n := range slices.Backward(c.counts[:]) {
		if n > 0 {
			segments = append(segments, segment{State: wire.State(s), Count: n})
		}
	}
	x, rest := 0.0, float64(100-minWidth*len(segments))
	for i := range segments {
		segments[i].X, segments[i].Width = x, roundTenth(minWidth+rest*float64(segments[i].Count)/float64(c.Total))
		x = roundTenth(x + segments[i].Width)
	}
	return segments
}

// tableRow is a queue in the table.
type tableRow struct {
	wire.Queue
	// Rules are the rules that cause its state.
	Rules                                         []string
	ReadyMeter, UnackedMeter, WaitMeter, LagMeter *meter
	// Lost is the count in its account, and LosesMessages means that it is in breach of its max_lost.
	Lost          int64
	LosesMessages bool
}

func newTableRow(row *api.Row) tableRow {
	q, breaching := row.Queue(), row.Report.Breaching(row.Profile.ID)
	rules := cmp.Or(row.Breached, row.Unjudged(), row.Audit).Names()
	return tableRow{
		Queue: q, Rules: rules[:min(len(rules), maxRulesPerRow)],
		Lost: row.Account.Lost(), LosesMessages: breaching.Has(model.MessagesLost),
		ReadyMeter:   newMeter(q.Ready, q.Limits.Ready, breaching.Has(model.Backlog)),
		UnackedMeter: newMeter(q.Unacked, q.Limits.Unacked, breaching.Has(model.Unacked)),
		WaitMeter:    newMeter(q.Wait, q.Limits.Wait, breaching.Has(model.Wait)),
		LagMeter:     newMeter(q.Lag, q.Limits.Lag, breaching.Has(model.StreamLag)),
	}
}

// meter is a bar that shows a value as a share of its limit. Breached comes from a finding or an alarm.
type meter struct {
	Percent  float64
	Breached bool
}

func newMeter[T int64 | float64](value, limit model.Maybe[T], breached bool) *meter {
	if !value.Known || !limit.Known {
		return nil
	}
	return &meter{min(percent(float64(value.Value), float64(limit.Value)), 100), breached}
}
