package wire

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Status is a summary of the whole service.
type Status struct {
	At time.Time `json:"at"`
	// OK means that no incident is open, everything can be seen and judged, and notifications work.
	OK bool `json:"ok"`
	// Blind means that something cannot be seen, so there may be incidents that nobody knows about.
	Blind bool `json:"blind"`
	// Open counts incidents, and Critical and Warning count those of that severity.
	Open     int `json:"open_incidents"`
	Critical int `json:"critical_incidents"`
	Warning  int `json:"warning_incidents"`
	// Unjudged counts the queues with a contract that some rule could not judge.
	Unjudged int `json:"unjudged_queues"`
	// Pending counts breaches that have not lasted long enough to fire.
	Pending  int             `json:"pending_findings"`
	Audit    int             `json:"audit_findings"`
	Silences int             `json:"silences"`
	Leader   bool            `json:"leader"`
	Clusters []ClusterStatus `json:"clusters"`
	// Problems are the first things that keep Thumper from seeing or from notifying.
	Problems []Problem `json:"problems"`
}

// Headline is the status in one line. It says that there are no incidents only if that is known.
func (s Status) Headline() string {
	open := display.Plural(int64(s.Open), "open incident")
	switch {
	case s.Critical > 0:
		return fmt.Sprintf("%s, %s critical", open, humanize.Comma(int64(s.Critical)))
	case s.Open > 0:
		return open
	case s.Blind:
		return "Unknown: Thumper cannot see everything"
	case s.Unjudged > 0:
		return "Unknown: " + display.Plural(int64(s.Unjudged), "queue") + " could not be judged"
	case len(s.Problems) == 1 && s.Problems[0].What == History:
		return "No open incidents, but the history cannot be saved"
	case !s.OK:
		return "No open incidents, but there is a problem with notifications"
	}
	return "No open incidents"
}

// ClusterStatus is a summary of one cluster.
type ClusterStatus struct {
	Name string `json:"name"`
	// Up is false while its numbers are stale or missing.
	Up        bool         `json:"up"`
	LastSweep time.Time    `json:"last_sweep,omitzero"`
	Broker    model.Broker `json:"broker"`
	Queues    int          `json:"queues"`
	Nodes     int          `json:"nodes"`
	// Unknown counts, by rule, the subjects that could not be judged.
	Unknown map[model.Rule]int `json:"unknown"`
}

// Problem is something that Thumper cannot see or do.
type Problem struct {
	// Cluster is empty for a problem with notifications.
	Cluster string `json:"cluster,omitempty"`
	// What is one of the constants below, or the name of a source or a receiver.
	What string `json:"what"`
	model.Problem
}

// Values of Problem.What.
const (
	WholeCluster  = "cluster"
	PartOfCluster = "part"
	Ledger        = "ledger"
	History       = "history"
)

// Title says in a few words what the problem is about.
func (p Problem) Title() string {
	switch {
	case p.What == Ledger:
		return "Cannot save the ledger"
	case p.What == History:
		return "Cannot save the history"
	case p.Cluster == "":
		return "Cannot notify through " + p.What
	case p.What == WholeCluster:
		return "Cannot see cluster " + p.Cluster
	case p.What == PartOfCluster:
		return "Cannot see part of " + p.Cluster
	}
	return fmt.Sprintf("Cannot see part of %s (%s)", p.Cluster, p.What)
}

// SourceStatus is the health of one source of one cluster.
type SourceStatus struct {
	Cluster string `json:"cluster"`
	model.SourceStatus
}

// Title is the source's name for people.
func (s SourceStatus) Title() string {
	if s.App != "" {
		return "app " + s.App
	}
	return string(s.Source)
}

// Condition is "up", "failing", "waiting" or "stale".
func (s SourceStatus) Condition() string {
	switch {
	case s.Up:
		return "up"
	case s.Problem != nil:
		return "failing"
	case s.LastSuccess.IsZero():
		return "waiting"
	}
	return "stale"
}
