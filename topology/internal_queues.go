package topology

import (
	"regexp"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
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

var (
	internalPrefixes = []string{
		"amq.", // only the broker may use it: amq.gen-*
		"nsb.delay-level-", "nsb.v2.delay-level-", "nsb.v2.verify-",
		"spring.gen-",
		"mqtt-subscription-", "mqtt-will-", "stomp-subscription-",
		"federation: ",
		model.DrillPrefix,
	}
	// MassTransit ends a temporary queue's name with a 26-character ID. Spring
	// Cloud Stream ends an anonymous group's with a 22-character one.
	massTransitTemporary = regexp.MustCompile(
		`(?:_(bus|endpoint|response)_|^(bus)-.*-)[a-z0-9]{26}(?:_error|_skipped)?$`)
	springAnonymous = regexp.MustCompile(`\.anonymous\.[\w-]{22}$`)
	// Celery names a client's result queue by a bare UUID.
	bareUUID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// isInternal reports whether the queue is exclusive, server-named or internal to a framework. Such a queue is skipped
// unless a contract names it. Some frameworks put the application's name in these queues' names, so the application's
// glob matches them by accident. A glob must contain the returned word to apply to them.
func isInternal(d *model.Declaration) (internal bool, word string) {
	name := d.ID.Name
	switch {
	case strings.HasSuffix(name, ".pidbox"):
		return true, "pidbox"
	case strings.HasPrefix(name, "celeryev."):
		return true, "celeryev"
	case strings.HasPrefix(name, "celery_delayed_"):
		return true, "delayed"
	case d.AutoDelete && springAnonymous.MatchString(name):
		return true, "anonymous"
	case d.AutoDelete || strings.Contains(name, "_bus_") || strings.HasPrefix(name, "bus-"):
		if found := massTransitTemporary.FindStringSubmatch(name); found != nil {
			return true, found[1] + found[2]
		}
	}
	return d.Exclusive || name == "aliveness-test" || d.AutoDelete && bareUUID.MatchString(name) ||
		slices.ContainsFunc(internalPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }), ""
}
