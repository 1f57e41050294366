package notify

import (
	"context"
	"log/slog"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// logLine says that a finding has fired, or that an owner's incident has closed. Every replica logs
// these, even if the incident is silenced or folded. They are written outside the planner's lock.
type logLine struct {
	level slog.Level
	text  string
	attrs []slog.Attr
	// saved is the write that it waits for, so that what was logged is still reported after a crash.
	saved pendingWrite
}

// addLogged records that a rule was logged for an owner, and returns the rules that were logged before.
func (c *cluster) addLogged(subject model.Subject, f *model.TrackedFinding) model.RuleSet {
	byOwner := c.logged[subject]
	if byOwner == nil {
		byOwner = map[string]model.RuleSet{}
		c.logged[subject] = byOwner
	}
	before := byOwner[f.Owner]
	byOwner[f.Owner] |= model.Rules(f.Rule)
	return before
}

// logIncident adds a line for each rule of the incident that was not logged yet, and for its end.
func (p *planner) logIncident(now time.Time, c *cluster, incident *model.Incident) {
	add := func(level slog.Level, text, owner, rules string, details ...slog.Attr) {
		s := incident.Subject
		attrs := []slog.Attr{slog.String("owner", owner), slog.String("rule", rules), slog.String("subject", s.Name)}
		attrs = append(append(attrs, details...), slog.String("cluster", s.Cluster), slog.String("vhost", s.Vhost))
		if incident.FoldedInto != nil {
			attrs = append(attrs, slog.String("caused_by", incident.FoldedInto.Name))
		}
		attrs = slices.DeleteFunc(attrs, func(a slog.Attr) bool { return a.Value.String() == "" })
		p.logLines = append(p.logLines, logLine{level, text, attrs, p.nextWrite(now)})
	}
	for i := range incident.Findings {
		f := &incident.Findings[i]
		logged := c.addLogged(incident.Subject, f)
		if logged.Has(f.Rule) {
			continue
		}
		level, text := slog.LevelWarn, "incident opened"
		if incident.Notice() {
			level, text = slog.LevelInfo, "notice"
		} else if logged != 0 {
			text = "incident widened"
		}
		add(level, text, f.Owner, f.Rule.String(),
			slog.String("severity", string(f.Severity)), slog.String("summary", f.Summary), slog.String("fix", f.Fix))
	}
	if incident.Open() {
		return
	}
	delete(c.logged, incident.Subject)
	if incident.Notice() {
		return
	}
	lasted := slog.String("lasted", display.Duration(incident.Duration()))
	for _, owner := range incident.Owners {
		level, outcome := slog.LevelInfo, incident.Outcome
		if part := filterFindings(incident, func(f *model.TrackedFinding) bool { return f.Owner == owner }); part != nil {
			outcome = part.Outcome
		}
		if outcome.Ending == model.Lost {
			level = slog.LevelWarn
		}
		add(level, "incident resolved", owner, ruleList(incident, owner), append(outcomeAttrs(outcome), lasted)...)
	}
}

func outcomeAttrs(o model.Outcome) []slog.Attr {
	attrs := []slog.Attr{slog.String("ending", string(o.Ending))}
	if o.MessageCount > 0 {
		attrs = append(attrs, slog.Int64("message_count", o.MessageCount), slog.String("loss_causes", display.Causes(o)))
	}
	return attrs
}

func ruleList(incident *model.Incident, owner string) string {
	var names []string
	for i := range incident.Findings {
		if f := &incident.Findings[i]; f.Owner == owner && !slices.Contains(names, f.Rule.String()) {
			names = append(names, f.Rule.String())
		}
	}
	return strings.Join(names, ",")
}

// markLogged keeps a restart from logging again what had fired before it.
func (c *cluster) markLogged() {
	for _, s := range c.stored {
		for i := range s.Timers {
			if t := &s.Timers[i]; t.State == model.Firing {
				c.addLogged(s.Subject, &t.TrackedFinding)
			}
		}
		for _, f := range s.Episode.Ended {
			c.addLogged(s.Subject, &f)
		}
	}
}

func (n *Notifier) writeIncidentLog() {
	var lines []logLine
	n.locked(func(p *planner) {
		ready := sort.Search(len(p.logLines), func(i int) bool { return p.waitsFor(time.Now(), p.logLines[i].saved) })
		lines, p.logLines = p.logLines[:ready], slices.Clone(p.logLines[ready:])
	})
	for _, line := range lines {
		n.log.LogAttrs(context.Background(), line.level, line.text, line.attrs...)
	}
}
