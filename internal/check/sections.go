package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// section is all that concerns one owner.
type section struct {
	owner            string
	queues, findings int
	// blocks with findings come first, worst first.
	blocks []*block
	index  map[model.Subject]*block
	// unowned findings mostly say the same, so they are listed together.
	unowned []*Finding
}

// block is one subject: a work queue with its retry and dead-letter queues, a node, an app.
type block struct {
	subject model.Subject
	// queue is nil for other subjects, and for a queue that is missing.
	queue    *Queue
	findings []*Finding
	unowned  bool
}

func (r *Result) sections() (sections []*section) {
	heads := map[model.Subject]*Queue{}
	for i, q := range r.Queues {
		if q.profile.Subject.Name == q.Name {
			heads[q.profile.Subject] = &r.Queues[i]
		}
	}
	byOwner := map[string]*section{}
	of := func(owner string) *section {
		if byOwner[owner] == nil {
			byOwner[owner] = &section{owner: owner, index: map[model.Subject]*block{}}
		}
		return byOwner[owner]
	}
	for i, f := range r.Findings {
		s := of(f.Owner)
		b := s.block(f.Subject, heads)
		s.findings++
		if f.Rule == model.Unowned {
			b.unowned, s.unowned = true, append(s.unowned, &r.Findings[i])
		} else {
			b.findings = append(b.findings, &r.Findings[i])
		}
	}
	for _, q := range r.Queues {
		s := of(q.Owner)
		s.queues++
		s.block(q.profile.Subject, heads)
	}
	for _, owner := range slices.Sorted(maps.Keys(byOwner)) {
		sections = append(sections, byOwner[owner])
	}
	return sections
}

func (s *section) block(subject model.Subject, heads map[model.Subject]*Queue) *block {
	if s.index[subject] == nil {
		s.index[subject] = &block{subject: subject, queue: heads[subject]}
		s.blocks = append(s.blocks, s.index[subject])
	}
	return s.index[subject]
}

func (p *page) section(s *section) {
	found := "no findings"
	if s.findings > 0 {
		found = display.Plural(int64(s.findings), "finding")
	}
	heading := "Owner " + s.owner + ": " + display.Plural(int64(s.queues), "queue") + ", " + found
	p.line(0, "%s", heading)
	p.line(0, "%s", strings.Repeat("─", min(len(heading), 80)))

	// Each rule is shown in full a few times, so a rare one is never lost among thousands of a common one.
	var shown [model.RuleCount]int
	var skipped [model.RuleCount][]string
	var healthy []*block
	for _, b := range s.blocks {
		fresh := p.all || slices.ContainsFunc(b.findings, func(f *Finding) bool { return shown[f.Rule] < mostOfOneRule })
		for _, f := range b.findings {
			shown[f.Rule]++
			if !fresh {
				skipped[f.Rule] = append(skipped[f.Rule], p.title(b.subject))
			}
		}
		if len(b.findings) == 0 {
			healthy = append(healthy, b)
		} else if fresh {
			p.block(b)
			p.gap()
		}
	}
	for rule, titles := range skipped {
		if len(titles) > 0 {
			p.line(0, "✗ %s, %s (--all shows each): %s", model.Rule(rule), count(titles, "more time"), p.some(slices.Compact(titles)))
		}
	}
	if slices.ContainsFunc(skipped[:], func(titles []string) bool { return titles != nil }) {
		p.gap()
	}
	p.unowned(s.unowned)
	for i, b := range healthy {
		if i == mostHealthy && !p.all {
			p.line(0, "  and %s with nothing else to report (--all shows each)", count(healthy[i:], "more queue"))
			break
		}
		p.block(b)
	}
}

func (p *page) unowned(findings []*Finding) {
	var kinds []*Finding
	titles := map[string][]string{}
	for _, f := range findings {
		if titles[f.Summary] == nil {
			kinds = append(kinds, f)
		}
		titles[f.Summary] = append(titles[f.Summary], p.title(f.Subject))
	}
	for _, f := range kinds {
		p.line(0, "✗ No owner: %s", p.some(titles[f.Summary]))
		p.finding(f)
		p.gap()
	}
}
