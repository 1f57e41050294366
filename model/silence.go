package model

import (
	"slices"
	"time"
)

// Selector selects findings. Every field that is set must match.
type Selector struct {
	Cluster Globs    `json:"cluster,omitempty"`
	Vhost   Globs    `json:"vhost,omitempty"`
	Queues  Globs    `json:"queues,omitempty"`
	Owners  []string `json:"owners,omitempty"`
	Rules   []Rule   `json:"rules,omitempty"`
	// Subject is a Subject.Key, for the silence of one incident.
	Subject string `json:"subject,omitempty"`
}

// Match reports whether the selector matches f. A queue glob also matches the findings
// of that queue's retry and dead-letter queues.
func (s Selector) Match(f *Finding) bool {
	return s.Cluster.Match(f.Subject.Cluster) &&
		(len(s.Vhost) == 0 || f.Vhost != "" && s.Vhost.Match(f.Vhost)) &&
		(len(s.Queues) == 0 || f.Queue != "" && s.Queues.Match(f.Queue) ||
			f.Subject.Kind == QueueSubject && s.Queues.Match(f.Subject.Name)) &&
		(len(s.Owners) == 0 || slices.Contains(s.Owners, f.Owner)) &&
		(len(s.Rules) == 0 || slices.Contains(s.Rules, f.Rule)) &&
		(s.Subject == "" || s.Subject == f.Subject.Key())
}

// Silence stops notifications about findings until it ends. The findings are still shown.
type Silence struct {
	ID string `json:"id"`
	Selector
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	Starts time.Time `json:"starts"`
	Ends   time.Time `json:"ends"`
}

// Maintenance is a silence that recurs every week.
type Maintenance struct {
	Name string
	Selector
	// Days are those on which the window opens; none means every day.
	Days []time.Weekday
	// Start is the time on the wall clock in Zone, counted from midnight.
	Start    time.Duration
	Duration time.Duration
	Zone     *time.Location
}

// Acknowledgement records that someone is working on an incident.
type Acknowledgement struct {
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason,omitempty"`
}
