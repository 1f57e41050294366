package amqp

import (
	"slices"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/collector/token"
	"github.com/thumper/thumper/model"
)

// probeScopes is the problem of a token that may not probe a queue.
func probeScopes(id model.QueueID) *model.Problem {
	scope := token.Scope("read", id.Vhost, token.Literal(id.Name))
	return problem.New("This broker requires a permission on each probed queue. "+token.AddScopes(scope),
		"the token may not probe queue %q in vhost %q", id.Name, id.Vhost)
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
