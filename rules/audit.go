package rules

import (
	"slices"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/audit"
)

// Audit runs the audit rules. Their answers change only with the estate and
// the topology, so call it after either has changed.
func (w *Window) Audit(snapshot *model.Snapshot, emit func(model.Judgement)) {
	facts := audit.Facts{Inventory: w.estate, Snapshot: snapshot, Topology: w.topology}
	for _, a := range w.apps {
		for _, t := range a.targets(allRecent) {
			facts.Publishers = append(facts.Publishers, audit.Publisher{App: &a.App, Publishing: t.Publishing})
		}
	}
	w.auditUnknown = [model.RuleCount]int{}
	audit.Judge(facts, func(j model.Judgement) {
		for r := range j.Unknown.All() {
			w.auditUnknown[r]++
		}
		if g := w.groups[j.Subject]; g != nil {
			g.auditUnknown = j.Unknown
			g.takePath(&j)
		}
		emit(j)
	})
}

// takePath takes no-dead-letter-path out of an audit's judgement if the path
// has ever worked. A path that breaks while running is an incident, and an
// incident's timers need a verdict at each sweep.
func (g *group) takePath(j *model.Judgement) {
	isPath := func(f model.Finding) bool { return f.Rule == model.NoDeadLetterPath }
	path := verdict{unknown: j.Unknown.Has(model.NoDeadLetterPath)}
	everWorked := false
	for _, q := range g.members {
		broken := false
		for _, f := range j.Breaches {
			if isPath(f) && f.Queue == q.ID.Name {
				broken = true
				f.Audit = !q.pathWorked
				if q.pathWorked {
					f.For, f.ResolveAfter = q.Contract.For, q.Contract.ResolveAfter
				}
				path.breaches = append(path.breaches, f)
			}
		}
		q.pathWorked = q.pathWorked || !broken && !path.unknown && len(q.DeadLetterQueues)+len(q.DeadLetterRoute.Queues) > 0
		everWorked = everWorked || q.pathWorked
	}
	g.path = nil
	if everWorked {
		g.path = &path
		j.Judged &^= model.Rules(model.NoDeadLetterPath)
		j.Breaches = slices.DeleteFunc(slices.Clone(j.Breaches), isPath)
	}
}

func (w *Window) brokenPath(g *group) verdict {
	if !w.up(topologyID) || !w.up(sweepID) {
		return unknown
	}
	return *g.path
}
