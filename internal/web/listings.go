package web

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const cardFindings = 4

// card is an incident as the page shows it.
type card struct {
	Incident
	View    *view
	Entries []entry
}

// entry is a finding as the page shows it.
type entry struct {
	model.TrackedFinding
	View *view
	// Open shows its cause and next step without a click.
	Open bool
	// Follows means that the entry before it is about the same place.
	Follows bool
}

func (v *view) card(i *model.Incident) card {
	return v.cardOf(incidentOf(i), cardFindings)
}

func (v *view) cardOf(i Incident, findings int) card {
	return card{i, v, convert(first(i.Findings, findings), func(t model.TrackedFinding) entry { return v.entry(t, i.Subject.Name) })}
}

// entry is for a place where the reader has the queue named here in mind.
func (v *view) entry(t model.TrackedFinding, here string) entry {
	t.Summary = evidence(&t.Finding, here)
	return entry{TrackedFinding: t, View: v}
}

func (v *view) auditEntry(f *model.Finding) entry {
	return v.entry(model.TrackedFinding{Finding: *f}, f.Queue)
}

// Dashboard is the finding's place in Grafana, if that is configured.
func (e entry) Dashboard() string { return display.DashboardURL(e.View.Links(), &e.Finding) }

// Management is the finding's place in RabbitMQ's own UI.
func (e entry) Management() string { return display.ManagementURL(e.View.Links(), &e.Finding) }

// Place is the queue in breach, or else the subject.
func (e entry) Place() model.Subject {
	if e.Queue == "" {
		return e.Subject
	}
	return model.Subject{Kind: model.QueueSubject, Cluster: e.Subject.Cluster, Vhost: e.Vhost, Name: e.Queue}
}

// Spark is the path of the finding's trend in a box of 100 by 100, or "" if it has none to show.
func (e entry) Spark() string {
	if len(e.Trend) < 2 || slices.Min(e.Trend) == slices.Max(e.Trend) {
		return ""
	}
	points := make([]point, len(e.Trend))
	for i, value := range e.Trend {
		points[i] = point{At: int64(i), Value: float64(value)}
	}
	return frame{from: 0, to: int64(len(points) - 1), top: float64(slices.Max(e.Trend))}.line(points)
}

func (v *view) incidentList() (any, error) {
	pending := slices.DeleteFunc(v.findings(v.Filter), func(t *model.TrackedFinding) bool { return t.State != model.Pending })
	return struct {
		Open         listing[card]
		Pending      []entry
		PendingTotal int
	}{
		paginate(v, v.openIncidents(v.Filter), v.card),
		convert(first(pending, 20), func(t *model.TrackedFinding) entry { return v.entry(*t, t.Queue) }), len(pending),
	}, nil
}

type ruleCount struct {
	Rule  model.Rule
	Count int
}

func mostFirst(counts [model.RuleCount]int) (rules []ruleCount) {
	for rule := range model.AllRules.All() {
		if counts[rule] > 0 {
			rules = append(rules, ruleCount{rule, counts[rule]})
		}
	}
	slices.SortStableFunc(rules, func(a, b ruleCount) int { return cmp.Compare(b.Count, a.Count) })
	return rules
}

func (v *view) auditList() (any, error) {
	anyRule := *v.Filter
	anyRule.Rule = ""
	all := v.audit(&anyRule)
	var counts, unjudged [model.RuleCount]int
	for _, f := range all {
		counts[f.Rule]++
	}
	uncovered := 0
	for _, r := range v.reports {
		for _, q := range r.Queues {
			if !q.Profile.HasContract {
				uncovered++
			}
		}
		for rule := range model.AuditRules.All() {
			unjudged[rule] += r.Unknown[rule]
		}
	}
	all = slices.DeleteFunc(all, func(f *model.Finding) bool { return !fits(v.Filter.Rule, f.Rule.String()) })
	findings := paginate(v, all, v.auditEntry)
	for i, items := 1, findings.Items; i < len(items); i++ {
		items[i].Follows = items[i].Place() == items[i-1].Place() && items[i].Owner == items[i-1].Owner
	}
	return struct {
		Rules, Unjudged []ruleCount
		Uncovered       int
		Findings        listing[entry]
	}{mostFirst(counts), mostFirst(unjudged), uncovered, findings}, nil
}

type nodeCard struct {
	Node
	Memory, Disk, Descriptors *meter
}

func (v *view) nodeList() (any, error) {
	return struct {
		Nodes     listing[nodeCard]
		Incidents []card
	}{
		paginate(v, v.nodes(v.Filter), func(n Node) nodeCard {
			// Free disk falls towards its limit, so its meter is the limit's share of what is free.
			return nodeCard{n, meterOf(n.MemoryUsed, n.MemoryLimit), meterOf(n.DiskLimit, n.DiskFree), meterOf(n.DescriptorsUsed, n.DescriptorsLimit)}
		}),
		convert(first(having(v.incidents, func(i *model.Incident) bool {
			return i.Subject.Kind == model.NodeSubject && fits(v.Filter.Cluster, i.Subject.Cluster)
		}), overviewIncidents), v.card),
	}, nil
}

func (v *view) silenceList() (any, error) { return paginate(v, v.silences(v.Filter), same), nil }

func (v *view) notificationList() (any, error) {
	return paginate(v, v.notifications(v.Filter), same), nil
}

func (v *view) sourceList() (any, error) {
	var unjudged [model.RuleCount]int
	for _, r := range v.reports {
		for rule, n := range r.Unknown {
			unjudged[rule] += n
		}
	}
	receivers := v.receivers(v.Filter)
	slices.SortStableFunc(receivers, func(a, b *model.ReceiverStatus) int { return cmp.Compare(len(b.Problem), len(a.Problem)) })
	return struct {
		Sources       listing[SourceStatus]
		Receivers     []*model.ReceiverStatus
		MoreReceivers int
		Unjudged      []ruleCount
	}{paginate(v, v.sources(v.Filter), same), first(receivers, 100), len(receivers) - 100, mostFirst(unjudged)}, nil
}
