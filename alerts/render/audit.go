package render

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/display/auditgroup"
	"github.com/thumper/thumper/model"
)

const (
	// A finding shows up to maxSummaries different summaries, and names as many queues for each as fit in maxNamesSize.
	maxSummaries = 3
	maxNamesSize = 400
	// maxAuditTextSize limits each text, so that the first finding always fits.
	maxAuditTextSize = 1000
	// auditRestSize is reserved for the line that counts the findings that did not fit, and names their rules.
	auditRestSize = 600
)

var commandElsewhere = Line{plain("The command is too long to show here. To get it, run "), {
	Text: "thumper check --all", Code: true,
}}

// audit lists an owner's new audit findings, and counts the fixed ones.
func (c *composer) audit() {
	findings, fixed := c.post.Audit, c.post.Fixed
	groups := auditgroup.ByCause(findings)
	var changes []string
	if len(groups) > 0 || fixed == 0 {
		changes = append(changes, plural(len(groups), "new finding"))
	}
	if fixed > 0 {
		changes = append(changes, number(fixed)+" fixed")
	}
	c.title("🔍", "Audit for "+c.post.Owner+": "+strings.Join(changes, ", "))
	c.addText(c.post.Note)
	page := c.auditURL()
	if len(groups) == 0 {
		if page != "" {
			c.seeAll(page, "thumper check")
		}
		return
	}
	c.addText("The broker or its clients are not set up as your contracts require.")
	c.reserve(seeAllSize+TextSize(page), func() { c.listAudit(inOrderOfImportance(groups)) })
	c.seeAll(page, "thumper check")
}

func (c *composer) auditURL() string {
	page, owner := display.PageURL(c.Links, model.Subject{}), ""
	if page == "" {
		return ""
	}
	if len(c.post.Audit) > 0 {
		owner = c.post.Audit[0].Owner
	}
	if owner == "" || slices.ContainsFunc(c.post.Audit, func(f *model.Finding) bool { return f.Owner != owner }) {
		return page + "audit"
	}
	return page + "audit?owner=" + url.QueryEscape(owner)
}

// inOrderOfImportance sorts by severity. Within a severity, every rule gets one place before any gets a second one,
// so that many findings of one rule do not hide another rule.
func inOrderOfImportance(groups []auditgroup.Group) []auditgroup.Group {
	slices.SortStableFunc(groups, func(a, b auditgroup.Group) int {
		return cmp.Or(b[0].Severity.Rank()-a[0].Severity.Rank(), len(b)-len(a))
	})
	var earlier [model.RuleCount]int
	turn := map[*model.Finding]int{}
	for _, g := range groups {
		turn[g[0]] = earlier[g[0].Rule]
		earlier[g[0].Rule]++
	}
	slices.SortStableFunc(groups, func(a, b auditgroup.Group) int {
		return cmp.Or(b[0].Severity.Rank()-a[0].Severity.Rank(), turn[a[0]]-turn[b[0]])
	})
	return groups
}

func (c *composer) listAudit(groups []auditgroup.Group) {
	var all list
	for _, f := range c.post.Audit {
		all.showCluster = all.showCluster || f.Subject.Cluster != c.post.Audit[0].Subject.Cluster
		all.add(heading{text: f.Rule.String()}, 0, item{subject: f.Place()})
	}
	c.Preview = all.preview()
	c.reserve(auditRestSize, func() {
		// One paragraph is kept for the rest, and one for the link.
		for len(groups) > 0 && len(c.Paragraphs) < maxParagraphs-2 && c.auditFinding(&all, groups[0]) {
			groups = groups[1:]
		}
	})
	var rules model.RuleSet
	rest := 0
	for _, g := range groups {
		rules, rest = rules|model.Rules(g[0].Rule), rest+len(g)
	}
	if rest > 0 {
		const maxRules = 10
		c.addParagraph(plain("And " + number(rest) + " more: " + display.SomeOf(rules.Names(), maxRules) + "."))
	}
}

// auditFinding writes one finding with its command, and reports whether it fit.
func (c *composer) auditFinding(all *list, g auditgroup.Group) bool {
	f, title := g.Finding(), Line{plain("▫️ "), bold(g[0].Rule.String())}
	if len(g) > 1 {
		title = append(title, plain(" · "+plural(len(g), "queue")))
	}
	lines := slices.Concat(summaryLines(all, g), adviceLines(g[0]))
	size := BlockSize + title.size() + commandElsewhere.size()
	for _, line := range lines {
		for i := range line {
			line[i].Text = clipToSize(line[i].Text, maxAuditTextSize)
		}
		size += line.size()
	}
	if size > c.free || !c.addParagraph(title...) {
		return false
	}
	for _, line := range lines {
		c.addLine(line...)
	}
	if f.Command != "" && !c.addCommand(f.Command) {
		c.addLine(commandElsewhere...)
	}
	return true
}

// summaryLines names some of the queues before each summary, and counts all the others.
func summaryLines(all *list, g auditgroup.Group) (lines []Line) {
	parts, rest := g.BySummary(), len(g)
	for _, part := range parts[:min(len(parts), maxSummaries)] {
		var names []string
		for size := 0; len(names) < len(part); {
			name := all.name(item{subject: part[len(names)].Place()})
			if size += TextSize(name + ", "); size > maxNamesSize && len(names) > 0 {
				break
			}
			names = append(names, name)
		}
		rest -= len(names)
		lines = append(lines, Line{plain("• " + strings.Join(names, ", ") + ": "), plain(part[0].Summary)})
	}
	if rest > 0 {
		lines = append(lines, Line{plain("and " + number(rest) + " more")})
	}
	return lines
}
