package rules

import (
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// earlyAck reports an app that acks before its work is done, under a contract
// that promises a retry after a crash. Its findings are audit findings.
func earlyAck(q *window.Queue) verdict {
	if q.Contract.Ack != model.AckAfterWork || q.Role == model.DeadLetterRole {
		return healthy
	}
	return eachApp(q, func(a *window.App, c *window.Consumption) verdict {
		if q.Window.Since(c.LastEarlyAck) > window.Retention {
			return healthy
		}
		f := q.Finding(model.EarlyAck)
		makeAudit(&f)
		f.Part, f.Value, f.Unit = a.Name, c.EarlyAcks, model.Messages
		f.Summary = a.Name + " acked " + messages(int64(f.Value)) + " before its work was done, so a crash would lose them"
		f.Fix = "Ack as the handler's last step. If losing a message is acceptable, set ack: auto in the contract."
		return breach(f)
	})
}
