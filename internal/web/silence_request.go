package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	prommodel "github.com/prometheus/common/model"

	"github.com/thumper/thumper/model"
)

// SilenceRequest asks for a silence. It needs something to match, a reason, and For or Ends.
type SilenceRequest struct {
	Owners  []string `json:"owners,omitempty"`
	Queues  []string `json:"queues,omitempty"`
	Rules   []string `json:"rules,omitempty"`
	Cluster []string `json:"cluster,omitempty"`
	Vhost   []string `json:"vhost,omitempty"`
	// Subject is an open incident's key.
	Subject string `json:"subject,omitempty"`

	Reason string    `json:"reason"`
	By     string    `json:"by,omitempty"`
	For    string    `json:"for,omitempty"`
	Starts time.Time `json:"starts,omitzero"`
	Ends   time.Time `json:"ends,omitzero"`
}

func (m *moment) silenceFor(request SilenceRequest, c caller) (silence model.Silence, err error) {
	if silence.Selector, err = m.selector(request, c); err != nil {
		return silence, err
	}
	if silence.Starts, silence.Ends, err = request.period(m.now); err != nil {
		return silence, err
	}
	silence.Reason = strings.TrimSpace(request.Reason)
	switch {
	case silence.Reason == "":
		return silence, invalid("a silence needs a reason, for whoever wonders why it is quiet")
	case utf8.RuneCountInString(silence.Reason) > maxReason:
		return silence, invalid("the reason is longer than %d characters", maxReason)
	}
	silence.By, err = signature(request.By, c)
	return silence, err
}

func (r SilenceRequest) period(now time.Time) (starts, ends time.Time, err error) {
	starts, ends = r.Starts, r.Ends
	if starts.IsZero() {
		starts = now
	}
	if (r.For == "") == ends.IsZero() {
		return starts, ends, invalid(`a silence needs one expiry: either for, such as "2h", or ends`)
	}
	if r.For != "" {
		length, err := prommodel.ParseDuration(r.For)
		if err != nil {
			return starts, ends, invalid("for: %q is not a duration such as 30m, 1h30m or 2d", r.For)
		}
		ends = starts.Add(time.Duration(length))
	}
	if !ends.After(starts) || !ends.After(now) || ends.UTC().Year() > 9999 {
		return starts, ends, invalid("a silence must end after it starts, and in the future")
	}
	return starts.UTC(), ends.UTC(), nil
}

func globs(patterns []string) (out model.Globs) {
	for _, pattern := range patterns {
		out = append(out, model.Glob(pattern))
	}
	return out
}

// check refuses a request that would match everything by oversight, or nothing by a slip of the pen.
func (m *moment) check(r SilenceRequest) error {
	all := slices.Concat(r.Owners, r.Queues, r.Rules, r.Cluster, r.Vhost)
	switch {
	case len(all) == 0 && r.Subject == "":
		return invalid("say what to silence: an owner, a queue, a rule, a cluster, a vhost or a subject")
	case slices.Contains(all, ""):
		return invalid("an owner, queue, rule, cluster or vhost is empty")
	case len(all) > maxMatches:
		return invalid("a silence takes at most %d owners, queues, rules, clusters and vhosts in all; use a glob", maxMatches)
	case r.Subject != "" && m.incident(r.Subject) == nil:
		return refuse(http.StatusNotFound, "no incident %q is open", r.Subject)
	}
	var problems []error
	for _, owner := range r.Owners {
		problems = append(problems, m.checkChoice("owner", owner))
	}
	for _, rule := range r.Rules {
		problems = append(problems, m.checkChoice("rule", rule))
	}
	for _, cluster := range r.Cluster {
		if !slices.ContainsFunc(m.known("cluster"), model.Glob(cluster).Match) {
			problems = append(problems, unknown("cluster", cluster, m.known("cluster")))
		}
	}
	return cmp.Or(problems...)
}

func (m *moment) selector(r SilenceRequest, c caller) (model.Selector, error) {
	s := model.Selector{Owners: r.Owners, Queues: globs(r.Queues), Cluster: globs(r.Cluster), Vhost: globs(r.Vhost), Subject: r.Subject}
	if err := m.check(r); err != nil {
		return s, err
	}
	for _, name := range r.Rules {
		rule, _ := model.ParseRule(name)
		s.Rules = append(s.Rules, rule)
	}
	if len(s.Owners) == 0 && !c.everything {
		s.Owners = []string{c.owner}
	}
	if !c.alone(s.Owners) || s.Subject != "" && !c.among(m.incident(s.Subject).Owners) {
		return s, refuse(http.StatusForbidden, "this token silences only what belongs to %s", c.owner)
	}
	return s, nil
}
