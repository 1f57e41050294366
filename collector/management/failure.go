package management

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/collector/management/bert"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// failure is a request that failed. It unwraps to the Problem that a user is shown.
type failure struct {
	*model.Problem
	// status is 0 if no reply came, or if it was a 200 that could not be read.
	status int
	// fromBroker means that RabbitMQ itself refused, and not a proxy in front of it.
	fromBroker bool
	// hiddenVhost means that a 404 is a refusal: the vhost exists, and the user has no permission in it.
	hiddenVhost bool
	// loginFailed means that there was no token, or that the broker did not accept the credentials.
	loginFailed bool
	timedOut    bool
	overloaded  bool
	// temporary means that the same request may work a moment later.
	temporary bool
	// tryJSON means that a listing in Erlang's format could not be read, though its columns in JSON may be readable.
	tryJSON bool
}

func (f *failure) Unwrap() error { return f.Problem }

// failureOf returns the failure in err, or an empty one.
func failureOf(err error) *failure {
	f, _ := errors.AsType[*failure](err)
	return cmp.Or(f, new(failure))
}

// isNotFound reports whether the API said that there is no such object or plugin, or that there are no statistics.
func isNotFound(err error) bool {
	f := failureOf(err)
	return f.status == http.StatusNotFound && !f.hiddenVhost || f.fromBroker && f.status == http.StatusBadRequest
}

// IsRefused reports whether the login failed or the user lacks a permission.
func IsRefused(err error) bool { return failureOf(err).loginFailed || IsForbidden(err) }

// IsForbidden reports whether the user lacks a permission. A token that
// expires in the middle of a read does not count, or it would look like a hidden vhost.
func IsForbidden(err error) bool {
	f := failureOf(err)
	return f.fromBroker && f.status == http.StatusUnauthorized && !f.loginFailed || f.hiddenVhost
}

// IsOverloaded reports whether the broker started an expensive request and did not finish it.
func IsOverloaded(err error) bool { return failureOf(err).overloaded }

// explain says why a call failed.
func (c *call) explain(err error) *failure {
	switch {
	case c.reply != nil && c.reply.StatusCode != http.StatusOK:
		return c.refused()
	case problem.IsTimeout(err):
		const fix = "Check the node's load and the network to it; for a very large broker, raise the cluster's timeout"
		slow := problem.New(fix, "%s did not answer within %s", c.url, display.Duration(c.timeout))
		return &failure{Problem: slow, timedOut: true, overloaded: c.expensive}
	case c.reply != nil:
		return c.unreadable(err)
	}
	const fix = "Check that RabbitMQ runs there with its management plugin (rabbitmq-plugins enable " +
		"rabbitmq_management), and that the URL has the management port, usually 15672"
	unreachable := problem.New(fix, "cannot reach %s: %s", c.base, problem.NetworkCause(err))
	handshake := problem.TLS(c.base, err)
	network, _ := errors.AsType[*net.OpError](err)
	connected := handshake == nil && (network == nil || network.Op != "dial")
	return &failure{Problem: cmp.Or(handshake, unreachable), temporary: connected}
}

func (c *call) unreadable(err error) *failure {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	f := &failure{overloaded: c.expensive, tryJSON: c.bert && (tooLarge || errors.Is(err, bert.ErrUnsupported))}
	switch {
	case tooLarge:
		f.Problem = problem.New(
			"Check that the URL is a management API; split a larger broker between clusters that each name their vhosts",
			"the reply from %s is larger than Thumper reads: %s in all, %s an entry, %s entries", c.url,
			humanize.IBytes(uint64(cmp.Or(c.maxBytes, maxReplyBytes))), humanize.IBytes(maxEntryBytes),
			humanize.Comma(maxEntries))
	case strings.Contains(c.reply.Header.Get("Content-Type"), "html"):
		fix := "If it is a login page, let /api/ through the proxy with " + c.authScheme() +
			" authentication, or use a node's own address"
		f.Problem, f.overloaded = problem.New(fix, "%s answered with a web page, not with JSON", c.url), false
	default:
		const fix = "Check that the URL is a management API, and the timeouts and size limits of any proxy in front of it"
		f.Problem = problem.New(fix, "the reply from %s is cut short or is not RabbitMQ's: %s",
			c.url, problem.NetworkCause(err))
		_, connectionLost := errors.AsType[*net.OpError](err)
		f.temporary = connectionLost || errors.Is(err, io.ErrUnexpectedEOF)
	}
	return f
}

func (c *call) refused() *failure {
	status := c.reply.StatusCode
	f := &failure{status: status, fromBroker: c.refusal.Error != ""}
	f.Problem = problem.New("Check that the URL is a management API, and starts with https:// if the port uses TLS",
		"%s answered %d %s", c.url, status, http.StatusText(status))
	switch {
	case status == http.StatusUnauthorized && strings.Contains(c.refusal.Reason, "basic auth disabled"):
		f.Problem, f.loginFailed = basicAuthDisabled(c.token != ""), true
	case status == http.StatusUnauthorized && f.fromBroker && c.token != "":
		f.Problem, f.loginFailed = tokenProblem(strings.ToLower(c.refusal.Reason))
	case (status == http.StatusUnauthorized || status == http.StatusForbidden) && c.token != "":
		f.Fix = "Check that any proxy in front of RabbitMQ accepts the token, and passes the Authorization header on"
	case status == http.StatusUnauthorized && f.fromBroker:
		f.Problem = accessProblem(c.client.cluster.Username, strings.ToLower(c.refusal.Reason))
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		f.Fix = "Check username and password, and that any proxy in front of RabbitMQ passes basic authentication on"
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		fix := "If that is the management API, put its address in urls; " +
			"if it is a login page, let /api/ through with " + c.authScheme() + " authentication"
		f.Problem = problem.New(fix, "%s redirects to %s, and Thumper sends no password after a redirect",
			c.url, redirectTarget(c.reply))
	case status == http.StatusNotFound && c.refusal.Error == "not_found" && c.refusal.Reason == "Not Found":
		// RabbitMQ 4.2.9 and 4.3.3 changed this from a 401. For what does not exist, the error is "Object Not Found".
		f.hiddenVhost, f.Fix = true, "Give the user a permission in that vhost"
	case status == http.StatusNotFound:
		f.Fix = "Give the address at which the management UI opens, with any path prefix, such as https://host/rmq"
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		f.overloaded = c.expensive
		f.temporary = status != http.StatusTooManyRequests && c.reply.Header.Get("Retry-After") == ""
		f.Fix = "Check that the node is up (rabbitmq-diagnostics status), and read its log and the log of any proxy"
	}
	return f
}

// redirectTarget leaves out the user and the query, which could be secrets.
func redirectTarget(reply *http.Response) string {
	target, err := reply.Location()
	if err != nil {
		return "another address"
	}
	return problem.Quote(problem.URL(target))
}

// accessProblem explains the reason that RabbitMQ gives with a 401.
func accessProblem(user, reason string) *model.Problem {
	switch {
	case strings.Contains(reason, "not management user"):
		return problem.New(addMonitoringTag(user), "user %q has no tag that gives access to the management API", user)
	case strings.Contains(reason, "not monitor user"):
		return problem.New(addMonitoringTag(user), "user %q lacks the monitoring tag, so nodes cannot be seen", user)
	case strings.Contains(reason, "localhost"):
		const fix = "Give Thumper its own user: rabbitmqctl add_user thumper && rabbitmqctl set_user_tags thumper monitoring"
		return problem.New(fix, "user %q may log in only from the broker's own machine", user)
	}
	return problem.WrongPassword(user)
}

func addMonitoringTag(user string) string {
	return "Run: rabbitmqctl set_user_tags " + display.ShellQuote(user) + " monitoring"
}

func hiddenVhost(cluster model.Cluster, vhost string) *model.Problem {
	if cluster.UsesToken() {
		return hiddenFromToken(vhost)
	}
	user := cluster.Username
	return problem.New("Leave it out of the cluster's vhosts, or run: "+rabbitmqctl.GrantHiddenVhost(user, vhost),
		"user %q has no permission in vhost %q, so its queues are hidden", user, vhost)
}

func slashDecoded(vhost string) *model.Problem {
	const fix = "Have the proxy pass paths on unchanged " +
		"(nginx: no path after proxy_pass; Apache: AllowEncodedSlashes NoDecode and nocanon)"
	return problem.New(fix, "vhost %q cannot be requested by name, most likely because a proxy turns %%2F into /", vhost)
}
