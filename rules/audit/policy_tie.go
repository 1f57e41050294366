package audit

import "fmt"

// policyTie reports two policies that match with the same priority. Part names the pair, so that its queues are shown
// as one finding.
func policyTie(a *auditor, q *queue) {
	for _, tie := range q.PolicyTies {
		pair := fmt.Sprintf("policies %q and %q", tie.First.Name, tie.Second.Name)
		if tie.Operator {
			pair = "operator " + pair
		}
		a.breach(q, fmt.Sprintf("%s both match with priority %d, so the broker may apply either", pair, tie.First.Priority),
			"Give one of them a higher priority, or change a pattern. Only one applies, so it needs all the keys.",
		).Part = pair
	}
}
