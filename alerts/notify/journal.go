package notify

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/thumper/thumper/alerts/tracker"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// logged is the rules that the log has named for an open incident, by owner.
type logged map[string]model.RuleSet

// entry is a line for the log: a finding that has fired, or with none an owner's incident that has closed.
// Every replica logs these, whatever is silenced, folded or sent.
type entry struct {
	incident *model.Incident
	finding  *model.TrackedFinding
	owner    string
	first    bool
}

// log appends what is new about the incident.
func (c *cluster) log(entries []entry, incident *model.Incident) []entry {
	known := c.logged[incident.Subject]
	for i := range incident.Findings {
		f := &incident.Findings[i]
		if known[f.Owner].Has(f.Rule) {
			continue
		}
		if known == nil {
			known = logged{}
			c.logged[incident.Subject] = known
		}
		entries = append(entries, entry{incident: incident, finding: f, owner: f.Owner, first: known[f.Owner] == 0})
		known[f.Owner] |= model.Rules(f.Rule)
	}
	if !incident.Open() {
		delete(c.logged, incident.Subject)
		for _, owner := range incident.Owners {
			entries = append(entries, entry{incident: incident, owner: owner})
		}
	}
	return entries
}

// recallLogged keeps a restart from logging again what had fired before it.
func (c *cluster) recallLogged(s *tracker.SavedSubject) {
	known := logged{}
	for i := range s.Timers {
		if t := &s.Timers[i]; t.State == model.Firing {
			known[t.Owner] |= model.Rules(t.Rule)
		}
	}
	for i := range s.Episode.Ended {
		known[s.Episode.Ended[i].Owner] |= model.Rules(s.Episode.Ended[i].Rule)
	}
	if len(known) > 0 {
		c.logged[s.Subject] = known
	}
}

func (e entry) write(log *slog.Logger) {
	incident, f := e.incident, e.finding
	level, text := slog.LevelInfo, "incident resolved"
	attrs := []slog.Attr{slog.String("owner", e.owner), slog.String("rule", e.rules()), slog.String("subject", incident.Subject.Name)}
	if f == nil {
		attrs = append(attrs, slog.String("ending", string(incident.Ending)), slog.String("lasted", display.Duration(incident.Closed.Sub(incident.Since))))
	} else {
		level, text = slog.LevelWarn, "incident opened"
		if !e.first {
			text = "incident widened"
		}
		attrs = append(attrs, slog.String("severity", string(f.Severity)), slog.String("summary", f.Summary), slog.String("fix", f.Fix))
	}
	attrs = append(attrs, slog.String("cluster", incident.Subject.Cluster), slog.String("vhost", incident.Subject.Vhost))
	if incident.FoldedInto != nil {
		attrs = append(attrs, slog.String("caused_by", incident.FoldedInto.Name))
	}
	log.LogAttrs(context.Background(), level, text, slices.DeleteFunc(attrs, func(a slog.Attr) bool { return a.Value.String() == "" })...)
}

func (e entry) rules() string {
	if e.finding != nil {
		return e.finding.Rule.String()
	}
	var names []string
	for i := range e.incident.Findings {
		if f := &e.incident.Findings[i]; f.Owner == e.owner && !slices.Contains(names, f.Rule.String()) {
			names = append(names, f.Rule.String())
		}
	}
	return strings.Join(names, ",")
}
