package ui

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/display/auditgroup"
	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/model"
)

type ruleCount struct {
	Rule  model.Rule
	Count int
}

func highestFirst(counts [model.RuleCount]int) (rules []ruleCount) {
	for rule, n := range counts {
		if n > 0 {
			rules = append(rules, ruleCount{model.Rule(rule), n})
		}
	}
	slices.SortStableFunc(rules, func(a, b ruleCount) int { return cmp.Compare(b.Count, a.Count) })
	return rules
}

// Unjudged counts, by rule, the subjects that could not be judged.
func (p *page) Unjudged() []ruleCount { return p.unjudged(model.AllRules, "") }

// unjudged counts all subjects, or the queues of one owner.
func (p *page) unjudged(rules model.RuleSet, owner string) []ruleCount {
	var counts [model.RuleCount]int
	for _, r := range p.Reports {
		if owner == "" {
			for rule := range rules.All() {
				counts[rule] += r.Unknown[rule]
			}
			continue
		}
		for _, q := range r.Queues {
			if q.Profile.Contract.Owner == owner {
				for rule := range (rules & q.Unknown).All() {
					counts[rule]++
				}
			}
		}
	}
	return highestFirst(counts)
}

type auditPage struct {
	Rules, Unjudged []ruleCount
	WithoutContract int
	Entries         []entry
	Pager           pager
}

// AuditPage counts the findings of every rule, even if the filter selects one rule.
func (p *page) AuditPage() auditPage {
	anyRule := *p.Filter
	anyRule.Rule = ""
	var counts [model.RuleCount]int
	var findings []auditgroup.Group
	for _, g := range p.Audit(&anyRule) {
		counts[g[0].Rule]++
		if p.Filter.Rule == "" || p.Filter.Rule == g[0].Rule.String() {
			findings = append(findings, g)
		}
	}
	a := auditPage{Rules: highestFirst(counts), Pager: p.Pager(len(findings))}
	a.Unjudged = p.unjudged(model.AuditRules, p.Owner)
	for i, g := range findings[a.Pager.Start:a.Pager.End] {
		e := p.auditEntry(g)
		if i > 0 && e.Shared == nil && a.Entries[i-1].Shared == nil {
			e.Continued = e.Place() == a.Entries[i-1].Place() && e.Owner == a.Entries[i-1].Owner
		}
		a.Entries = append(a.Entries, e)
	}
	for _, r := range p.Reports {
		for _, q := range r.Queues {
			if !q.Profile.HasContract && (p.Owner == "" || p.Owner == q.Profile.Contract.Owner) {
				a.WithoutContract++
			}
		}
	}
	return a
}

// NodeIncidents returns the worst incidents of the nodes.
func (p *page) NodeIncidents() []*model.Incident {
	all := p.Incidents(&api.Filter{Cluster: p.Filter.Cluster, Kind: model.NodeSubject})
	return all[:min(len(all), maxTopIncidents)]
}

// ReceiversFailingFirst returns the receivers of the page's owner, or of all.
func (p *page) ReceiversFailingFirst() []model.ReceiverStatus {
	all := p.ReceiverTotals(&api.Filter{Owner: p.Owner})
	slices.SortStableFunc(all, func(a, b model.ReceiverStatus) int { return len(b.Problem) - len(a.Problem) })
	return all
}
