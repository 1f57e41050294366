package audit

import "github.com/thumper/thumper/model"

// autoAck reports consumers whose messages the broker deletes as soon as it sends them.
func autoAck(a *auditor, q *queue) {
	const fix = "Consume with manual acknowledgements, and ack after the work. " +
		"If a loss is acceptable, set ack: auto in its contract."
	a.judgeConsumers(q, "with auto-ack, so a crash loses messages", fix, func(c *model.Consumer) model.Maybe[bool] {
		return model.Maybe[bool]{Value: !c.AckRequired.Value, Known: c.AckRequired.Known}
	})
}
