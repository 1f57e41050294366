package truth

import (
	"fmt"

	"github.com/thumper/thumper/model"
)

// checkDeadLetters checks properties 9 and 10.
func (s *scenario) checkDeadLetters(report *model.Report) {
	if s.subjects[0].dlq == nil || len(report.Queues) == 0 {
		return
	}
	var counted, truth int64
	exact, bySource := true, true
	for _, q := range s.subjects {
		n := report.Queue(q.id()).DeadLetters
		counted, truth = counted+n, truth+q.deadLettered
		if q.dlq == nil { // this is the DLQ. Its completions count a lag later.
			s.canBeExact(q)
			exact = exact && s.now-q.seen.changedAt >= 2*s.exactAfter()
			continue
		}
		exact = s.canBeExact(q) && s.now-q.seen.changedAt >= 2*s.exactAfter() && exact
		bySource = bySource && (n <= q.deadLettered+q.hiddenPurges()+q.missed)
	}
	t := &s.thumper
	fell, all := counted < t.deadLetters, counted+t.earlierDeadLetters
	t.deadLetters = counted
	describe := func() string { return fmt.Sprintf("%d dead letters are counted, of %d", all, truth) }
	s.expect(noFalseArrival, all <= truth && !fell, describe)
	if exact {
		s.expect(arrivalsAreExact, all == truth && bySource, describe)
	}
}
