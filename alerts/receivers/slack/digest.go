package slack

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// seeAllCost is held back for the line that says where the whole list is.
const seeAllCost = 450

// digest is one message for many incidents.
func (m *message) digest(kind notify.Kind) {
	incidents := m.post.Incidents
	total, open := int64(len(incidents)), count(incidents, (*model.Incident).Open)
	words := display.Plural(total, "incident") + " for " + m.post.Owner
	mark, explanation := severityIcon(worst(incidents)), ""
	switch kind {
	case notify.FirstStart:
		mark, words = "📋", "Already wrong when Thumper started: "+words
		explanation = "These will alert only if they get worse."
	case notify.Standing:
		mark, words = "📋", "Dead letters still waiting: "+display.Plural(total, "queue")+" of "+m.post.Owner
		explanation = "No more are arriving. Replay or discard them to take them off this daily list."
	case notify.Escalated:
		words = "Escalated: " + words
	}
	if open == 0 {
		var how string
		mark, how = ended(incidents)
		words, explanation = how+": "+display.Plural(total, "incident")+" for "+m.post.Owner, ""
	}
	m.title(mark, words)
	if explanation != "" {
		m.add(plain(explanation))
	}
	m.overview(incidents, kind != notify.FirstStart && kind != notify.Standing)
}

// overview is the body of any message about several incidents.
func (m *message) overview(incidents []model.Incident, buttons bool) {
	first := slices.MinFunc(incidents, func(a, b model.Incident) int { return a.Since.Compare(b.Since) })
	m.add(plain(tally(incidents)), plain(" · first began "), date(first.Since))
	m.note()
	if buttons {
		m.offerButtons(incidents)
	}
	m.keeping(seeAllCost, func() { m.roster(incidents) })
	m.seeAll("thumper status")
}

// tally counts the incidents by state.
func tally(incidents []model.Incident) string {
	var facts []string
	state := func(word string, is func(*model.Incident) bool) {
		if n := count(incidents, is); n > 0 {
			facts = append(facts, humanize.Comma(n)+" "+word)
		}
	}
	for _, severity := range []model.Severity{model.Critical, model.Warning, model.Info} {
		state(string(severity), func(in *model.Incident) bool { return in.Open() && in.Severity == severity })
	}
	state("ended", func(in *model.Incident) bool { return !in.Open() })
	state("unknown now", unknown)
	state("silenced", func(in *model.Incident) bool { return in.Open() && in.SilencedBy != nil })
	var takers []string
	for i := range incidents {
		if ack := incidents[i].Acknowledged; ack != nil && incidents[i].Open() {
			takers = append(takers, shortName(ack.By))
		}
	}
	slices.Sort(takers)
	state("acknowledged by "+display.SomeOf(slices.Compact(takers), 2), func(in *model.Incident) bool { return in.Open() && in.Acknowledged != nil })
	if cluster := onlyCluster(incidents); cluster != "" {
		facts = append(facts, "cluster "+cluster)
	}
	return strings.Join(facts, " · ")
}

// roster lists incidents under their leading rule, the worst first and the closed last.
func (m *message) roster(incidents []model.Incident) {
	var groups listing
	manyClusters := onlyCluster(incidents) == ""
	for i := range incidents {
		in := &incidents[i]
		item := entry{subject: in.Subject, withCluster: manyClusters}
		if len(in.Findings) > 0 {
			item.finding = &in.Findings[0].Finding
			if picked := about(in.Findings, m.post.Rules); m.post.Rules != 0 {
				item.finding = &picked[0].Finding
			}
		}
		switch {
		case !in.Open():
			item.outcome = outcome(in) + peak(in)
			groups.add(icon(in), ending(in), 0, item)
		case item.finding == nil:
			groups.add(icon(in), "open", in.Severity.Rank(), item)
		default:
			groups.add(icon(in), item.finding.Rule.String(), in.Severity.Rank(), item)
		}
	}
	if m.preview == "" {
		m.preview = groups.summary()
	}
	m.list(groups)
}

func peak(in *model.Incident) string {
	if len(in.Findings) == 0 {
		return ""
	}
	f := &in.Findings[0]
	if f.Unit == "" {
		return " It was " + f.Rule.String() + "."
	}
	return " It was " + f.Rule.String() + ", peak " + display.Value(f.Unit, max(f.Peak, f.Value)) + "."
}

// audit is an owner's audit findings, or what has changed among them.
func (m *message) audit() {
	var changes []string
	if n := len(m.post.Audit); n > 0 || m.post.Fixed == 0 {
		changes = append(changes, display.Plural(int64(n), "new finding"))
	}
	if m.post.Fixed > 0 {
		changes = append(changes, humanize.Comma(int64(m.post.Fixed))+" fixed")
	}
	m.title("🔍", "Audit for "+m.post.Owner+": "+strings.Join(changes, ", "))
	m.note()
	if len(m.post.Audit) == 0 {
		return
	}
	m.add(plain("The set-up does not keep these promises of your contracts."))
	var groups listing
	first := m.post.Audit[0].Subject.Cluster
	manyClusters := slices.ContainsFunc(m.post.Audit, func(f *model.Finding) bool { return f.Subject.Cluster != first })
	for _, f := range m.post.Audit {
		subject := f.Subject
		if f.Queue != "" {
			subject = model.Subject{Kind: model.QueueSubject, Cluster: subject.Cluster, Vhost: f.Vhost, Name: f.Queue}
		}
		groups.add("▫️", f.Rule.String(), f.Severity.Rank(), entry{subject: subject, withCluster: manyClusters, finding: f})
	}
	m.preview = groups.summary()
	m.keeping(seeAllCost, func() { m.list(groups) })
	m.seeAll("thumper check")
}

// seeAll says where the whole list is.
func (m *message) seeAll(command string) {
	if page := webAddress(display.PageURL(m.links, model.Subject{})); page == "" || !m.start(span{text: "See all in Thumper", url: page}) {
		m.start(plain("See all with "), code(command))
	}
}

func count(incidents []model.Incident, is func(*model.Incident) bool) (n int64) {
	for i := range incidents {
		if is(&incidents[i]) {
			n++
		}
	}
	return n
}

// worst is the highest severity among the open incidents.
func worst(incidents []model.Incident) (severity model.Severity) {
	for i := range incidents {
		if in := &incidents[i]; in.Open() {
			severity = model.Worse(severity, in.Severity)
		}
	}
	return severity
}

// onlyCluster is the cluster of all the incidents, if they share one.
func onlyCluster(incidents []model.Incident) string {
	cluster := incidents[0].Subject.Cluster
	if count(incidents, func(in *model.Incident) bool { return in.Subject.Cluster != cluster }) > 0 {
		return ""
	}
	return cluster
}
