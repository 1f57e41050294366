package amqp

import (
	"slices"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/collector/token"
	"github.com/thumper/thumper/model"
)

// probeScopes is the problem of a token that may not probe a queue. names are all probed queues of its vhost.
func probeScopes(result probeResult, names []string) *model.Problem {
	permission, why := "write", "A probe needs a permission on its queue; write cannot read or delete messages. "
	if result.version.PassiveDeclareNeedsConfigure() {
		permission = "configure"
		why = "On RabbitMQ " + result.version.String() + " a probe needs configure, which also allows deleting the queue; " +
			"later patch releases do not. "
	}
	var scopes []string
	for _, name := range slices.Sorted(slices.Values(names)) {
		scopes = append(scopes, token.Scope(permission, result.Queue.Vhost, token.Literal(name)))
	}
	return problem.New(why+token.AddScopes(scopes...),
		"the token may not probe queue %q in vhost %q", result.Queue.Name, result.Queue.Vhost)
}

// missingScopes is the problem of a token that may not place the tap.
func (t *tap) missingScopes() *model.Problem {
	vhost := t.Queue.Vhost
	var exchanges []string
	for _, b := range t.Bindings {
		// The last part is for the routing key, which the broker checks for a topic exchange.
		exchanges = append(exchanges, token.Scope("read", vhost, token.Literal(b.Source)+"/*"))
	}
	slices.Sort(exchanges)
	scopes := append(token.PrefixScopes(vhost, model.TapPrefix), slices.Compact(exchanges)...)
	return problem.New(token.AddScopes(scopes...), "the token may not place a tap in vhost %q", vhost)
}
