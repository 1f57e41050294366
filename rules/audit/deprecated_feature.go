package audit

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// deprecatedFeature reports what RabbitMQ 4.3 would deny by default, when that is the target of an upgrade.
// A broker that already runs 4.3 and has such a feature in use is configured to permit it.
func deprecatedFeature(a *auditor, q *queue) {
	if !a.version.AtLeast(4, 3) || a.Snapshot.Broker.Version.AtLeast(4, 3) {
		return
	}
	report := func(feature, summary, fix string) {
		permit := " Or set deprecated_features.permit." + feature + " = true on every node before the upgrade."
		a.breach(q, summary+", which RabbitMQ 4.3 denies by default", fix+permit).Part = feature
	}
	if !q.Durable && !q.Exclusive {
		report("transient_nonexcl_queues", "it is a transient queue that is not exclusive",
			"Declare it durable or exclusive; x-expires removes a durable queue that is not used.")
	}
	if q.Type == model.Classic && q.Arguments.MasterLocator {
		report("queue_master_locator", "it is declared with x-queue-master-locator",
			"Use x-queue-leader-locator instead.")
	}
	var global int64
	for _, c := range a.clients.consumers[q.ID] {
		if ch := a.clients.channels[c.Channel]; ch != nil && ch.GlobalPrefetch > 0 {
			global++
		}
	}
	if global > 0 {
		report("global_qos", "it has "+display.Plural(global, "consumer")+" with a global prefetch limit",
			"Call basic.qos with global set to false.")
	}
}
