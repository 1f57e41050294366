package slack

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// mostDetailed is the longest list in which each entry gets a line of evidence.
	mostDetailed = 10
	// tallyCost is held back for a line that counts what was left out.
	tallyCost = 300
	// groupCost is the least that a group is given: its heading, a few names and its count.
	groupCost = 1200
)

// listing is a long list in groups.
type listing []*group

type group struct {
	icon, heading string
	rank          int
	entries       []entry
}

type entry struct {
	subject     model.Subject
	withCluster bool
	finding     *model.Finding
	// outcome is set once an incident has closed.
	outcome string
}

func (l *listing) add(icon, heading string, rank int, e entry) {
	i := slices.IndexFunc(*l, func(g *group) bool { return g.heading == heading && g.icon == icon })
	if i < 0 {
		i = slices.IndexFunc(*l, func(g *group) bool { return g.rank < rank })
		if i < 0 {
			i = len(*l)
		}
		*l = slices.Insert(*l, i, &group{icon: icon, heading: heading, rank: rank})
	}
	(*l)[i].entries = append((*l)[i].entries, e)
}

func (l listing) size() (n int) {
	for _, g := range l {
		n += len(g.entries)
	}
	return n
}

// summary is the list in one line: names if they are few, else counts.
func (l listing) summary() string {
	var parts []string
	for _, g := range l {
		if l.size() > 3 {
			parts = append(parts, humanize.Comma(int64(len(g.entries)))+" "+strings.ToLower(g.heading))
			continue
		}
		for _, e := range g.entries {
			parts = append(parts, e.name()+" ("+strings.ToLower(g.heading)+")")
		}
	}
	return display.SomeOf(parts, 5)
}

func (e entry) name() string {
	var where []string
	if e.withCluster && e.subject.Cluster != "" && e.subject.Kind != model.ClusterSubject {
		where = append(where, e.subject.Cluster)
	}
	if e.subject.Vhost != "" && e.subject.Vhost != "/" {
		where = append(where, "vhost "+e.subject.Vhost)
	}
	name := shortName(Name(e.subject))
	if e.subject.Drill() {
		name = "[DRILL] " + name
	}
	if len(where) > 0 {
		name += " (" + shortName(strings.Join(where, ", ")) + ")"
	}
	return name
}

func (e entry) detail() string {
	if e.outcome != "" || e.finding == nil {
		return e.outcome
	}
	return e.finding.Summary
}

// list names as many entries as fit, and counts all the others.
func (m *message) list(groups listing) {
	detailed, shown := groups.size() <= mostDetailed, 0
	m.keeping(tallyCost+blockCost, func() {
		for i, g := range groups {
			// A large group leaves each later one what it needs, up to an even share.
			share, reserve := m.room/(len(groups)-i), 0
			for _, later := range groups[i+1:] {
				reserve += later.need(share, detailed)
			}
			written := false
			if m.room >= groupCost*5/6 {
				m.keeping(min(reserve, m.room-groupCost), func() { written = m.group(g, detailed || len(g.entries) == 1) })
			}
			if !written {
				return
			}
			shown++
		}
	})
	if rest := groups[shown:]; len(rest) > 0 {
		m.start(plain("And " + humanize.Comma(int64(rest.size())) + " more under other headings."))
	}
}

// need is about what the whole group takes, or most if that is less.
func (g *group) need(most int, detailed bool) int {
	need := groupCost
	for i := 0; i < len(g.entries) && need < most; i++ {
		need += textCost(g.entries[i].name()) + len(", ")
		if detailed {
			need += 3*spanCost + textCost(g.entries[i].detail())
		}
	}
	return min(need, most)
}

// group writes one group, whose heading counts all its entries, named or not.
func (m *message) group(g *group, detailed bool) (written bool) {
	named, advice, adviceCost := 0, g.advice(detailed), 0
	for _, l := range advice {
		adviceCost += l.cost()
	}
	m.keeping(tallyCost/2, func() {
		written = m.start(plain(g.icon+" "), strong(g.heading), plain(" · "+humanize.Comma(int64(len(g.entries)))))
		if !written {
			return
		}
		for detailed && named < len(g.entries) && m.add(plain("• "+g.entries[named].name()+": "+g.entries[named].detail())) {
			named++
		}
		if adviceCost > m.room/3 { // names matter more
			adviceCost = 0
		}
		m.keeping(adviceCost, func() { named += m.names(g.entries[named:]) })
	})
	if !written {
		return false
	}
	if rest := len(g.entries) - named; rest > 0 {
		m.add(plain("and " + humanize.Comma(int64(rest)) + " more"))
	}
	for _, l := range advice {
		m.add(l...)
	}
	return true
}

// advice is the evidence of the group's first entry, unless each has its own, and the next step.
func (g *group) advice(detailed bool) (lines []line) {
	lead := g.entries[0]
	if lead.outcome != "" || lead.finding == nil {
		return nil
	}
	if !detailed {
		lines = append(lines, line{plain("For example, " + lead.name() + ": " + lead.detail())})
	}
	if lead.finding.Fix != "" {
		lines = append(lines, line{strong("Next step" + forFirst(g) + ": "), plain(lead.finding.Fix)})
	}
	return lines
}

// forFirst says whose advice it is, where the group's entries do not all have the same.
func forFirst(g *group) string {
	lead := g.entries[0]
	if slices.ContainsFunc(g.entries, func(e entry) bool { return e.finding.Fix != lead.finding.Fix }) {
		return " for " + lead.name()
	}
	return ""
}

// names writes one line of as many names as fit, and returns how many.
func (m *message) names(entries []entry) int {
	const longestSpan = 2500
	var spans line
	var text strings.Builder
	cost, n := 2*spanCost, 0
	for ; n < len(entries); n++ {
		name := entries[n].name()
		if n > 0 {
			name = ", " + name
		}
		if text.Len()+len(name) > longestSpan {
			spans = append(spans, span{text: text.String()})
			text.Reset()
			cost += spanCost
		}
		cost += textCost(name)
		if cost > m.room-spanCost {
			break
		}
		text.WriteString(name)
	}
	if n == 0 || !m.add(append(spans, span{text: text.String()})...) {
		return 0
	}
	return n
}
