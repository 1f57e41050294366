package topology

import (
	"regexp"
	"strings"

	"github.com/thumper/thumper/model"
)

// ours reports whether the queue is a tap or the marker of a run. Such a queue
// must not count as a route, or it would hide that the real one is broken.
func ours(d *model.Declaration) bool {
	return strings.HasPrefix(d.ID.Name, model.TapPrefix) || d.Exclusive && strings.HasPrefix(d.ID.Name, model.OwnPrefix)
}

// replays reports whether the exchange is one that a replay binds to a work
// queue for a moment. It says nothing about the keys that publishers use.
func (v *vhost) replays(name string) bool {
	if !strings.HasPrefix(name, model.OwnPrefix) || strings.HasPrefix(name, model.DrillPrefix) {
		return false
	}
	x := v.exchanges[name]
	return x == nil || x.AutoDelete || strings.HasPrefix(name, model.OwnPrefix+"dlq.")
}

var (
	internalPrefixes = []string{
		"amq.", // only the broker may use it: amq.gen-*, amq.rabbitmq.reply-to.*
		"celeryev.", "celery_delayed_",
		"nsb.delay-level-", "nsb.v2.delay-level-", "nsb.v2.verify-",
		"spring.gen-",
		"mqtt-subscription-", "mqtt-will-", "stomp-subscription-",
		"federation: ",
		"easynetq.response.",
		model.DrillPrefix,
	}
	// MassTransit ends a temporary queue's name with a 26-character ID. Spring
	// Cloud Stream ends an anonymous group's with a 22-character one.
	massTransitTemporary = regexp.MustCompile(`(_bus_|_endpoint_|_response_|^bus-.*-)[a-z0-9]{26}(_error|_skipped)?$`)
	springAnonymous      = regexp.MustCompile(`\.anonymous\.[\w-]{22}$`)
	// Celery names a client's result queue by a bare UUID.
	bareUUID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// Internal reports whether the queue is exclusive, server-named or a
// framework's own, and so is skipped unless a contract names it.
func Internal(d *model.Declaration) bool {
	name := d.ID.Name
	if d.Exclusive || name == "aliveness-test" || strings.HasSuffix(name, ".pidbox") {
		return true
	}
	for _, prefix := range internalPrefixes {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	switch {
	case strings.Contains(name, "bus_") || strings.HasPrefix(name, "bus-"):
		return massTransitTemporary.MatchString(name)
	case d.AutoDelete:
		return springAnonymous.MatchString(name) || bareUUID.MatchString(name) || massTransitTemporary.MatchString(name)
	}
	return false
}
