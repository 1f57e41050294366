package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/terminal"
	"github.com/thumper/thumper/model"
)

// Without --all, the text shows this much in full, and counts the rest.
const (
	maxShownPerRule = 5
	maxHealthyShown = 10
	maxListLines    = 20
	maxNamesListed  = 5
)

// printer builds the text report.
type printer struct {
	terminal.Text
	all bool
	// showCluster is set if there are several clusters, so that names need their cluster.
	showCluster bool
}

func (p *printer) line(indent int, format string, args ...any) {
	p.Line(strings.Repeat(" ", indent)+format, args...)
}

func (p *printer) blankLine() {
	if !strings.HasSuffix(p.String(), "\n\n") {
		p.WriteString("\n")
	}
}

// shortList lists a few names on one line, or all of them with --all.
func (p *printer) shortList(names []string) string {
	if p.all {
		return strings.Join(names, ", ")
	}
	return display.SomeOf(names, maxNamesListed)
}

// Text is the report for people. If all is set, nothing is left out.
func (r *Result) Text(all bool) string {
	p := &printer{all: all, showCluster: len(r.Clusters) > 1}
	if len(r.Clusters) == 0 {
		r.writeConfig(p)
		return p.String()
	}
	r.writeClusters(p)
	sections := r.ownerSections()
	for _, owner := range slices.Sorted(maps.Keys(sections)) {
		p.blankLine()
		p.ownerSection(owner, sections[owner])
	}
	r.writeRemarks(p)
	p.blankLine()
	if slices.ContainsFunc(r.Queues, func(q Queue) bool { return q.profile.Limits().Lost.Known }) {
		p.line(0, "max_lost was not checked: only thumper serve can find lost messages.")
	}
	if slices.ContainsFunc(r.Queues, func(q Queue) bool { return q.profile.Contract.MaxDeadLetters.OfArrivals() }) {
		p.line(0, "A rate or a share in max_dead_letters was not checked: only thumper serve can count arrivals.")
	}
	if len(r.Findings) > 0 {
		p.line(0, "To read about a rule, run for example: %s", display.RuleCommand(r.Findings[0].Rule))
	}
	p.line(0, "%s", r.summaryLine())
	return p.String()
}

func count[T any](list []T, noun string) string { return display.Plural(int64(len(list)), noun) }

func (r *Result) writeConfig(p *printer) {
	c := r.config
	p.line(0, "The config is valid: %s, %s, %s, %s.", count(c.Clusters, "cluster"),
		count(c.Routing.Owners, "owner"), count(c.Contracts.List, "contract"), count(c.Apps, "app"))
	var withoutReceiver []string
	for _, owner := range c.Routing.Owners {
		if !owner.Notify || len(owner.Receivers) == 0 {
			withoutReceiver = append(withoutReceiver, owner.Name)
		}
	}
	if len(withoutReceiver) > 0 {
		p.line(0, "Alerts go only to the log and the page for: %s.", p.shortList(withoutReceiver))
	}
	r.writeRemarks(p)
}

func (r *Result) writeClusters(p *printer) {
	queues := map[string]int64{}
	for _, q := range r.Queues {
		queues[q.Cluster]++
	}
	for _, c := range r.Clusters {
		about := []string{display.Plural(queues[c.Name], "queue")}
		if c.Definitions != "" {
			about[0] += " in " + c.Definitions
		}
		if c.Version != (model.Version{}) {
			about = append(about, "RabbitMQ "+c.Version.String())
		}
		if v := c.TargetVersion; v != (model.Version{}) {
			about = append(about, fmt.Sprintf("judged as %d.%d would run it", v.Major, v.Minor))
		}
		if !c.Seen && c.Definitions == "" {
			about = []string{"could not be read"}
		}
		p.line(0, "Cluster %s: %s", c.Name, strings.Join(about, ", "))
		if c.Numbers != "" {
			p.line(2, "%s", c.Numbers)
		}
		if c.StatisticsNeedless {
			p.line(2, "No limit in a contract needs the management statistics. "+
				"Turning them off would lose only the rules no-confirms, blocked-connections and partition.")
			p.line(2, "That saves the broker work: management_agent.disable_metrics_collector = true")
		}
	}
}

func (r *Result) writeRemarks(p *printer) {
	var idle, unseen []string
	for _, c := range r.IdleContracts {
		why := "matches no queue"
		if c.Shadowed {
			why = "is shadowed: another contract wins each of its queues"
		}
		var globs []string
		for _, glob := range c.Queues {
			globs = append(globs, string(glob))
		}
		idle = append(idle, fmt.Sprintf("%s: %s %s", c.Source, p.shortList(globs), why))
	}
	reportedAsBlind := map[[2]string]bool{}
	for _, f := range r.Findings {
		if f.Rule == model.Blind {
			_, reason, _ := strings.Cut(f.Summary, ": ")
			reportedAsBlind[[2]string{f.Cluster, reason}] = true
		}
	}
	for _, u := range r.Unseen {
		if reportedAsBlind[[2]string{u.Cluster, u.Reason}] {
			continue
		}
		if p.showCluster {
			u.Reason = u.Cluster + ": " + u.Reason
		}
		unseen = append(unseen, u.Error())
	}
	p.list("Contracts that apply to nothing", idle)
	p.list("Not seen", unseen)
	p.list("Notes", r.Notes)
}

func (p *printer) list(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	p.blankLine()
	p.line(0, "%s", title)
	for i, text := range lines {
		if i == maxListLines && !p.all {
			p.line(2, "and %d more; --all lists them", len(lines)-i)
			break
		}
		p.line(2, "%s", text)
	}
}

func (r *Result) summaryLine() string {
	missing := r.Incomplete()
	switch {
	case missing != "" && r.Clusters[0].Definitions != "" && len(r.Findings) > 0:
		return r.findingCounts() + " The check is incomplete: " + missing + "."
	case missing != "":
		return "The check is incomplete: " + missing + "."
	case len(r.Findings) == 0:
		return "No findings."
	}
	return r.findingCounts()
}

func (r *Result) findingCounts() string {
	bySeverity := map[model.Severity]int64{}
	for _, f := range r.Findings {
		bySeverity[f.Severity]++
	}
	var parts []string
	for _, severity := range []model.Severity{model.Critical, model.Warning, model.Info} {
		if n := bySeverity[severity]; n > 0 {
			parts = append(parts, humanize.Comma(n)+" "+string(severity))
		}
	}
	return count(r.Findings, "finding") + ": " + strings.Join(parts, ", ") + "."
}

func (p *printer) title(s model.Subject) string { return display.SubjectTitle(s, p.showCluster) }
