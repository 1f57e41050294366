// Package auditgroup shows the audit findings that have the same cause as one finding with one command.
//
// Rules, metrics, silences and the ledger keep one finding for each queue. A list is first filtered and then
// grouped, so a group's command never changes a queue that the reader was not shown.
package auditgroup

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// MaxPastedBytes is the longest command that is shown for copying. A terminal may cut a line after 4,095 bytes.
const MaxPastedBytes = 4000

// Group is one owner's findings with the same cause. It is never empty.
type Group []*model.Finding

// cause is what the findings of a group have in common. Their summaries can differ, because those hold the evidence.
type cause struct {
	rule                  model.Rule
	hasCommand, notifyOff bool
	severity              model.Severity
	cluster, owner, part  string
	cause, fix, runbook   string
	// app is set if the finding is about what an app does with the queue.
	app string
}

// index numbers causes in the order in which they first appear.
type index struct {
	numbers map[cause]int
	count   int
	// last saves most map lookups, because neighbouring queues are often alike.
	last [model.RuleCount]struct {
		cause  cause
		number int
	}
}

func (x *index) number(f *model.Finding) int {
	if f.Queue == "" {
		x.count++
		return x.count - 1
	}
	c := cause{
		rule: f.Rule, hasCommand: f.Command != "", severity: f.Severity, cluster: f.Subject.Cluster, owner: f.Owner,
		part: f.Part, cause: f.Cause, fix: f.Fix, runbook: f.Runbook, notifyOff: f.NotifyOff,
	}
	if f.Subject.Kind != model.QueueSubject {
		c.app = f.Subject.Name
	}
	last := &x.last[f.Rule]
	if last.number > 0 && last.cause == c {
		return last.number - 1
	}
	n, ok := x.numbers[c]
	if !ok {
		n, x.numbers[c] = x.count, x.count
		x.count++
	}
	last.cause, last.number = c, n+1
	return n
}

// ByCause groups findings, in the order of each group's first finding.
func ByCause(findings []*model.Finding) (groups []Group) {
	x := index{numbers: map[cause]int{}}
	for _, f := range findings {
		n := x.number(f)
		if n == len(groups) {
			groups = append(groups, nil)
		}
		groups[n] = append(groups[n], f)
	}
	return groups
}

// Count returns the number of groups of one owner, or of all owners for "".
func Count(findings []*model.Finding, owner string) int {
	x := index{numbers: map[cause]int{}}
	for _, f := range findings {
		if owner == "" || f.Owner == owner {
			x.number(f)
		}
	}
	return x.count
}

// Finding returns the first finding, with the command for the whole group.
func (g Group) Finding() model.Finding {
	f := *g[0]
	if len(g) == 1 || f.Command == "" {
		return f
	}
	var fixed int
	f.Command, fixed = rabbitmqctl.Combine(g)
	if fixed < len(g) {
		f.Fix += fmt.Sprintf(" One command fixes %s of the %s queues. After it, run thumper check again for the others.",
			humanize.Comma(int64(fixed)), humanize.Comma(int64(len(g))))
	}
	return f
}

// BySummary splits the group into parts with the same summary.
func (g Group) BySummary() (parts []Group) {
	at := map[string]int{}
	for _, f := range g {
		if _, ok := at[f.Summary]; !ok {
			at[f.Summary], parts = len(parts), append(parts, nil)
		}
		parts[at[f.Summary]] = append(parts[at[f.Summary]], f)
	}
	return parts
}

// Queue is one queue of a group, as JSON shows it.
type Queue struct {
	Vhost   string `json:"vhost"`
	Name    string `json:"name"`
	Summary string `json:"summary"`
}

// Queues lists the group's queues. The result is never nil, because JSON would write that as null.
func (g Group) Queues() []Queue {
	queues := make([]Queue, 0, len(g))
	for _, f := range g {
		if f.Queue != "" {
			queues = append(queues, Queue{f.Vhost, f.Queue, f.Summary})
		}
	}
	return queues
}
