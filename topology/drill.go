package topology

import (
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

// DrillQueue names a drill's queue. The name includes the owner, so that a
// running Thumper knows whom to notify without a change to its config.
func DrillQueue(run, part, owner string) string {
	return model.DrillPrefix + run + "." + part + "@" + owner
}

// DrillUnrouted ends the part of the name of a drill's queue that an alternate exchange fills.
const DrillUnrouted = "unrouted"

// DrillLoss is the part of the name of the drill's queue that loses messages.
const DrillLoss = "message-loss"

// drillContract returns the contract of a queue that DrillQueue named.
// It fires and resolves quickly, mentions nobody, and turns the audit off.
func drillContract(queue string) (*model.Contract, bool) {
	name, owner, ok := strings.Cut(queue, "@")
	if !ok || !strings.HasPrefix(queue, model.DrillPrefix) {
		return nil, false
	}
	c := model.TierContract(model.CriticalTier)
	c.Source, c.Owner, c.Severity = "drill", owner, model.Warning
	c.For, c.ResolveAfter = time.Second, time.Second
	c.Disable = model.AuditRules | model.Rules(model.QueueMissing, model.BindingLost)
	if strings.HasSuffix(name, "."+DrillUnrouted) {
		c.MaxUnroutable = model.Some[int64](0) // without a limit, the finding would wait for a digest
	}
	if strings.HasSuffix(name, "."+DrillLoss) {
		c.Disable = model.AllRules &^ model.Rules(model.MessagesLost) // so any alert about it is about the loss
	} else {
		c.MaxLost = model.Count{} // the drill purges and deletes its other queues
	}
	return &c, true
}
