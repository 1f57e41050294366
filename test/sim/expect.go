package sim

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

func (s *Cluster) Findings(rule model.Rule) []model.TrackedFinding {
	r := s.Loop.Report()
	found := slices.DeleteFunc(slices.Clone(r.Findings), func(f model.TrackedFinding) bool { return f.Rule != rule })
	for _, f := range r.Audit {
		if f.Rule == rule {
			found = append(found, model.TrackedFinding{Finding: *f, State: model.Firing})
		}
	}
	return found
}

// ExpectFiring expects exactly one finding of the rule, firing and in breach now, whose summary has the words.
func (s *Cluster) ExpectFiring(rule model.Rule, words ...string) model.TrackedFinding {
	s.Helper()
	found := s.Findings(rule)
	if len(found) != 1 || found[0].State != model.Firing || found[0].Clearing || found[0].Unknown {
		s.Fatalf("want %s firing once, got %+v", rule, found)
	}
	for _, word := range words {
		if !strings.Contains(found[0].Summary, word) {
			s.Errorf("%s says %q, without %q", rule, found[0].Summary, word)
		}
	}
	if found[0].Fix == "" {
		s.Errorf("%s gives no next step", rule)
	}
	return found[0]
}

// ExpectNoFinding expects no finding of the rule now.
func (s *Cluster) ExpectNoFinding(rule model.Rule) {
	s.Helper()
	if found := s.Findings(rule); len(found) > 0 {
		s.Fatalf("want no %s, got %q (%s)", rule, found[0].Summary, found[0].State)
	}
}

// ExpectQuiet expects that no incident has ever opened, and that the rule is ok now.
func (s *Cluster) ExpectQuiet(rule model.Rule) {
	s.Helper()
	for _, incident := range s.Opened {
		s.Errorf("false alarm: %s: %s", incident.Findings[0].Rule, incident.Findings[0].Summary)
	}
	s.ExpectNoFinding(rule)
	if s.Loop.Report().Unknown[rule] > 0 {
		s.Errorf("%s is unknown, want ok", rule)
	}
}

// ExpectFiringUnknown expects the rule's incident to be still open, with no verdict.
func (s *Cluster) ExpectFiringUnknown(rule model.Rule) {
	s.Helper()
	if found := s.Findings(rule); len(found) != 1 || found[0].State != model.Firing || !found[0].Unknown {
		s.Fatalf("want %s firing and unknown, got %+v", rule, found)
	}
}

// ExpectUnknown expects no finding of the rule, and an unknown verdict.
func (s *Cluster) ExpectUnknown(rule model.Rule) {
	s.Helper()
	s.ExpectNoFinding(rule)
	if s.Loop.Report().Unknown[rule] == 0 {
		s.Errorf("%s is ok, want unknown", rule)
	}
}

// Account is what has become of the messages of a queue.
func (s *Cluster) Account(queue string) model.Account {
	s.Helper()
	for _, q := range s.Loop.Report().Queues {
		if q.Profile.ID == ID(queue) {
			return q.Account
		}
	}
	s.Fatalf("the report has no queue %s", queue)
	return model.Account{}
}

// LastEnding is the ending of the incident that closed last.
func (s *Cluster) LastEnding() model.Ending {
	for _, incident := range s.Loop.Update().Incidents {
		if !incident.Open() {
			return incident.Ending
		}
	}
	return ""
}

// ExpectNoRecovery expects that no incident has ever closed as recovered.
func (s *Cluster) ExpectNoRecovery() {
	s.Helper()
	if s.Endings[model.Recovered] {
		s.Error("an incident closed as recovered")
	}
}
