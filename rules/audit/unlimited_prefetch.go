package audit

import "github.com/thumper/thumper/model"

// unlimitedPrefetch reports consumers to which the broker would send a whole backlog at once.
func unlimitedPrefetch(a *auditor, q *queue) {
	const problem = "with no prefetch limit, so one consumer can take a whole backlog"
	const fix = "Set a prefetch count (basic.qos) before consuming; 10 to 300 suits most work."
	a.judgeConsumers(q, problem, fix, func(c *model.Consumer) model.Maybe[bool] {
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
