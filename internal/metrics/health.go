package metrics

import (
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// healthFamily is a metric with few series, which are computed at each scrape.
type healthFamily struct {
	Family
	desc *prometheus.Desc
}

var healthFamilies []*healthFamily

// define adds a family to healthFamilies. Its labels are separated by spaces.
func define(name, labels, help string) *healthFamily {
	names := strings.Fields(labels)
	f := &healthFamily{Family{name, help, names}, prometheus.NewDesc(name, help, names, nil)}
	healthFamilies = append(healthFamilies, f)
	return f
}

var (
	up          = define("thumper_up", "cluster", "1 if the latest sweep succeeded and is not stale.")
	sweeps      = define("thumper_sweeps_total", "cluster", "Sweeps that succeeded.")
	brokerInfo  = define("thumper_broker_info", "cluster version", "RabbitMQ's version; always 1.")
	ownerQueues = define("thumper_owner_queues", "cluster owner", "Watched queues, including those without series.")
	incidents   = define("thumper_incidents", "cluster owner severity", "Open incidents.")
	unknowns    = define("thumper_unknown_findings", "cluster rule", "Subjects that a rule could not judge.")

	visible = define("thumper_visible", "cluster",
		"1 if the cluster is up, and blind reports nothing about it or a vhost except queues that are not judged.")
	ownerUnjudged = define("thumper_owner_unjudged_queues", "cluster owner",
		"Watched queues whose depth is unknown, or that a rule could not judge. Audit rules do not count.")

	sourceUp       = define("thumper_source_up", "cluster source", "1 if the source or app:NAME works and is not stale.")
	sourceAge      = define("thumper_source_age_seconds", "cluster source", "Time since the source last answered.")
	sourceDuration = define("thumper_source_duration_seconds", "cluster source", "How long the latest attempt took.")
	sourceFailures = define("thumper_source_failures_total", "cluster source", "Attempts that failed.")
	sourcePeriod   = define("thumper_source_period_seconds", "cluster source",
		"The source's current polling period, which grows to stay within the load budget.")

	tapUp = define("thumper_tap_up", "cluster vhost queue",
		"1 if a dead-letter queue's tap works; 0 if the queue is polled instead.")
	deadLetters = define("thumper_dead_letters_total", "cluster vhost queue source reason",
		"Dead letters that a tap saw, by source queue and reason.")

	nodeRunning          = define("thumper_node_running", "cluster node", "1 if the node is running.")
	nodeMemoryAlarm      = define("thumper_node_memory_alarm", "cluster node", "1 during a memory alarm.")
	nodeDiskAlarm        = define("thumper_node_disk_alarm", "cluster node", "1 during a disk alarm.")
	nodeMemoryUsed       = define("thumper_node_memory_used_bytes", "cluster node", "Memory in use.")
	nodeMemoryLimit      = define("thumper_node_memory_limit_bytes", "cluster node", "Memory use that starts the alarm.")
	nodeDiskFree         = define("thumper_node_disk_free_bytes", "cluster node", "Free disk space.")
	nodeDiskLimit        = define("thumper_node_disk_limit_bytes", "cluster node", "Free space that starts the alarm.")
	nodeDescriptorsUsed  = define("thumper_node_descriptors_used", "cluster node", "File descriptors in use.")
	nodeDescriptorsLimit = define("thumper_node_descriptors_limit", "cluster node", "File descriptors allowed.")

	leader        = define("thumper_notifier_leader", "", "1 on the replica that sends notifications.")
	receiverUp    = define("thumper_receiver_up", "owner receiver", "0 if the latest attempt to notify failed.")
	notified      = define("thumper_notifications_total", "owner receiver", "Notifications that were accepted.")
	notifyFailed  = define("thumper_notification_failures_total", "owner receiver", "Attempts to notify that failed.")
	pending       = define("thumper_notifications_owed", "owner receiver", "Incidents with a pending notification.")
	silences      = define("thumper_silences", "", "Active and future silences, and active maintenance windows.")
	ledgerUp      = define("thumper_ledger_up", "", "0 if the ledger cannot be saved, and is only in memory.")
	historyUp     = define("thumper_history_up", "", "1 while the history can be saved.")
	ledgerEntries = define("thumper_ledger_entries", "", "Records in the ledger.")

	reloadOK       = define("thumper_config_last_reload_successful", "", "0 if a bad config left an older one in use.")
	reloadTime     = define("thumper_config_last_reload_success_timestamp_seconds", "", "When the config was loaded.")
	reloadFailures = define("thumper_config_reload_failures_total", "", "Reloads that failed.")
	externalURL    = define("thumper_external_url_info", "url", "The config's external_url, if it has one; always 1.")
	buildInfo      = define("thumper_build_info", "version goversion", "Thumper's version; always 1.")
)

// health collects the health series of one scrape.
type health struct {
	reports  []*model.Report
	notifier model.NotifierStatus
	reloads  model.Reloads
	links    model.Links
	version  string
}

type sink chan<- prometheus.Metric

func (s sink) value(f *healthFamily, value float64, labels ...string) {
	kind := prometheus.GaugeValue
	if f.Type() == "counter" {
		kind = prometheus.CounterValue
	}
	for i := range labels {
		labels[i] = labelValue(labels[i])
	}
	s <- prometheus.MustNewConstMetric(f.desc, kind, value, labels...)
}

func (s sink) count(f *healthFamily, n model.Count, labels ...string) {
	if n.Known {
		s.value(f, float64(n.Value), labels...)
	}
}

func (s sink) flag(f *healthFamily, on model.Maybe[bool], labels ...string) {
	n := model.Count{Known: on.Known}
	if on.Value {
		n.Value = 1
	}
	s.count(f, n, labels...)
}

// Describe sends nothing, so that the registry of each scrape skips its checks of the descriptions.
func (health) Describe(chan<- *prometheus.Desc) {}

func (h health) Collect(metrics chan<- prometheus.Metric) {
	s := sink(metrics)
	for _, r := range h.reports {
		s.cluster(r)
		s.sources(r)
		s.nodes(r)
		s.taps(r)
	}
	s.flag(leader, model.Some(h.notifier.Leader))
	s.flag(ledgerUp, model.Some(h.notifier.LedgerProblem == ""))
	s.flag(historyUp, model.Some(h.notifier.HistoryProblem == ""))
	s.value(ledgerEntries, float64(h.notifier.LedgerEntries))
	s.value(silences, float64(len(h.notifier.Silences)))
	for _, r := range h.notifier.Receivers {
		s.flag(receiverUp, model.Some(r.Problem == ""), r.Owner, string(r.Kind))
		s.value(notified, float64(r.Sent), r.Owner, string(r.Kind))
		s.value(notifyFailed, float64(r.Failed), r.Owner, string(r.Kind))
		s.value(pending, float64(r.Pending), r.Owner, string(r.Kind))
	}
	s.flag(reloadOK, model.Some(!h.reloads.Failing))
	s.value(reloadTime, float64(h.reloads.LastSuccess.Unix()))
	s.value(reloadFailures, float64(h.reloads.Failures))
	if h.links.External != "" {
		s.value(externalURL, 1, h.links.External)
	}
	s.value(buildInfo, 1, h.version, runtime.Version())
}

func (s sink) cluster(r *model.Report) {
	s.flag(up, model.Some(r.Up), r.Cluster)
	s.flag(visible, model.Some(r.Up && !slices.ContainsFunc(r.Findings, blindToAll)), r.Cluster)
	s.value(sweeps, float64(r.Sweeps), r.Cluster)
	for rule, n := range r.Unknown {
		if n > 0 {
			s.value(unknowns, float64(n), r.Cluster, model.Rule(rule).String())
		}
	}
	open := map[[2]string]int{}
	for i := range r.Incidents {
		for _, owner := range r.Incidents[i].Owners {
			open[[2]string{owner, string(r.Incidents[i].Severity)}]++
		}
	}
	for labels, n := range open {
		s.value(incidents, float64(n), r.Cluster, labels[0], labels[1])
	}
	if !r.Up {
		return
	}
	s.value(brokerInfo, 1, r.Cluster, r.Broker.Version.String())
	byOwner, unjudged := map[string]int{}, map[string]int{}
	for _, q := range r.Queues {
		byOwner[q.Profile.Contract.Owner]++
		if !q.Judged() {
			unjudged[q.Profile.Contract.Owner]++
		}
	}
	for owner, n := range byOwner {
		s.value(ownerQueues, float64(n), r.Cluster, owner)
		s.value(ownerUnjudged, float64(unjudged[owner]), r.Cluster, owner)
	}
}

// blindToAll reports whether the finding says that something cannot be seen which concerns every owner.
func blindToAll(f model.TrackedFinding) bool {
	return f.Rule == model.Blind && f.Subject.Kind != model.AppSubject && !window.GapCause(f.Part).OfSomeQueues()
}

func (s sink) sources(r *model.Report) {
	for _, source := range r.Sources {
		name := source.Name()
		s.flag(sourceUp, model.Some(source.Up), r.Cluster, name)
		s.value(sourcePeriod, source.Period.Seconds(), r.Cluster, name)
		s.value(sourceFailures, float64(source.Failures), r.Cluster, name)
		if !source.LastSuccess.IsZero() {
			s.value(sourceDuration, source.Took.Seconds(), r.Cluster, name)
			s.value(sourceAge, time.Since(source.LastSuccess).Seconds(), r.Cluster, name)
		}
	}
}

func (s sink) nodes(r *model.Report) {
	for _, n := range r.Nodes {
		s.flag(nodeMemoryAlarm, n.MemoryAlarm, r.Cluster, n.Name)
		s.flag(nodeDiskAlarm, n.DiskAlarm, r.Cluster, n.Name)
		if !r.Up {
			continue
		}
		s.flag(nodeRunning, n.Running, r.Cluster, n.Name)
		s.count(nodeMemoryUsed, n.MemoryUsed, r.Cluster, n.Name)
		s.count(nodeMemoryLimit, n.MemoryLimit, r.Cluster, n.Name)
		s.count(nodeDiskFree, n.DiskFree, r.Cluster, n.Name)
		s.count(nodeDiskLimit, n.DiskLimit, r.Cluster, n.Name)
		s.count(nodeDescriptorsUsed, n.DescriptorsUsed, r.Cluster, n.Name)
		s.count(nodeDescriptorsLimit, n.DescriptorsLimit, r.Cluster, n.Name)
	}
}

func (s sink) taps(r *model.Report) {
	for _, tap := range r.Taps {
		s.flag(tapUp, model.Some(tap.Problem == nil), r.Cluster, tap.Queue.Vhost, tap.Queue.Name)
		for _, d := range tap.Totals {
			s.value(deadLetters, float64(d.Count), r.Cluster, tap.Queue.Vhost, tap.Queue.Name, d.Source, d.Reason)
		}
	}
}
