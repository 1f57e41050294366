package audit

import "github.com/thumper/thumper/model"

// autoAck reports consumers whose messages the broker forgets as it sends them.
func autoAck(a *auditor, q *queue) {
	if q.Contract.Ack != model.AckAfterWork || !q.consumed() {
		return
	}
	a.judgeConsumers(q, "uses auto-ack, so a crash loses what it holds", "use auto-ack, so a crash loses what they hold",
		"Consume with manual acknowledgements, and ack after the work. If a loss is acceptable, set ack: auto in its contract.",
		func(c *model.Consumer) model.Maybe[bool] {
			return model.Maybe[bool]{Value: !c.AckRequired.Value, Known: c.AckRequired.Known}
		})
}
