package topology

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// Plan picks what deserves more than a sweep: critical queues with their
// dead-letter queues and paths, and the taps that are both wanted and safe.
func Plan(estate *model.Inventory) (plan model.ProbePlan) {
	if estate == nil {
		return plan
	}
	// Thousands of queues may share one route and one list, which are then read once.
	routes, lists := map[*model.Hop]bool{}, map[*model.QueueID]bool{}
	for _, p := range estate.Profiles {
		if p.WantsTap && p.NoTapReason == "" {
			plan.Taps = append(plan.Taps, model.TapPlan{Queue: p.ID, Bindings: p.Bindings})
		}
		if p.Contract.Tier != model.CriticalTier {
			continue
		}
		if p.Role != model.RetryRole && CanProbe(p) {
			plan.Probes = append(plan.Probes, p.ID)
		}
		if p.Role != model.RetryRole && p.Role != model.DeadLetterRole && !p.Exclusive {
			plan.CriticalQueues = append(plan.CriticalQueues, p.ID)
		}
		for _, id := range unread(lists, p.DeadLetterQueues) {
			if CanProbe(estate.Profile(id)) {
				plan.Probes = append(plan.Probes, id)
			}
		}
		for _, hop := range unread(routes, p.DeadLetterRoute.Hops) {
			if !hop.IsQueue && hop.Name != "" {
				plan.DeadLetterExchanges = append(plan.DeadLetterExchanges, model.ExchangeID{Vhost: p.ID.Vhost, Name: hop.Name})
			}
		}
	}
	plan.Probes = sorted(plan.Probes)
	slices.SortFunc(plan.DeadLetterExchanges, func(a, b model.ExchangeID) int {
		return cmp.Or(strings.Compare(a.Vhost, b.Vhost), strings.Compare(a.Name, b.Name))
	})
	plan.DeadLetterExchanges = slices.Compact(plan.DeadLetterExchanges)
	return plan
}

// CanProbe reports whether a passive declare of the queue is harmless and useful. It would keep an
// expiring queue alive, and until the queue is resolved, it is not known whether a policy makes it expire.
func CanProbe(p *model.Profile) bool {
	return p.Resolved && !p.Exclusive && p.Type != model.Stream && !p.Effective.Expires.Known
}

// unread returns list the first time that it is passed, and nil after that.
func unread[T any](read map[*T]bool, list []T) []T {
	if len(list) == 0 || read[&list[0]] {
		return nil
	}
	read[&list[0]] = true
	return list
}
