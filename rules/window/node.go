package window

import (
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// Node is the state of one node.
type Node struct {
	model.Node
	Validity
	Window *Window
	// Drained means that the node is in maintenance mode, or was when it stopped.
	Drained bool
	// MemoryTrend and DiskTrend have one reading of MemoryUsed and DiskFree for each minute.
	MemoryTrend, DiskTrend Series[int64]
	// RestartedAt is the sweep that last showed a restart.
	RestartedAt time.Time
	// These are the last known uptime, its time, and the last known count of logins.
	lastUptime time.Duration
	uptimeAt   time.Time
	lastLogins int64
}

// observeRestart also finds a restart of RabbitMQ within a running Erlang node, which resets only the logins.
func (n *Node) observeRestart(seen *model.Node) {
	w, uptime, logins := n.Window, seen.Uptime, seen.Logins
	// An uptime can be a lag old, and so be lower than the one before without a restart.
	young := !n.uptimeAt.IsZero() && uptime.Known &&
		(uptime.Value < w.Since(n.uptimeAt) || uptime.Value < n.lastUptime-w.Lag())
	if young || logins.Known && logins.Value.All < n.lastLogins {
		n.RestartedAt, w.unstableAt, n.uptimeAt, n.lastLogins = w.Now, w.Now, time.Time{}, 0
	}
	if uptime.Known {
		n.lastUptime, n.uptimeAt = uptime.Value, w.Now
	}
	if logins.Known {
		n.lastLogins = logins.Value.All
	}
}

func (w *Window) ensureNode(name string) *Node {
	if w.Nodes[name] == nil {
		w.Nodes[name] = &Node{Node: model.Node{Name: name}, Window: w, Validity: w.validityAtStart(model.NodeSubject, name)}
	}
	return w.Nodes[name]
}

func (w *Window) observeNodes() {
	listed, known := w.Snapshot.Nodes, w.Snapshot.NodesProblem == nil
	w.minUptime = unbounded
	w.AnyNodeDown = known && topology.RunningNodes(listed) < len(listed)
	if !known {
		for _, s := range w.savedSubjects {
			if s.Kind == model.NodeSubject {
				w.ensureNode(s.Name) // its alarms can be judged without the list of nodes
			}
		}
		for _, n := range w.Nodes {
			n.Node = model.Node{Name: n.Name}
		}
		return
	}
	maps.DeleteFunc(w.Nodes, func(name string, _ *Node) bool {
		return !slices.ContainsFunc(listed, func(n model.Node) bool { return n.Name == name })
	})
	for _, seen := range listed {
		n := w.ensureNode(seen.Name)
		if n.Running.Is(false) && seen.Running.Is(true) || len(seen.Partitions) > 0 {
			w.lastRejoin = w.Now
		}
		// A node can stop before any sweep sees it drain, and it is back a moment before its queues are.
		n.Drained = seen.Draining || n.Drained && (!seen.Running.Is(true) || n.Running.Is(false))
		n.observeRestart(&seen)
		n.Node, w.minUptime = seen, min(w.minUptime, seen.Uptime.Or(unbounded))
		addUsage(&n.MemoryTrend, w.Now, seen.MemoryUsed)
		addUsage(&n.DiskTrend, w.Now, seen.DiskFree)
	}
	if w.AnyAlarm() {
		w.LastAlarm = w.Now
	}
}

// ConnectionBuckets is how many periods of opened connections are kept.
const ConnectionBuckets = 3

func (w *Window) observeConnections() {
	if opened := w.Snapshot.Broker.ConnectionsOpened; opened.Known {
		if w.sourceIsNew() {
			w.connections.rebase(opened.Value)
		}
		w.connections.observe(opened.Value)
		w.ConnectionsOpened.add(w.Now, w.connections.total, BucketWidth, ConnectionBuckets+1)
	}
}

func (w *Window) observeAlarms(o *model.Observation) {
	w.record(&w.alarmsSource, o)
	if o.Problem != nil {
		return
	}
	w.alarms = o.Alarms
	for _, alarm := range o.Alarms {
		w.ensureNode(alarm.Node)
		w.LastAlarm = w.Now
	}
}

// Alarm reports whether the node has the memory or the disk alarm.
// It prefers the alarms source, because a sweep sees an alarm up to 9 s late.
func (n *Node) Alarm(rule model.Rule) model.Maybe[bool] {
	w := n.Window
	switch {
	case w.alarmsSource.Up && slices.Contains(w.alarms, model.Alarm{Node: n.Name, Rule: rule}):
		return model.Some(true)
	case n.Running.Is(false), !w.alarmsSource.Up && !w.Sweep.Up:
		return model.Maybe[bool]{}
	case w.alarmsSource.Up:
		return model.Some(false)
	case rule == model.MemoryAlarm:
		return n.MemoryAlarm
	}
	return n.DiskAlarm
}

// AnyAlarm reports whether some node is known to have an alarm.
func (w *Window) AnyAlarm() bool {
	for _, n := range w.Nodes {
		if n.Alarm(model.MemoryAlarm).Value || n.Alarm(model.DiskAlarm).Value {
			return true
		}
	}
	return false
}

// Finding starts a warning about the node.
func (n *Node) Finding(rule model.Rule) model.Finding {
	f := n.Window.Finding(rule)
	f.Subject, f.Node = n.Window.Subject(model.NodeSubject, n.Name), n.Name
	return f
}
