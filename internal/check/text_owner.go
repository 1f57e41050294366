package check

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// ownerSection is one owner's part of the report.
type ownerSection struct {
	queues, findings int
	// blocks with findings come first, worst first.
	blocks []*subjectBlock
	index  map[model.Subject]*subjectBlock
	// shared findings are about several queues, or about queues with no owner. They come before the blocks.
	shared []*Finding
}

// subjectBlock is one subject: a work queue with its retry and dead-letter queues, a node or an app.
type subjectBlock struct {
	subject model.Subject
	// queue is nil for other subjects, and for a queue that is missing.
	queue    *Queue
	findings []*Finding
	// shared are the rules of its findings that are shown before the blocks.
	shared model.RuleSet
	// unjudged means that something is unknown about one of its queues.
	unjudged bool
}

func (b *subjectBlock) rank() int {
	if b.unjudged {
		return 1
	}
	return 0
}

// ownerSections groups the findings and queues by owner.
func (r *Result) ownerSections() map[string]*ownerSection {
	workQueues := map[model.Subject]*Queue{}
	for i, q := range r.Queues {
		if q.profile.Subject.Name == q.Name {
			workQueues[q.profile.Subject] = &r.Queues[i]
		}
	}
	sections := map[string]*ownerSection{}
	place := func(owner string, subject model.Subject) (*ownerSection, *subjectBlock) {
		if sections[owner] == nil {
			sections[owner] = &ownerSection{index: map[model.Subject]*subjectBlock{}}
		}
		s := sections[owner]
		if s.index[subject] == nil {
			s.index[subject] = &subjectBlock{subject: subject, queue: workQueues[subject]}
			s.blocks = append(s.blocks, s.index[subject])
		}
		return s, s.index[subject]
	}
	for i, f := range r.Findings {
		s, b := place(f.Owner, f.Subject)
		s.findings++
		if len(f.group) == 1 && f.Rule != model.Unowned {
			b.findings = append(b.findings, &r.Findings[i])
			continue
		}
		s.shared = append(s.shared, &r.Findings[i])
		for _, member := range f.group {
			_, b := place(f.Owner, member.Subject)
			b.shared |= model.Rules(f.Rule)
		}
	}
	for _, q := range r.Queues {
		s, b := place(q.Owner, q.profile.Subject)
		b.unjudged = b.unjudged || q.unjudged
		s.queues++
	}
	return sections
}

func (p *printer) ownerSection(owner string, s *ownerSection) {
	found := "no findings"
	if s.findings > 0 {
		found = display.Plural(int64(s.findings), "finding")
	}
	heading := "Owner " + owner + ": " + display.Plural(int64(s.queues), "queue") + ", " + found
	p.line(0, "%s", heading)
	const maxWidth = 80
	p.line(0, "%s", strings.Repeat("─", min(len(heading), maxWidth)))

	// Each rule is shown in full a few times, so that thousands of findings of one rule do not hide another rule.
	var shown [model.RuleCount]int
	var skipped [model.RuleCount][]string
	underLimit := func(f *Finding) bool { return shown[f.Rule] < maxShownPerRule }
	for _, f := range s.shared {
		if p.all || underLimit(f) {
			p.sharedFinding(f)
			p.blankLine()
		} else {
			skipped[f.Rule] = append(skipped[f.Rule], p.title(f.group[0].Place()))
		}
		shown[f.Rule]++
	}
	var healthy []*subjectBlock
	for _, b := range s.blocks {
		show := p.all || slices.ContainsFunc(b.findings, underLimit)
		for _, f := range b.findings {
			shown[f.Rule]++
			if !show {
				skipped[f.Rule] = append(skipped[f.Rule], p.title(b.subject))
			}
		}
		if len(b.findings) == 0 {
			healthy = append(healthy, b)
		} else if show {
			p.subjectBlock(b)
			p.blankLine()
		}
	}
	for rule, titles := range skipped {
		if len(titles) > 0 {
			p.line(0, "✗ %s, %s (--all shows each): %s", model.Rule(rule), count(titles, "more time"),
				p.shortList(slices.Compact(titles)))
		}
	}
	if slices.ContainsFunc(skipped[:], func(titles []string) bool { return titles != nil }) {
		p.blankLine()
	}
	// Queues that could not be judged come first, so that the count of the rest does not hide them.
	slices.SortStableFunc(healthy, func(a, b *subjectBlock) int { return b.rank() - a.rank() })
	for i, b := range healthy {
		if i == maxHealthyShown && !p.all {
			p.line(0, "  and %s with no other finding (--all shows each)", count(healthy[i:], "more queue"))
			break
		}
		p.subjectBlock(b)
	}
}

// sharedFinding names the finding's queues once for each different summary.
func (p *printer) sharedFinding(f *Finding) {
	queues := count(f.group, "queue")
	if f.NotifyOff {
		queues += " (" + display.NotifyOff + ")"
	}
	p.line(0, "✗ %s %s on %s", f.Severity, f.Rule, queues)
	parts := f.group.BySummary()
	for i, part := range parts {
		if i == maxShownPerRule && !p.all {
			p.line(4, "and %s (--all shows each)", count(slices.Concat(parts[i:]...), "more queue"))
			break
		}
		titles := make([]string, len(part))
		for n, member := range part {
			titles[n] = p.title(member.Place())
		}
		p.line(4, "%s: %s", p.shortList(titles), part[0].Summary)
	}
	p.advice(f)
}
