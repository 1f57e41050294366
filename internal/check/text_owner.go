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
	// unowned findings are mostly identical, so they are listed together.
	unowned []*Finding
}

// subjectBlock is one subject: a work queue with its retry and dead-letter queues, a node or an app.
type subjectBlock struct {
	subject model.Subject
	// queue is nil for other subjects, and for a queue that is missing.
	queue    *Queue
	findings []*Finding
	unowned  bool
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
		if f.Rule == model.Unowned {
			b.unowned, s.unowned = true, append(s.unowned, &r.Findings[i])
		} else {
			b.findings = append(b.findings, &r.Findings[i])
		}
	}
	for _, q := range r.Queues {
		s, _ := place(q.Owner, q.profile.Subject)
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
	p.unowned(s.unowned)
	for i, b := range healthy {
		if i == maxHealthyShown && !p.all {
			p.line(0, "  and %s with nothing else to report (--all shows each)", count(healthy[i:], "more queue"))
			break
		}
		p.subjectBlock(b)
	}
}

func (p *printer) unowned(findings []*Finding) {
	var kinds []*Finding
	titles := map[string][]string{}
	for _, f := range findings {
		if titles[f.Summary] == nil {
			kinds = append(kinds, f)
		}
		titles[f.Summary] = append(titles[f.Summary], p.title(f.Subject))
	}
	for _, f := range kinds {
		p.line(0, "✗ No owner: %s", p.shortList(titles[f.Summary]))
		p.finding(f)
		p.blankLine()
	}
}
