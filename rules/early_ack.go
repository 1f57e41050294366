package rules

import (
	"fmt"

	"github.com/thumper/thumper/model"
)

// earlyAck reports an app that acks before its work is done, under a contract
// that promises a retry after a crash. It is an audit rule.
func earlyAck(q *queue) verdict {
	if q.Contract.Ack != model.AckAfterWork || len(q.w.apps) == 0 || q.Role == model.DeadLetterRole {
		return ok
	}
	return q.eachConsumer(func(a *app, c *consumption) verdict {
		if q.w.clock.since(c.lastEarlyAck) > remembered {
			return ok
		}
		f := q.finding(model.EarlyAck)
		asAudit(&f)
		f.Part, f.Value, f.Unit = a.Name, c.earlyAcks, model.Messages
		f.Summary = fmt.Sprintf("%s acked %s before its work was done, so a crash would lose them", a.Name, messages(int64(c.earlyAcks)))
		f.Fix = "Ack as the handler's last step. If losing a message is acceptable, say ack: auto in the contract."
		return breach(f)
	})
}
