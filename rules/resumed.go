package rules

import (
	"time"

	"github.com/thumper/thumper/model"
)

// lookBack is how far back some rules count. Their counts do not outlive a
// restart, and until they have been made again, ok only means "none so far".
var lookBack = map[model.Rule]time.Duration{
	model.Unroutable: recently, model.PublishFailures: recently,
	model.ConfirmLatency: recently, model.ConsumerErrors: recently, model.Retries: recently,
	model.ConnectionChurn: 3 * bucketSpan,
	model.Headroom:        (courseMinutes + 1) * time.Minute,
}

// Resumed holds the last process's findings of such rules open for that long.
// Each has the time of this process's first verdict, once there is one.
type Resumed map[model.Subject]map[model.Rule]time.Time

// Add notes a finding that the last process left.
func (r Resumed) Add(f *model.TrackedFinding) {
	if lookBack[f.Rule] == 0 || f.State != model.Firing || f.Clearing {
		return
	}
	if r[f.Subject] == nil {
		r[f.Subject] = map[model.Rule]time.Time{}
	}
	r[f.Subject][f.Rule] = time.Time{}
}

// Hold turns an ok that comes too early into unknown. A breach ends the hold, since the counts then show it.
func (r Resumed) Hold(now time.Time, j *model.Judgement) {
	held := r[j.Subject]
	if held == nil {
		return
	}
	for i := range j.Breaches {
		delete(held, j.Breaches[i].Rule)
	}
	for rule, first := range held {
		if !j.Judged.Has(rule) || j.Unknown.Has(rule) {
			continue
		}
		if first.IsZero() {
			held[rule] = now
		} else if now.Sub(first) > lookBack[rule] {
			delete(held, rule)
			continue
		}
		j.Unknown |= model.Rules(rule)
	}
	if len(held) == 0 {
		delete(r, j.Subject)
	}
}
