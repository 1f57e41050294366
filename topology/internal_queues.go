package topology

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/frameworks"
)

// isOwnQueue reports whether the queue is one of Thumper's taps, or marks a run of a command. Such a queue must not
// count as a route, because it would hide that the real route is broken.
func isOwnQueue(d *model.Declaration) bool {
	name := d.ID.Name
	return strings.HasPrefix(name, model.TapPrefix) || IsDLQToolQueue(name) ||
		d.Exclusive && strings.HasPrefix(name, model.OwnPrefix)
}

// isReplayExchange reports whether the exchange is one that a replay binds to a work queue temporarily. Its bindings
// say nothing about the keys that publishers use.
func (v *vhost) isReplayExchange(name string) bool {
	if !strings.HasPrefix(name, model.OwnPrefix) || strings.HasPrefix(name, model.DrillPrefix) {
		return false
	}
	x := v.exchanges[name]
	return x == nil || x.AutoDelete || strings.HasPrefix(name, DLQToolPrefix)
}

var internalPrefixes = []string{
	"amq.", // only the broker may use it: amq.gen-*
	"mqtt-subscription-", "mqtt-will-", "stomp-subscription-",
	"federation: ",
	model.DrillPrefix,
}

// isInternal reports whether the queue is exclusive, server-named or internal to a framework. Such a queue is skipped
// unless a contract names it, by a glob that contains the returned word.
func isInternal(d *model.Declaration) (internal bool, word string) {
	if internal, word = frameworks.IsTemporary(d); internal {
		return true, word
	}
	name := d.ID.Name
	return d.Exclusive || name == "aliveness-test" ||
		slices.ContainsFunc(internalPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }), ""
}
