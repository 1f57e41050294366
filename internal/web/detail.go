package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// mostRelated bounds each list about one queue.
const mostRelated = 20

// QueueDetail is all that is known about one queue.
type QueueDetail struct {
	Queue
	// SeenAt is the time of the sweep that its numbers come from.
	SeenAt   time.Time        `json:"seen_at"`
	Runbook  string           `json:"runbook,omitempty"`
	Stats    model.QueueStats `json:"stats"`
	Settings *model.Settings  `json:"settings"`
	// Incident is the open one of its work queue, and Findings are that queue's and its own, audit findings last.
	Incident  *Incident              `json:"incident"`
	Findings  []model.TrackedFinding `json:"findings"`
	Questions []Answer               `json:"questions"`
	// Path is where failures go, and PathLeft counts the hops that did not fit.
	Path        *Step            `json:"path"`
	PathLeft    int              `json:"path_left,omitempty"`
	Feeders     []model.QueueID  `json:"feeders"`
	FeederCount int              `json:"feeder_count"`
	Tap         *model.TapReport `json:"tap,omitempty"`
	History     []Sample         `json:"history"`
	Rates       []Rates          `json:"rates"`

	row *row
}

func (m *moment) detail(f *filter) (*QueueDetail, error) {
	q, err := m.queue(f)
	if err != nil {
		return nil, err
	}
	p, history := q.Profile, q.history()
	d := &QueueDetail{
		Queue: q.summary(), SeenAt: sweepOf(q.report).LastSuccess, Runbook: p.Contract.Runbook, Stats: q.Stats, Settings: p.Effective,
		Findings: []model.TrackedFinding{}, Feeders: convert(first(p.SourceQueues, mostRelated), same), FeederCount: len(p.SourceQueues),
		Tap: tapOf(q), History: convert(history, sampleOf), Rates: ratesOf(history), row: q,
	}
	d.Path, d.PathLeft = pathOf(q)
	if open := having(m.incidents, func(i *model.Incident) bool { return i.Subject == p.Subject }); len(open) > 0 {
		d.Incident = new(incidentOf(open[0]))
	}
	// What befalls a shared dead-letter queue befalls each queue that feeds it.
	related := func(f *model.Finding) bool {
		return f.Subject == p.Subject || queueOf(f) == p.ID || f.Audit && slices.Contains(p.DeadLetterQueues, queueOf(f))
	}
	var all []*model.Finding
	for _, t := range having(q.report.Findings, func(t *model.TrackedFinding) bool { return related(&t.Finding) }) {
		all, d.Findings = append(all, &t.Finding), append(d.Findings, *t)
	}
	for _, f := range q.report.Audit {
		if related(f) {
			all, d.Findings = append(all, f), append(d.Findings, model.TrackedFinding{Finding: *f})
		}
	}
	d.Findings, d.Questions = first(d.Findings, mostRelated), m.answers(q, all)
	return d, nil
}

// tapOf leaves out the message IDs, which are part of users' messages.
func tapOf(q *row) *model.TapReport {
	for _, tap := range q.report.Taps {
		if tap.Queue == q.Profile.ID {
			tap.Totals = convert(tap.Totals, func(d model.Deaths) model.Deaths { d.MessageIDs = nil; return d })
			slices.SortStableFunc(tap.Totals, func(a, b model.Deaths) int { return cmp.Compare(b.Count, a.Count) })
			tap.Totals = first(tap.Totals, mostRelated)
			return &tap
		}
	}
	return nil
}

type queuePage struct {
	*QueueDetail
	Card *card
	// Others are the findings that its incident does not show.
	Others                []entry
	Unjudged              []string
	Charts                []chart
	Facts                 []fact
	Dashboard, Management string
}

func (v *view) queuePage() (any, error) {
	d, err := v.detail(v.Filter)
	if err != nil {
		return nil, err
	}
	v.Title = d.Name
	place := d.row.Profile.Finding(model.Backlog)
	page := queuePage{
		QueueDetail: d, Unjudged: (d.row.Unknown &^ model.AuditRules).Names(), Charts: v.charts(d.row, d), Facts: facts(d.row),
		Dashboard: display.DashboardURL(v.Links(), &place), Management: display.ManagementURL(v.Links(), &place),
	}
	if d.Incident != nil {
		page.Card = new(v.cardOf(*d.Incident, mostRelated/2))
		for i := range first(page.Card.Entries, 1) {
			page.Card.Entries[i].Open = true
		}
	}
	for _, t := range d.Findings {
		if t.State != model.Firing || d.Incident == nil || t.Subject != d.Incident.Subject {
			page.Others = append(page.Others, v.entry(t, d.Name))
		}
	}
	page.Others = first(page.Others, mostRelated/2)
	return page, nil
}

type fact struct{ Name, Value string }

// facts are the settings that a queue has. Other arguments are left out: they can hold anything.
func facts(q *row) (all []fact) {
	add := func(name string, set bool, value string) {
		if set {
			all = append(all, fact{name, value})
		}
	}
	p, s, stats := q.Profile, q.Profile.Effective, q.Stats
	add("Consumers", true, formatCount(stats.Consumers))
	add("Broker's state", true, cmp.Or(stats.State, absent))
	add("Node", true, cmp.Or(stats.Node, absent))
	add("Replicas online", stats.Members > 0, fmt.Sprintf("%d of %d", stats.Online, stats.Members))
	add("Durable", true, map[bool]string{true: "yes", false: "no"}[p.Durable])
	add("Size of ready messages", stats.ReadyBytes.Known, formatBytes(stats.ReadyBytes))
	add("Dead letters held back", stats.HeldDeadLetters.Or(0) > 0, formatCount(stats.HeldDeadLetters))
	if p.AppliedPolicy != nil {
		add("Policy", true, p.AppliedPolicy.Name)
	}
	if p.AppliedOperatorPolicy != nil {
		add("Operator policy", true, p.AppliedOperatorPolicy.Name)
	}
	add("Message TTL", s.MessageTTL.Known, display.Duration(topology.Millis(s.MessageTTL.Value)))
	add("Expires when unused for", s.Expires.Known, display.Duration(topology.Millis(s.Expires.Value)))
	add("Length limit", s.MaxLength.Known, formatCount(s.MaxLength))
	add("Size limit", s.MaxLengthBytes.Known, formatBytes(s.MaxLengthBytes))
	add("When full", s.MaxLength.Known || s.MaxLengthBytes.Known, cmp.Or(s.Overflow, "drop-head"))
	add("Delivery limit", s.DeliveryLimit.Known, formatCount(s.DeliveryLimit))
	add("Dead-letter strategy", s.DeadLetterStrategy != "", s.DeadLetterStrategy)
	add("Single active consumer", s.SingleActiveConsumer, "yes")
	add("Bound to", len(p.Bindings) > 0, display.SomeOf(convert(p.Bindings, func(b model.Binding) string {
		if b.RoutingKey == "" {
			return b.Source
		}
		return fmt.Sprintf("%s (%s)", b.Source, b.RoutingKey)
	}), 3))
	add("A breach fires after", true, display.Duration(p.Contract.For))
	add("Rules turned off", p.Contract.Disable != 0, display.SomeOf(p.Contract.Disable.Names(), model.RuleCount))
	add("No tap, because", p.NoTapReason != "", p.NoTapReason)
	return all
}
