package rules

import (
	"maps"
	"slices"

	"github.com/thumper/thumper/model"
)

// node is what the window holds of one node.
type node struct {
	model.Node
	w *Window
	// drained means that it is in maintenance mode, or was when it stopped.
	drained      bool
	memory, disk course
}

func (w *Window) node(name string) *node {
	if w.nodes[name] == nil {
		w.nodes[name] = &node{Node: model.Node{Name: name}, w: w}
	}
	return w.nodes[name]
}

func (w *Window) observeNodes(snapshot *model.Snapshot) {
	if snapshot.NodesProblem != nil {
		for _, n := range w.nodes {
			n.Node = model.Node{Name: n.Name}
		}
		return
	}
	maps.DeleteFunc(w.nodes, func(name string, _ *node) bool {
		return !slices.ContainsFunc(snapshot.Nodes, func(n model.Node) bool { return n.Name == name })
	})
	for _, seen := range snapshot.Nodes {
		n := w.node(seen.Name)
		if n.Running.Is(false) && seen.Running.Is(true) || len(seen.Partitions) > 0 {
			w.lastRejoined = w.clock.now
		}
		// It may be stopped before any sweep sees it drain, and is back a moment before its queues are.
		n.drained = seen.Draining || n.drained && (!seen.Running.Is(true) || n.Running.Is(false))
		n.Node = seen
		n.memory.observe(w.clock.now, seen.MemoryUsed)
		n.disk.observe(w.clock.now, seen.DiskFree)
	}
	if w.alarmed() {
		w.lastAlarmed = w.clock.now
	}
}

func (w *Window) observeAlarms(alarms []model.Alarm, emit func(model.Judgement)) {
	w.alarms = alarms
	for _, a := range alarms {
		w.node(a.Node)
		w.lastAlarmed = w.clock.now
	}
	w.judgeNodes(alarmRules, emit)
}

// alarmed believes the alarms lane while that is healthy, since a sweep learns of an alarm up to 9 s late.
func (n *node) alarmed(alarm model.Rule) model.Maybe[bool] {
	switch {
	case n.w.up(alarmsID) && slices.Contains(n.w.alarms, model.Alarm{Node: n.Name, Rule: alarm}):
		return model.Some(true)
	case n.Running.Is(false):
		return model.Maybe[bool]{}
	case n.w.up(alarmsID):
		return model.Some(false)
	case !n.w.up(sweepID):
		return model.Maybe[bool]{}
	case alarm == model.MemoryAlarm:
		return n.MemoryAlarm
	}
	return n.DiskAlarm
}

// alarm is the verdict of either alarm rule; explain fills in the evidence.
func (n *node) alarm(rule model.Rule, explain func(*model.Finding)) verdict {
	alarmed := n.alarmed(rule)
	if !alarmed.Value {
		return verdict{unknown: !alarmed.Known}
	}
	f := n.finding(rule)
	f.Severity, f.For = model.Critical, 0
	explain(&f)
	return breach(f)
}

func (n *node) subject() model.Subject { return n.w.subject(model.NodeSubject, n.Name) }

func (n *node) finding(rule model.Rule) model.Finding {
	f := n.w.defaults.Finding(rule, n.subject())
	f.Node, f.Severity = n.Name, model.Warning
	return f
}

// anyNodeDown reports whether a node is known not to be running.
func (w *Window) anyNodeDown() bool {
	for _, n := range w.nodes {
		if n.Running.Is(false) {
			return true
		}
	}
	return false
}

func (w *Window) clusterFinding(rule model.Rule) model.Finding {
	f := w.defaults.Finding(rule, w.subject(model.ClusterSubject, w.cluster.Name))
	f.Severity = model.Warning
	return f
}
