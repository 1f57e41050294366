package tracker

import (
	"time"

	"github.com/thumper/thumper/model"
)

// EndOutOfScope ends the subjects that are deleted or no longer watched. It also closes the incidents whose
// findings are clearing only because no rule judges them any more, so that they do not count as recovered.
func (t *Tracker) EndOutOfScope(now time.Time, scope model.Scope) {
	for subject := range t.Subjects() {
		ending, j := scope.SubjectStatus(subject)
		if ending != "" {
			t.End(now, subject, ending)
		} else if j.Judged != 0 {
			t.Observe(now, j)
		}
	}
	for _, s := range t.sortedSubjects() {
		if ending := s.endingIn(scope); ending != "" {
			t.Close(now, s.subject, ending)
		}
	}
}

// endingIn returns "" unless every firing finding is clearing and out of scope. A deletion outranks other endings.
func (s *subjectState) endingIn(scope model.Scope) (ending model.Ending) {
	for _, timer := range s.timers {
		if !timer.firing() {
			continue
		}
		if !timer.Clearing || timer.Unknown {
			return ""
		}
		own := scope.FindingEnding(&timer.Finding)
		if own == "" {
			return ""
		}
		if ending != model.Deleted {
			ending = own
		}
	}
	return ending
}
