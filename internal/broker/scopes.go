package broker

import (
	"github.com/thumper/thumper/collector/token"
	"github.com/thumper/thumper/model"
)

// ScopesHint names the scopes that a command needs for its own queues and exchanges, and to read these queues.
func ScopesHint(vhost string, queues ...string) string {
	scopes := token.PrefixScopes(vhost, model.OwnPrefix)
	for _, queue := range queues {
		scopes = append(scopes, token.Scope("read", vhost, token.Literal(queue)))
	}
	return "The token has expired or lacks a scope. " + token.AddScopes(scopes...)
}
