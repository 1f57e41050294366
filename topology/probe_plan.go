package topology

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// Plan selects what is watched more closely than by the sweep: critical queues with their dead-letter queues and
// dead-letter paths, and the taps that are both wanted and safe.
func Plan(inventory *model.Inventory) (plan model.ProbePlan) {
	if inventory == nil {
		return plan
	}
	// Thousands of queues may share one route and one list of DLQs. Each is read only once.
	routes, lists := map[*model.Hop]bool{}, map[*model.QueueID]bool{}
	var exchanges []model.ExchangeID
	for _, p := range inventory.Profiles {
		if p.WantsTap && p.NoTapReason == "" {
			plan.Taps = append(plan.Taps, model.TapPlan{Queue: p.ID, Bindings: p.Bindings})
		}
		plan.ByteLimits = plan.ByteLimits || p.Effective.MaxLengthBytes.Known && p.Type != model.Stream
		if p.Contract.Tier != model.CriticalTier {
			continue
		}
		if p.Role != model.RetryRole && CanProbe(p) {
			plan.Probes = append(plan.Probes, p.ID)
		}
		if p.Role != model.RetryRole && p.Role != model.DeadLetterRole && !p.Exclusive {
			plan.CriticalQueues = append(plan.CriticalQueues, p.ID)
		}
		for _, id := range firstTime(lists, p.DeadLetterQueues) {
			if CanProbe(inventory.Profile(id)) {
				plan.Probes = append(plan.Probes, id)
			}
		}
		for _, hop := range firstTime(routes, p.DeadLetterRoute.Hops) {
			if !hop.IsQueue && hop.Name != "" {
				exchanges = append(exchanges, model.ExchangeID{Vhost: p.ID.Vhost, Name: hop.Name})
			}
		}
	}
	plan.Probes = sorted(plan.Probes)
	slices.SortFunc(exchanges, func(a, b model.ExchangeID) int { return model.QueueID(a).Compare(model.QueueID(b)) })
	plan.DeadLetterExchanges = slices.Compact(exchanges)
	return plan
}

// CanProbe reports whether a passive declare of the queue is harmless and useful. It would keep an
// expiring queue alive, and until the queue is resolved, it is not known whether a policy makes it expire.
func CanProbe(p *model.Profile) bool {
	return p.Resolved && !p.Exclusive && p.Type != model.Stream && !p.Effective.Expires.Known
}

// firstTime returns list the first time that it is passed, and nil after that.
func firstTime[T any](read map[*T]bool, list []T) []T {
	if len(list) == 0 || read[&list[0]] {
		return nil
	}
	read[&list[0]] = true
	return list
}
