package audit

import "github.com/thumper/thumper/model"

// unlimitedPrefetch reports consumers that the broker would hand a whole backlog at once.
func unlimitedPrefetch(a *auditor, q *queue) {
	if q.Contract.Ack != model.AckAfterWork || !q.consumed() {
		return
	}
	a.judgeConsumers(q, "has no prefetch limit, so it would take a whole backlog", "have no prefetch limit, so one would take a whole backlog",
		"Set a prefetch count (basic.qos) before consuming; 10 to 300 suits most work.",
		func(c *model.Consumer) model.Maybe[bool] {
			// Prefetch does not apply to auto-ack, which has a rule of its own.
			if c.AckRequired.Is(false) || c.Prefetch.Value > 0 {
				return model.Some(false)
			}
			ch := a.clients.channels[c.Channel]
			if ch == nil || !c.Prefetch.Known {
				return model.Maybe[bool]{}
			}
			return model.Some(ch.GlobalPrefetch == 0)
		})
}
