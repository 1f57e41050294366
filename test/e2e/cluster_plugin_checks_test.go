//go:build long

package e2e

import (
	"fmt"
	"slices"
	"strings"

	"github.com/thumper/thumper/test/rig"
)

const (
	readyGauge   = "thumper_queue_messages_ready"
	unackedGauge = "thumper_queue_messages_unacknowledged"
)

func (w *pluginWatcher) allow(findings []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.allowed = findings
}

// checkCounters finds the counters that have fallen, or have grown by more than the clients did since they last rested.
func (w *pluginWatcher) checkCounters(m rig.Metrics, truth map[counterID]int) (wrong []string) {
	for _, q := range testQueues {
		for _, metric := range queueCounters {
			for _, sample := range m.Select(metric, "queue", q.name) {
				id, value := counterID{metric, q.name}, int(sample.Value)
				if value < w.last[id] {
					wrong = append(wrong, fmt.Sprintf("%v fell from %d to %d", id, w.last[id], value))
				}
				if value > truth[id]-w.missed[id]+inFlight {
					wrong = append(wrong, fmt.Sprintf("%v grew by more than the clients did", id))
				}
				w.last[id] = value
			}
		}
	}
	return wrong
}

// allowRestarts is for the rest of the test, because the notice of a restart lasts longer than its step.
func (w *pluginWatcher) allowRestarts() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.restarted = true
}

// checkLosses finds false losses. All messages are persistent, so no fault loses any.
func checkLosses(m rig.Metrics) (wrong []string) {
	for _, sample := range m.Select(lostTotal) {
		if sample.Value > 0 {
			wrong = append(wrong, fmt.Sprintf("false loss: %v is %v", sample.Metric, sample.Value))
		}
	}
	return wrong
}

// checkFindings finds false alerts and false recoveries.
func (w *pluginWatcher) checkFindings(m rig.Metrics) (wrong []string) {
	for _, finding := range faultFindings(m) {
		if !slices.Contains(w.allowed, finding) {
			wrong = append(wrong, "false alert: "+finding)
		}
	}
	if m.Firing("restarted") && !w.restarted {
		wrong = append(wrong, "false notice of a restart")
	}
	for queue, rule := range openIncidents {
		if !m.Firing(rule, "queue", queue) {
			wrong = append(wrong, fmt.Sprintf("false recovery: %s %s", rule, queue))
		}
	}
	return wrong
}

// faultFindings are those that fire, except the notice and the open incidents. Each is its rule and its queue.
func faultFindings(m rig.Metrics) (found []string) {
	for _, sample := range m.Select("thumper_finding", "state", "firing", "audit", "false") {
		rule, queue := string(sample.Metric["rule"]), string(sample.Metric["queue"])
		if openIncidents[queue] != rule && rule != "restarted" {
			found = append(found, strings.TrimSpace(rule+" "+queue))
		}
	}
	return found
}

// checkHeldMessages finds the queues with an open incident that look deleted, or have a wrong depth.
func checkHeldMessages(m rig.Metrics) (wrong []string) {
	for queue := range openIncidents {
		depth := m.Sum(readyGauge, "queue", queue) + m.Sum(unackedGauge, "queue", queue)
		if len(m.Select(unackedGauge, "queue", queue)) > 0 && depth != heldMessages {
			wrong = append(wrong, fmt.Sprintf("%s has a depth of %v", queue, depth))
		}
		if m.Is(1, "thumper_up") && !m.Is(1, "thumper_queue_info", "queue", queue) {
			wrong = append(wrong, queue+" looks deleted")
		}
	}
	return wrong
}

// knownQueues are those whose numbers must be known after a step. For minutes after a partition,
// the management API gives a quorum queue's depth as double, so one that holds messages is left out.
func (w *pluginWatcher) knownQueues() []testQueue {
	return slices.DeleteFunc(slices.Clone(testQueues), func(q testQueue) bool {
		return !w.usesPlugin && q.hung && q.kind == "quorum"
	})
}

// checkRestingDepths fails unless the gauges are those of clients that have finished their work.
func (w *pluginWatcher) checkRestingDepths(m rig.Metrics) error {
	for _, q := range w.knownQueues() {
		want := map[string]float64{readyGauge: 0, unackedGauge: 0, "thumper_queue_consumers": 1}
		if q.hung {
			want[readyGauge], want[unackedGauge] = heldMessages-clientPrefetch, clientPrefetch
		}
		for metric, value := range want {
			if !m.Is(value, metric, "queue", q.name) {
				return fmt.Errorf("%s of %s is %v, want %v", metric, q.name, m.Select(metric, "queue", q.name), value)
			}
		}
	}
	return nil
}

// recovered fails unless the right source is in use, the numbers are known, and the fault's findings have ended.
func (w *pluginWatcher) recovered(m rig.Metrics) error {
	const queuesWithDLQ = 2
	switch {
	case m.Is(1, "thumper_source_up", "source", "plugin") != w.usesPlugin:
		return fmt.Errorf("%s: it uses the wrong source", w.name)
	case len(m.Select("thumper_node_running")) != int(m.Sum("thumper_node_running")):
		return fmt.Errorf("%s: a node is still down", w.name)
	case w.usesPlugin && len(m.Select(unackedGauge)) != queuesWithDLQ*len(testQueues):
		return fmt.Errorf("%s: only these depths are known: %v", w.name, m.Select(unackedGauge))
	case len(faultFindings(m)) > 0:
		return fmt.Errorf("%s: these still fire: %q", w.name, faultFindings(m))
	}
	return nil
}

// expectNothingMissed checks that the counters grew by exactly what the clients did in the latest step.
func (w *pluginWatcher) expectNothingMissed() {
	w.Helper()
	rig.Want(w, w.name+": what a counter missed", w.justMissed, 0)
}

// expectIncidentsStayedOpen checks that the threads of the open incidents reported no change.
func (w *pluginWatcher) expectIncidentsStayedOpen() {
	w.Helper()
	for _, alert := range w.openAlerts {
		if w.ended(alert) || w.replied(alert, "arriving again") {
			w.Errorf("%s: Thumper reported a change of this incident:\n%s", w.name, alert.First.Shown)
		}
	}
}
