package rules

import "github.com/thumper/thumper/rules/window"

// brokenPath reports the audit's no-dead-letter-path findings for a group whose path has worked before.
// A path that breaks is an incident, and the timers of an incident need a verdict at each sweep.
func brokenPath(g *window.Group) verdict {
	w := g.Queues[0].Window
	if !w.TopologyCurrent() {
		return unknown
	}
	v := healthyIf(g.Path.Unknown == 0)
	for _, f := range g.Path.Breaches {
		if q := w.Queue(f.QueueID()); q.PathWorked {
			f.Audit, f.For, f.ResolveAfter = false, q.Contract.For, q.Contract.ResolveAfter
		}
		v = v.and(breach(f))
	}
	return v
}
