package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/display/auditgroup"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// maxRetryQueuesShown limits the retry queues that are drawn under one work queue.
const maxRetryQueuesShown = 5

func (p *printer) subjectBlock(b *subjectBlock) {
	mark := "✓"
	switch {
	case len(b.findings) > 0 || b.shared&^model.Rules(model.Unowned) != 0:
		mark = "✗"
	case b.unjudged:
		mark = "?"
	case b.shared != 0:
		mark = "·"
	}
	q := b.queue
	if q == nil {
		p.line(0, "%s %s", mark, p.title(b.subject))
	} else {
		about := []string{string(q.Type), string(q.Tier), cmp.Or(q.Contract, "no contract")}
		if q.Role != model.WorkRole && q.Role != model.StreamRole {
			about = slices.Insert(about, 0, string(q.Role))
		}
		if q.NotifyOff {
			about = append(about, display.NotifyOff)
		}
		p.line(0, "%s %s (%s)", mark, p.title(b.subject), strings.Join(about, ", "))
		p.path(q)
		p.roles(q)
		if q.Unknown != nil {
			p.line(4, "not judged: %s", strings.Join(q.Unknown, ", "))
		}
	}
	for i, f := range b.findings {
		if i == maxListLines && !p.all {
			p.line(4, "and %s; --all lists them", count(b.findings[i:], "more finding"))
			break
		}
		p.finding(f)
	}
	if b.shared != 0 {
		p.line(4, "see above: %s", strings.Join(b.shared.Names(), ", "))
	}
}

func (p *printer) finding(f *Finding) {
	rule := f.Rule.String()
	if f.Queue != "" && f.Queue != f.Subject.Name {
		rule += " on " + f.Queue
	}
	p.line(4, "%s %s: %s", f.Severity, rule, f.Summary)
	p.advice(f)
}

func (p *printer) advice(f *Finding) {
	command := [2]string{"$", f.Command}
	if len(f.Command) > auditgroup.MaxPastedBytes && !p.all {
		command = [2]string{"Command:", "it is long; --all shows it."}
	}
	details := [][2]string{{"Cause:", f.Cause}, {"Fix:", f.Fix}, command, {"Runbook:", f.Runbook}}
	for _, detail := range details {
		if detail[1] != "" {
			p.line(6, "%s %s", detail[0], detail[1])
		}
	}
}

// roles says why the queue and its retry and dead-letter queues have their roles, unless the path shows that.
func (p *printer) roles(q *Queue) {
	related := slices.Concat(q.profile.RetryQueues, q.profile.DeadLetterQueues)
	profiles := []*model.Profile{q.profile}
	for _, id := range related[:min(len(related), maxRetryQueuesShown)] {
		if other := q.inventory.Profile(id); other != nil && other.Subject == q.profile.Subject {
			profiles = append(profiles, other)
		}
	}
	for _, profile := range profiles {
		switch profile.RoleReason.Evidence {
		case model.NoOtherRole, model.IsStream, model.GetsFailuresOf, model.GetsDelayedFrom, model.NamedAsDLQ:
		default:
			p.line(4, "%s is a %s queue: %s", profile.ID.Name, profile.Role, display.RoleReason(profile))
		}
	}
}

// path draws where the queue's failures go, hop by hop.
func (p *printer) path(q *Queue) {
	switch q.Role {
	case model.StreamRole:
		return
	case model.DeadLetterRole:
		if sources := names(q.profile.SourceQueues); len(sources) > 0 {
			p.line(4, "holds the failures of %s", p.shortList(sources))
		}
		return
	}
	lines := failureLines(q.inventory, q.profile)
	if reason := q.profile.UnresolvedReason; reason != "" && len(q.profile.DeadLetterRoute.Hops) == 0 {
		lines[0] = "? " + reason
	}
	if len(lines) == 0 {
		lines = []string{"→ nowhere: no dead-letter exchange"}
	}
	p.line(4, "failures %s", lines[0])
	for _, line := range lines[1:] {
		p.line(4+len("failures "), "%s", line)
	}
}

func failureLines(inventory *model.Inventory, work *model.Profile) (lines []string) {
	if work.DeadLetterRoute.Reach != model.ReachUnset {
		lines = topology.Draw(work.DeadLetterRoute)
	}
	byApp := func(id model.QueueID) {
		if !slices.Contains(work.DeadLetterRoute.Queues, id) {
			lines = append(lines, "→ queue "+id.Name+", put there by the application")
		}
	}
	for _, id := range work.RetryQueues[:min(len(work.RetryQueues), maxRetryQueuesShown)] {
		if !slices.Contains(work.DeadLetterRoute.Queues, id) {
			lines = append(lines, "→ queue "+id.Name+", if the application delays them there")
		}
		lines = append(lines, retryLines(inventory.Profile(id))...)
	}
	for _, id := range work.DeadLetterQueues {
		byApp(id)
	}
	for _, name := range work.AppDeadLetterQueues() {
		if inventory.Profile(model.QueueID{Vhost: work.ID.Vhost, Name: name}) == nil {
			lines = append(lines, "→ queue "+name+", once the application declares it")
		}
	}
	return lines
}

// retryLines draws where a retry queue sends a message, and when.
func retryLines(retry *model.Profile) []string {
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
