package model

import (
	"slices"
	"time"
)

// Report is all that is known about one cluster at one moment. It never
// changes, and shares unchanged parts with the previous Report.
type Report struct {
	Cluster string
	At      time.Time
	// Tried is true once a sweep has succeeded or failed. Up is true while the
	// latest sweep succeeded and is not stale.
	Tried  bool
	Up     bool
	Sweeps int64
	Broker Broker
	Plugin PluginStatus
	// Sources are in the order of the Source constants, followed by the apps.
	Sources []SourceStatus
	// Unseen lists the other things that cannot be seen: a vhost, the nodes, the clients or a tap.
	Unseen []Problem

	// Inventory is nil until a sweep has succeeded.
	Inventory *Inventory
	// Queues are sorted by ID, as of the latest sweep that succeeded. While the
	// cluster is not Up they are stale, and so are Nodes.
	Queues []*QueueReport
	// Deleted are the queues that have recently been deleted, and have lost messages. They have only an Account.
	Deleted []*QueueReport
	// Probed holds the ready counts of probed queues, which are newer than the sweep's.
	Probed map[QueueID]int64
	Nodes  []Node
	// Taps are sorted by queue.
	Taps []TapReport

	// Findings are the pending and firing breaches, and Audit the audit findings; both are sorted by subject.
	Findings []TrackedFinding
	Audit    []*Finding
	// Incidents are the open ones, worst first.
	Incidents []Incident
	// Contracts are sorted by ID. While the cluster cannot be seen, all their subjects are unjudged.
	Contracts []ContractState
	// Unknown counts, for each rule, the subjects that it could not judge.
	Unknown [RuleCount]int
}

// Queue finds a queue's report, or nil.
func (r *Report) Queue(id QueueID) *QueueReport { return findQueue(r.Queues, id) }

// DeletedQueue finds a queue's report in Deleted, or nil.
func (r *Report) DeletedQueue(id QueueID) *QueueReport { return findQueue(r.Deleted, id) }

func findQueue(queues []*QueueReport, id QueueID) *QueueReport {
	i, ok := slices.BinarySearchFunc(queues, id, func(q *QueueReport, id QueueID) int {
		return q.Profile.ID.Compare(id)
	})
	if !ok {
		return nil
	}
	return queues[i]
}

// Ready is the newest ready count of the queue.
func (r *Report) Ready(q *QueueReport) Count {
	if ready, ok := r.Probed[q.Profile.ID]; ok {
		return Some(ready)
	}
	return q.Stats.Ready
}

// Depth is the newest count of all the queue's messages. Use it instead of adding Ready and Stats.Unacked.
func (r *Report) Depth(q *QueueReport) Count { return q.Stats.DepthWith(r.Ready(q)) }

// Breaching returns the rules that the queue breaks now. It leaves out audit findings and those that are clearing.
func (r *Report) Breaching(id QueueID) (rules RuleSet) {
	for i := range r.Findings {
		if f := &r.Findings[i]; f.QueueID() == id && !f.Clearing {
			rules |= Rules(f.Rule)
		}
	}
	return rules
}

// HasFinding reports whether the queue has a finding or an audit finding with that rule and part.
func (r *Report) HasFinding(id QueueID, rule Rule, part string) bool {
	matches := func(f *Finding) bool { return f.Rule == rule && f.Part == part && f.QueueID() == id }
	return slices.ContainsFunc(r.Audit, matches) ||
		slices.ContainsFunc(r.Findings, func(f TrackedFinding) bool { return matches(&f.Finding) })
}

// Sweep returns the health of the sweep source.
func (r *Report) Sweep() SourceStatus {
	for _, source := range r.Sources {
		if source.Source == SweepSource {
			return source
		}
	}
	return SourceStatus{Source: SweepSource}
}

// Overdue reports whether a newer Report should exist by now. If so, the cluster's loop is stuck.
func (r *Report) Overdue(now time.Time) bool {
	const grace = 30 * time.Second
	return r.Tried && now.Sub(r.At) > r.Sweep().StaleAfter()+grace
}

// Fresh reports whether the Report's numbers are current.
func (r *Report) Fresh(now time.Time) bool { return r.Up && !r.Overdue(now) }

// SourceStatus is the health of a source, or of one app.
type SourceStatus struct {
	Source Source `json:"lane"`
	App    string `json:"app,omitempty"`
	// Up means that the latest attempt succeeded and is not stale.
	Up          bool          `json:"up"`
	LastSuccess time.Time     `json:"last_success,omitzero"`
	Period      time.Duration `json:"period_ns"`
	Took        time.Duration `json:"took_ns"`
	Failures    int64         `json:"failures"`
	Problem     *Problem      `json:"problem,omitempty"`
	// Note says, for the sweep, where its numbers come from and why.
	Note string `json:"note,omitempty"`
}

// Name is the source's name. For an app it is "app:" and the app's name.
func (s SourceStatus) Name() string {
	if s.App != "" {
		return string(s.Source) + ":" + s.App
	}
	return string(s.Source)
}

// StaleAfter is how long the source's data stays valid without a new answer.
func (s SourceStatus) StaleAfter() time.Duration {
	const periods, minimum = 3, 3 * time.Second // one slow reply must not make a fast source stale
	return max(periods*s.Period, minimum)
}

// QueueReport is one queue's state.
type QueueReport struct {
	Profile *Profile
	// Stats are from the latest sweep. Their counters never decrease.
	Stats QueueStats
	// Wait is the age of the oldest ready message. WaitAtLeast means that Wait is a lower bound,
	// because the message was already there when watching began.
	Wait        Maybe[time.Duration]
	WaitAtLeast bool
	// History is oldest first. Values change linearly between samples, and stay constant after the last.
	History []Sample
	// Lags is the same for a stream's lag.
	Lags    []LagSample
	Account Account
	// DeadLetters counts the messages that have reached a dead-letter queue, and never falls. Each is counted
	// once: for its source queue if that DLQ is shared and the source is known, and otherwise for the DLQ.
	// It starts again at 0 if a Report has not listed the queue.
	DeadLetters int64
	// Unknown holds the rules that could not judge it.
	Unknown RuleSet
	// Gap means that a limit cannot be judged at all. Unknown also has the rules that only lack history so far.
	Gap bool
}

// Judged reports whether the queue's depth is known, and every rule could judge it. Audit rules do not count.
func (q *QueueReport) Judged() bool { return q.Stats.Ready.Known && q.Unknown&^AuditRules == 0 }

// HasAccount reports whether the queue has an account that its counters keep up to date.
func (q *QueueReport) HasAccount() bool { return q.Account.Since != 0 && q.Stats.Counters.Known }

// Sample is a queue's numbers at one time. It is small and holds no pointer,
// because there are dozens for each queue. Its counters wrap around, so only
// their differences mean anything.
type Sample struct {
	// At is in Unix milliseconds.
	At      int64
	Ready   uint32
	Unacked uint32

	Published   uint32
	Delivered   uint32
	Completed   uint32
	Redelivered uint32
	// Wait is in seconds; negative is unknown.
	Wait float32
	// Counted is false if the counters were unknown.
	Counted bool
	// UnseenSeconds is the longest time without a sweep since the sample before, if that was unusually long.
	UnseenSeconds uint16
}

// TapReport is what one tap has counted since Thumper started.
type TapReport struct {
	Queue   QueueID  `json:"queue"`
	Problem *Problem `json:"problem,omitempty"`
	Totals  []Deaths `json:"totals"`
}

// Reloads is the status of config reloads.
type Reloads struct {
	// Failing means that the latest attempt failed, so an older config is running.
	Failing     bool
	Failures    int64
	LastSuccess time.Time
}
