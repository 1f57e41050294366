package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// In a list of up to maxDetailed items, each item has its own line with its detail.
	maxDetailed = 10
	// The preview names up to maxPreviewNames items. For a longer list, it counts up to maxPreviewGroups groups.
	maxPreviewNames  = 3
	maxPreviewGroups = 5
	// restSize is reserved for a line that counts the items that did not fit.
	restSize = 150
	// groupSize is reserved for each group: its heading, a few names and its count. None starts below minGroupSize.
	groupSize    = 1200
	minGroupSize = 1000
	// A group's advice displaces names only if it takes at most 1/adviceDivisor of the free space.
	adviceDivisor = 3
	// A group shows up to maxFixes different next steps, and names up to maxNamesPerFix items for each.
	maxFixes       = 4
	maxNamesPerFix = 3
	// maxSpanBytes is below the 3,000 characters that Slack allows in one text.
	maxSpanBytes = 2500
)

// list is items in groups, highest rank first.
type list struct {
	groups      []*group
	total       int
	showCluster bool
}

type group struct {
	heading
	rank  int
	items []item
}

type item struct {
	subject     model.Subject
	detail, fix string
	// brief is shown after the name if the list has no room for details.
	brief string
	// links are shown after the detail, if they have a URL.
	links Line
}

func (l *list) add(h heading, rank int, it item) {
	i := slices.IndexFunc(l.groups, func(g *group) bool { return g.heading == h })
	if i < 0 {
		i, l.groups = len(l.groups), append(l.groups, &group{heading: h, rank: rank})
	}
	l.groups[i].items = append(l.groups[i].items, it)
	l.total++
}

func (l *list) name(it item) string {
	var place []string
	if cluster := clusterOf(it.subject); l.showCluster && cluster != "" {
		place = append(place, cluster)
	}
	if vhost := it.subject.Vhost; vhost != "" && vhost != "/" {
		place = append(place, "vhost "+vhost)
	}
	name := shortName(display.SubjectName(it.subject))
	if it.subject.Drill() {
		name = drillPrefix + name
	}
	if len(place) > 0 {
		name += " (" + shortName(strings.Join(place, ", ")) + ")"
	}
	return name
}

func (l *list) briefName(it item) string {
	if it.brief == "" {
		return l.name(it)
	}
	return l.name(it) + " (" + it.brief + ")"
}

func (l *list) detailLine(it item) Line {
	line := Line{plain("• " + l.name(it) + ": " + it.detail)}
	for _, link := range it.links {
		if link.URL != "" {
			line = append(line, plain(" · "), link)
		}
	}
	return line
}

// preview is the list in one line.
func (l *list) preview() string {
	var parts []string
	for _, g := range l.groups {
		if l.total > maxPreviewNames {
			parts = append(parts, number(len(g.items))+" "+strings.ToLower(g.text))
			continue
		}
		for _, it := range g.items {
			parts = append(parts, l.name(it)+" ("+strings.ToLower(g.text)+")")
		}
	}
	return display.SomeOf(parts, maxPreviewGroups)
}

// estimate is about the size of the whole group, but at most maxSize.
func (l *list) estimate(g *group, maxSize int) int {
	size := groupSize
	for i := 0; i < len(g.items) && size < maxSize; i++ {
		size += TextSize(l.briefName(g.items[i]) + ", ")
		if l.total <= maxDetailed {
			size += BlockSize + TextSize(g.items[i].detail)
			for _, link := range g.items[i].links {
				size += TextSize(link.URL)
			}
		}
	}
	return min(size, maxSize)
}

// writeList names as many items as fit, and counts all the others.
func (m *Message) writeList(l *list) {
	slices.SortStableFunc(l.groups, func(a, b *group) int { return b.rank - a.rank })
	m.Preview = cmp.Or(m.Preview, l.preview())
	rest := l.total
	m.reserve(2*restSize+BlockSize, func() {
		for i, g := range l.groups {
			// A large group leaves each later group the space that it needs, up to an equal share.
			share, needed, written := m.free/(len(l.groups)-i), 0, false
			for _, later := range l.groups[i+1:] {
				needed += l.estimate(later, share)
			}
			if m.free >= minGroupSize {
				m.reserve(min(needed, m.free-groupSize), func() { written = m.writeGroup(l, g) })
			}
			if !written {
				return
			}
			rest -= len(g.items)
		}
	})
	if rest > 0 {
		m.addParagraph(plain("And " + number(rest) + " more in other groups."))
	}
}

// writeGroup reports whether the group's heading fit. The heading counts all items, named or not.
func (m *Message) writeGroup(l *list, g *group) bool {
	if !m.addParagraph(plain(g.icon+" "), bold(g.text), plain(" · "+number(len(g.items)))) {
		return false
	}
	detailed := l.total <= maxDetailed || len(g.items) == 1
	rest, advice := g.items, l.advice(g, detailed)
	m.reserve(restSize, func() {
		for detailed && len(rest) > 0 && m.addLine(l.detailLine(rest[0])...) {
			rest = rest[1:]
		}
		adviceSize := slices.Concat(advice...).size() + SpanSize
		if len(advice) == 0 || adviceSize > m.free/adviceDivisor {
			adviceSize = 0
		}
		m.reserve(adviceSize, func() { rest = m.writeNames(l, rest) })
	})
	if len(rest) > 0 {
		m.addText("and " + number(len(rest)) + " more")
	}
	for _, line := range advice {
		m.addLine(line...)
	}
	return true
}

// advice gives the group's next steps. If they differ, each names its items, and if there are many, all are left out.
// If the items have no details, the first one is given as an example.
func (l *list) advice(g *group, detailed bool) (lines []Line) {
	if first := g.items[0]; first.fix != "" && !detailed {
		lines = append(lines, Line{plain("For example, " + l.name(first) + ": " + first.detail)})
	}
	var fixes []string
	names := map[string][]string{}
	for _, it := range g.items {
		if it.fix == "" {
			continue
		}
		if names[it.fix] == nil {
			fixes = append(fixes, it.fix)
		}
		if len(fixes) > maxFixes {
			return lines
		}
		names[it.fix] = append(names[it.fix], l.name(it))
	}
	for _, fix := range fixes {
		label := "Next step"
		if len(names[fix]) < len(g.items) {
			label += " for " + display.SomeOf(names[fix], maxNamesPerFix)
		}
		lines = append(lines, Line{bold(label + ": "), plain(fix)})
	}
	return lines
}

// writeNames writes one line with as many names as fit, and returns the other items.
func (m *Message) writeNames(l *list, items []item) (rest []item) {
	line, separator := Line{{}}, ""
	free := m.free - line.size()
	for rest = items; len(rest) > 0; rest, separator = rest[1:], ", " {
		name := separator + l.briefName(rest[0])
		free -= TextSize(name)
		if free < SpanSize {
			break
		}
		if len(line[len(line)-1].Text)+len(name) > maxSpanBytes {
			line, free = append(line, Span{}), free-SpanSize
		}
		line[len(line)-1].Text += name
	}
	if len(rest) == len(items) || !m.addLine(line...) {
		return items
	}
	return rest
}
