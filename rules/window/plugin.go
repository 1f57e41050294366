package window

import "github.com/thumper/thumper/model"

// observePlugin records where the sweep's numbers come from. previous is the status of the sweep before.
func (w *Window) observePlugin(o *model.Observation, previous model.PluginStatus) {
	status := w.Snapshot.Plugin
	// The plugin's counters can start again between two sweeps that both use it: after a reload or a failed sweep.
	startedAgain := status.InUse && !status.Since.Equal(previous.Since)
	if (status.InUse != previous.InUse || startedAgain) && w.sweeps > 0 {
		w.sourceChanged = w.millis()
	}
	if status.Expected {
		seen := model.Observation{Source: model.PluginSource, At: o.At, Took: status.Took, Period: o.Period}
		seen.Problem = status.Problem
		w.record(&w.pluginSource, &seen)
	} else {
		w.pluginSource = Source{}
	}
	switch {
	case status.InUse:
		w.Sweep.Note = "The numbers come from the Prometheus plugin."
	case status.Problem != nil:
		w.Sweep.Note = "The numbers come from the management API: " + status.Problem.Error() + "."
	}
}

// sourceIsNew reports whether the counters of the latest sweep cannot be compared with those before.
func (w *Window) sourceIsNew() bool { return w.sourceChanged == w.millis() }

// StatisticsProblem is the problem of a broker whose management statistics are off, and whose plugin is not in use.
func (w *Window) StatisticsProblem() model.Problem {
	const turnOn = "management_agent.disable_metrics_collector and management.disable_stats from rabbitmq.conf."
	problem := model.Problem{
		Reason: "the broker's statistics are off, so there are no counters, consumers or node resources",
		Fix:    "Remove " + turnOn,
	}
	if cause := w.Snapshot.Plugin.Problem; cause != nil {
		problem.Fix = "Thumper could read them in another way, but " + cause.Error() + ". Or remove " + turnOn
	}
	return problem
}
