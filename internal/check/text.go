package check

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/terminal"
	"github.com/thumper/thumper/model"
)

// Unless all is asked for, an owner's section shows this much in full, and counts the rest.
const (
	mostOfOneRule = 5
	mostHealthy   = 10
	mostListed    = 20
)

// page is the report as it is being written.
type page struct {
	terminal.Text
	all bool
	// several means that a name needs its cluster.
	several bool
}

func (p *page) line(indent int, format string, args ...any) {
	p.Line(strings.Repeat(" ", indent)+format, args...)
}

func (p *page) gap() {
	if !strings.HasSuffix(p.String(), "\n\n") {
		p.WriteString("\n")
	}
}

// some lists names on one line, or all of them if asked.
func (p *page) some(names []string) string {
	if p.all {
		return strings.Join(names, ", ")
	}
	return display.SomeOf(names, 5)
}

// Text is the report for people. With all, nothing is left out.
func (r *Result) Text(all bool) string {
	p := &page{all: all, several: len(r.Clusters) > 1}
	if len(r.Clusters) == 0 {
		r.writeConfig(p)
		return p.String()
	}
	r.writeClusters(p)
	for _, s := range r.sections() {
		p.gap()
		p.section(s)
	}
	r.writeLooseEnds(p)
	p.gap()
	p.line(0, "%s", r.verdict())
	return p.String()
}

func count[T any](list []T, noun string) string { return display.Plural(int64(len(list)), noun) }

func (r *Result) writeConfig(p *page) {
	c := r.config
	p.line(0, "The config is valid: %s, %s, %s, %s.",
		count(c.Clusters, "cluster"), count(c.Routing.Owners, "owner"), count(c.Contracts.List, "contract"), count(c.Apps, "app"))
	var untold []string
	for _, owner := range c.Routing.Owners {
		if !owner.Notify || len(owner.Receivers) == 0 {
			untold = append(untold, owner.Name)
		}
	}
	if len(untold) > 0 {
		p.line(0, "Alerts go only to the log and the page for: %s.", p.some(untold))
	}
	r.writeLooseEnds(p)
}

func (r *Result) writeClusters(p *page) {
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
		if !c.Seen {
			about = []string{"could not be read"}
		}
		p.line(0, "Cluster %s: %s", c.Name, strings.Join(about, ", "))
	}
}

func (r *Result) writeLooseEnds(p *page) {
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
		idle = append(idle, fmt.Sprintf("%s: %s %s", c.Source, p.some(globs), why))
	}
	told := map[[2]string]bool{}
	for _, f := range r.Findings {
		if f.Rule == model.Blind {
			_, reason, _ := strings.Cut(f.Summary, ": ")
			told[[2]string{f.Cluster, reason}] = true
		}
	}
	for _, u := range r.Unseen {
		if told[[2]string{u.Cluster, u.Reason}] {
			continue
		}
		if p.several {
			u.Reason = u.Cluster + ": " + u.Reason
		}
		unseen = append(unseen, u.Error())
	}
	p.list("Contracts that apply to nothing", idle)
	p.list("Not seen", unseen)
	p.list("Notes", r.Notes)
}

func (p *page) list(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	p.gap()
	p.line(0, "%s", title)
	for i, text := range lines {
		if i == mostListed && !p.all {
			p.line(2, "and %d more; --all lists them", len(lines)-i)
			break
		}
		p.line(2, "%s", text)
	}
}

func (r *Result) verdict() string {
	if blind := r.Blind(); len(blind) > 0 {
		return "The check is incomplete: could not read " + strings.Join(blind, ", ") + "."
	}
	if len(r.Findings) == 0 {
		return "No findings."
	}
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

// title names a subject, with as much of its place as tells it from others.
func (p *page) title(s model.Subject) string {
	title := s.Name
	if s.Kind != model.QueueSubject {
		title = string(s.Kind) + " " + cmp.Or(s.Name, s.Cluster)
	}
	if s.Vhost != "" && s.Vhost != "/" {
		title += " in " + s.Vhost
	}
	if p.several && s.Kind != model.ClusterSubject {
		title += " on " + s.Cluster
	}
	return title
}
