package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// mostRetryQueues bounds those whose way back is drawn under one work queue.
const mostRetryQueues = 5

func (p *page) block(b *block) {
	mark := "✓"
	if len(b.findings) > 0 {
		mark = "✗"
	} else if b.unowned {
		mark = "·"
	}
	if q := b.queue; q == nil {
		p.line(0, "%s %s", mark, p.title(b.subject))
	} else {
		about := []string{string(q.Type), string(q.Tier), cmp.Or(q.Contract, "no contract")}
		if q.Role != model.WorkRole && q.Role != model.StreamRole {
			about = slices.Insert(about, 0, string(q.Role))
		}
		p.line(0, "%s %s (%s)", mark, p.title(b.subject), strings.Join(about, ", "))
		p.path(q)
	}
	for _, f := range b.findings {
		p.finding(f)
	}
}

func (p *page) finding(f *Finding) {
	rule := f.Rule.String()
	if f.Queue != "" && f.Queue != f.Subject.Name {
		rule += " on " + f.Queue
	}
	p.line(4, "%s %s: %s", f.Severity, rule, f.Summary)
	for _, part := range [][2]string{{"Cause: ", f.Cause}, {"Fix: ", f.Fix}, {"$ ", f.Command}, {"Runbook: ", f.Runbook}} {
		if part[1] != "" {
			p.line(6, "%s%s", part[0], part[1])
		}
	}
}

// path draws where the queue's failures go, hop by hop.
func (p *page) path(q *Queue) {
	switch q.Role {
	case model.StreamRole:
		return
	case model.DeadLetterRole:
		if feeders := names(q.profile.SourceQueues); len(feeders) > 0 {
			p.line(4, "holds the failures of %s", p.some(feeders))
		}
		return
	}
	lines := failures(q.estate, q.profile)
	if len(lines) == 0 {
		lines = []string{"→ nowhere: no dead-letter exchange"}
	}
	p.line(4, "failures %s", lines[0])
	for _, line := range lines[1:] {
		p.line(4+len("failures "), "%s", line)
	}
}

func failures(estate *model.Inventory, work *model.Profile) (lines []string) {
	if work.DeadLetterRoute.Reach != model.ReachUnset {
		lines = topology.Draw(work.DeadLetterRoute)
	}
	byApp := func(id model.QueueID) {
		if !slices.Contains(work.DeadLetterRoute.Queues, id) {
			lines = append(lines, "→ queue "+id.Name+", put there by the application")
		}
	}
	for _, id := range work.RetryQueues[:min(len(work.RetryQueues), mostRetryQueues)] {
		byApp(id)
		lines = append(lines, wayBack(estate.Profile(id))...)
	}
	for _, id := range work.DeadLetterQueues {
		byApp(id)
	}
	for _, name := range topology.AppDeadLetterQueues(work.Contract, work.ID.Name) {
		if estate.Profile(model.QueueID{Vhost: work.ID.Vhost, Name: name}) == nil {
			lines = append(lines, "→ queue "+name+", once the application declares it")
		}
	}
	return lines
}

// wayBack draws what a retry queue does with a message.
func wayBack(retry *model.Profile) []string {
	if retry == nil || retry.DeadLetterRoute.Reach == model.ReachUnset {
		return nil
	}
	when := "each message's own TTL"
	if ttl := retry.Effective.MessageTTL; ttl.Known {
		when = display.Duration(topology.Millis(ttl.Value))
	}
	lines := []string{"  from " + retry.ID.Name + ", after " + when + ":"}
	for _, hop := range topology.Draw(retry.DeadLetterRoute) {
		lines = append(lines, "    "+hop)
	}
	return lines
}
