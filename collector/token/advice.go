package token

import (
	"net/url"
	"strings"
	"time"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
)

// MonitoringScope gives the monitoring tag.
const MonitoringScope = "rabbitmq.tag:monitoring"

// Scope grants configure, write or read on the names in a vhost that match a pattern, in which * is any text.
func Scope(permission, vhost, pattern string) string {
	return "rabbitmq." + permission + ":" + Literal(vhost) + "/" + pattern
}

// Literal is the pattern of a scope that matches only this name.
func Literal(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

// VhostScope lets a token see a vhost. It grants nothing else, because no queue or exchange has this name.
func VhostScope(vhost string) string { return Scope("read", vhost, model.OwnPrefix+"none") }

// PrefixScopes grant configure, write and read on the names with a prefix.
func PrefixScopes(vhost, prefix string) []string {
	pattern := Literal(prefix) + "*"
	return []string{Scope("configure", vhost, pattern), Scope("write", vhost, pattern), Scope("read", vhost, pattern)}
}

// AddScopes is the advice for a token that lacks a permission.
func AddScopes(scopes ...string) string {
	return "Add to the token's scopes, with the broker's resource_server_id in place of rabbitmq: " +
		strings.Join(scopes, " ")
}

// Refused is the problem of a token that the broker did not accept. The broker does not tell the client why.
func Refused() *model.Problem {
	return problem.New("Read the broker's log for the cause. Check that the plugin rabbitmq_auth_backend_oauth2 is "+
		"enabled and in auth_backends, that the broker has the token's signing key, that the token's audience is "+
		"the broker's resource_server_id, and that the token has not expired by the broker's clock",
		"the broker refused the token")
}

func (s *Source) expired(t accessToken) *model.Problem {
	const orClock = "; if the token is still valid, correct this machine's clock"
	at := t.expires.UTC().Format(time.DateTime + " MST")
	switch {
	case s.endpoint != nil:
		return problem.New("Raise the lifetime of tokens at the identity provider"+orClock,
			"the token endpoint %s returns tokens that have expired", s.endpoint.address)
	case s.login.BearerFile != "":
		return problem.New("Write a new token to the file"+orClock, "the token in bearer_token_file expired at %s", at)
	}
	return problem.New("Set a new bearer_token, or use bearer_token_file or oauth2, which allow renewal"+orClock,
		"the bearer token expired at %s", at)
}
