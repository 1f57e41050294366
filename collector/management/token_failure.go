package management

import (
	"strings"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/collector/token"
	"github.com/thumper/thumper/model"
)

// tokenProblem explains the reason that RabbitMQ gives with a 401 for a request with a token.
func tokenProblem(reason string) (_ *model.Problem, loginFailed bool) {
	addTag := token.AddScopes(token.MonitoringScope)
	switch {
	case strings.Contains(reason, "not management user"):
		return problem.New(addTag, "the token has no tag that gives access to the management API"), true
	case strings.Contains(reason, "not monitor user"):
		return problem.New(addTag, "the token lacks the monitoring tag, so nodes cannot be seen"), false
	case strings.Contains(reason, "not authorised to access"), strings.Contains(reason, "not administrator user"):
		return problem.New("Compare the token's scopes with those in thumper docs oauth2",
			"the token lacks a permission"), false
	}
	return token.Refused(), true
}

// basicAuthDisabled explains the reply of a broker that takes only tokens, to a request that had none.
func basicAuthDisabled(tokenSent bool) *model.Problem {
	if tokenSent {
		return problem.New("Check that any proxy in front of RabbitMQ passes the Authorization header on unchanged",
			"the token did not reach the broker")
	}
	return problem.New("Set oauth2 or bearer_token on the cluster, not username and password; see thumper docs oauth2",
		"the management API accepts no password, because management.disable_basic_auth is set")
}

func hiddenFromToken(vhost string) *model.Problem {
	return problem.New("Leave it out of the cluster's vhosts, or grant access. "+token.AddScopes(token.VhostScope(vhost)),
		"the token has no scope for vhost %q, so its queues are hidden", vhost)
}

func noVhostForToken() *model.Problem {
	return problem.New(token.AddScopes(token.MonitoringScope, token.VhostScope("/")), "the token can see no vhost")
}

// authScheme names the HTTP authentication scheme of the call.
func (c *call) authScheme() string {
	if c.token != "" {
		return "bearer"
	}
	return "basic"
}
