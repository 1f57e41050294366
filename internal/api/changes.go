package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	prommodel "github.com/prometheus/common/model"

	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

func (s *Server) addSilence(r *http.Request, v *View, c Caller) (any, error) {
	var request wire.SilenceRequest
	if err := decodeBody(r, &request); err != nil {
		return nil, err
	}
	added, err := parseSilence(request, v.Now)
	if err != nil {
		return nil, err
	}
	added.By = c.author(request.By)
	if err := cmp.Or(silence.Validate(v.Now, added), v.checkNames(added.Selector)); err != nil {
		return nil, err
	}
	if len(added.Owners) == 0 && !c.Admin() {
		added.Owners = []string{c.Owner}
	}
	if !c.isAllOf(added.Owners) {
		return nil, errorf(http.StatusForbidden, "this token silences only what belongs to %s", c.Owner)
	}
	if added.Subject != "" {
		if err := v.checkOwnersOf(v.incident(added.Subject), added.Owners, c); err != nil {
			return nil, err
		}
	}
	if added, err = s.Notifier.Silence(added); err != nil {
		return nil, err
	}
	return wire.SilenceReply{Silence: added, Matches: v.countMatches(added.Selector)}, nil
}

// countMatches counts the findings that a silence covers.
// The silence of an incident also covers the symptoms of the owners that it names, unless it names rules.
func (v *View) countMatches(s model.Selector) (n int) {
	symptoms := map[model.Subject]bool{}
	if s.Subject != "" && len(s.Owners) > 0 && len(s.Rules) == 0 {
		for symptom := range v.symptomsOf(v.incident(s.Subject).Subject) {
			symptoms[symptom.Subject] = true
		}
	}
	anySubject := s
	anySubject.Subject = ""
	for _, f := range v.Findings(&Filter{}) {
		if s.Match(&f.Finding) || symptoms[f.Subject] && anySubject.Match(&f.Finding) {
			n++
		}
	}
	return n
}

// checkOwnersOf rejects an owner who has neither a finding in the incident, nor a symptom of it.
func (v *View) checkOwnersOf(incident *model.Incident, owners []string, c Caller) error {
	known := slices.Clone(incident.Owners)
	for symptom := range v.symptomsOf(incident.Subject) {
		known = append(known, symptom.Owners...)
	}
	slices.Sort(known)
	known = slices.Compact(known)
	status := http.StatusForbidden
	if c.Admin() {
		status = http.StatusBadRequest
	}
	for _, owner := range owners {
		if !slices.Contains(known, owner) {
			return errorf(status, "%s has no finding in this incident and no symptom of it; its owners are: %s",
				owner, display.SomeOf(known, maxChoicesShown))
		}
	}
	return nil
}

func parseSilence(r wire.SilenceRequest, now time.Time) (model.Silence, error) {
	s := model.Silence{Reason: strings.TrimSpace(r.Reason), Starts: r.Starts.UTC(), Ends: r.Ends.UTC()}
	s.Owners, s.Subject = r.Owners, r.Subject
	s.Queues, s.Cluster, s.Vhost = globs(r.Queues), globs(r.Cluster), globs(r.Vhost)
	for _, name := range r.Rules {
		rule, ok := model.ParseRule(name)
		if !ok {
			return s, unknownValue("rule", name, choices["rule"])
		}
		s.Rules = append(s.Rules, rule)
	}
	if s.Starts.IsZero() {
		s.Starts = now.UTC()
	}
	if (r.For == "") == s.Ends.IsZero() {
		return s, invalid(`a silence needs one expiry: either for, such as "2h", or ends`)
	}
	if r.For != "" {
		length, err := prommodel.ParseDuration(r.For)
		if err != nil {
			return s, invalid("for: %q is not a duration such as 30m, 1h30m or 2d", r.For)
		}
		s.Ends = s.Starts.Add(time.Duration(length))
	}
	return s, nil
}

func globs(patterns []string) (out model.Globs) {
	for _, pattern := range patterns {
		out = append(out, model.Glob(pattern))
	}
	return out
}

// checkNames rejects a selector with a misspelled name, which would match nothing.
func (v *View) checkNames(s model.Selector) error {
	if s.Subject != "" && v.incident(s.Subject) == nil {
		return errorf(http.StatusNotFound, "no incident %q is open", s.Subject)
	}
	for _, owner := range s.Owners {
		if err := v.checkChoice("owner", owner); err != nil {
			return err
		}
	}
	for _, cluster := range s.Cluster {
		if !slices.ContainsFunc(v.Choices("cluster"), cluster.Match) {
			return unknownValue("cluster", string(cluster), v.Choices("cluster"))
		}
	}
	return nil
}

func (s *Server) removeSilence(r *http.Request, v *View, c Caller) (any, error) {
	id, silences := r.PathValue("id"), v.notifier.Silences
	i := slices.IndexFunc(silences, func(s model.Silence) bool { return s.ID == id })
	if i < 0 {
		return nil, errorf(http.StatusNotFound, "no silence has the ID %q; it may have ended", id)
	}
	if !c.isAllOf(v.ownersCovered(silences[i])) {
		return nil, errorf(http.StatusForbidden, "this token removes only silences that cover %s alone", c.Owner)
	}
	return nil, s.Notifier.Unsilence(id)
}

// ownersCovered is empty if the silence covers all owners.
func (v *View) ownersCovered(s model.Silence) []string {
	if incident := v.incident(s.Subject); len(s.Owners) == 0 && incident != nil {
		return incident.Owners
	}
	return s.Owners
}

// MayEndSilence reports whether the caller may remove the silence.
func (v *View) MayEndSilence(s model.Silence) bool {
	return v.Caller != nil && !silence.IsMaintenance(s.ID) && v.Caller.isAllOf(v.ownersCovered(s))
}

func (s *Server) acknowledge(r *http.Request, v *View, c Caller) (any, error) {
	var request wire.AcknowledgeRequest
	if err := decodeBody(r, &request); err != nil {
		return nil, err
	}
	if err := silence.ValidateAuthor(request.By); err != nil {
		return nil, err
	}
	incident, owner := v.incident(request.Subject), request.Owner
	if !c.Admin() {
		owner = cmp.Or(owner, c.Owner)
	}
	switch {
	case request.Subject == "":
		return nil, invalid("subject is required: the key of an open incident")
	case incident == nil:
		return nil, errorf(http.StatusNotFound, "no incident %q is open", request.Subject)
	case !c.isAllOf([]string{owner}):
		return nil, errorf(http.StatusForbidden, "this token acknowledges only for %s", c.Owner)
	case owner != "":
		if err := cmp.Or(v.checkChoice("owner", owner), v.checkOwnersOf(incident, []string{owner}, c)); err != nil {
			return nil, err
		}
	}
	return nil, s.Notifier.Acknowledge(request.Subject, owner, c.author(request.By), request.Reason)
}
