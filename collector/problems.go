package collector

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	prob "github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

// failure is a request that failed. It unwraps to the Problem that a user is shown.
type failure struct {
	model.Problem
	// status is 0 if no reply came, or if it was a 200 that could not be read.
	status int
	// fromBroker means that RabbitMQ itself refused, not something in front of it.
	fromBroker bool
	timedOut   bool
	// struggled means that the broker took on an expensive request and did not finish it.
	struggled bool
	// tryJSON means that a whole listing was too large or too strange, and its columns in JSON may not be.
	tryJSON bool
}

func (f *failure) Unwrap() error { return &f.Problem }

// failureOf returns the failure in err, or an empty one.
func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	return new(failure)
}

// absent reports whether the API said that there is no such thing: no such
// object, no such plugin, or no statistics.
func absent(err error) bool {
	f := failureOf(err)
	return f.status == http.StatusNotFound || f.fromBroker && f.status == http.StatusBadRequest
}

// forbidden reports whether the broker refused the user.
func forbidden(err error) bool {
	f := failureOf(err)
	return f.fromBroker && f.status == http.StatusUnauthorized
}

// brokerError is the body of RabbitMQ's own refusals.
type brokerError struct {
	Error  string `json:"error"`
	Reason string `json:"reason"`
}

// call is one request to one address, and words its failures.
type call struct {
	request
	cluster *model.Cluster
	base    string
	limit   time.Duration
}

func (c call) String() string { return c.base + "/api/" + c.path }

func (c call) unreachable(err error) *failure {
	err = outbound.WithoutURL(err)
	if prob.IsTimeout(err) {
		return c.tooSlow()
	}
	if problem := prob.TLS(c.base, err); problem != nil {
		return &failure{Problem: *problem}
	}
	return &failure{Problem: model.Problem{
		Reason: fmt.Sprintf("cannot reach %s: %s", c.base, prob.NetworkCause(err)),
		Fix:    "Check that RabbitMQ runs there with its management plugin (rabbitmq-plugins enable rabbitmq_management), and that the URL has the management port, usually 15672",
	}}
}

func (c call) tooSlow() *failure {
	return &failure{timedOut: true, struggled: c.heavy, Problem: model.Problem{
		Reason: fmt.Sprintf("%s did not answer within %s", c, display.Duration(c.limit)),
		Fix:    "Check the node's load and the network to it; for a very large broker, raise the cluster's timeout",
	}}
}

func (c call) unreadable(reply *http.Response, err error) *failure {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	tooLarge = tooLarge || errors.Is(err, errTooLarge)
	f := &failure{struggled: c.heavy, tryJSON: c.bert && (tooLarge || errors.Is(err, errStrangeTerm))}
	switch {
	case prob.IsTimeout(err):
		return c.tooSlow()
	case tooLarge:
		f.Reason = fmt.Sprintf("the reply from %s is larger than Thumper reads: %s in all, %s an entry, %s entries",
			c, humanize.IBytes(mostReplyBytes), humanize.IBytes(mostEntryBytes), humanize.Comma(mostEntries))
		f.Fix = "Check that the URL is a management API; split a larger broker between clusters that each name their vhosts"
	case strings.Contains(reply.Header.Get("Content-Type"), "html"):
		f.struggled = false
		f.Reason = fmt.Sprintf("%s answered with a web page, not with JSON", c)
		f.Fix = "If it is a login page, let /api/ through the proxy with basic authentication, or use a node's own address"
	default:
		f.Reason = fmt.Sprintf("the reply from %s is cut short or is not RabbitMQ's: %s", c, prob.NetworkCause(err))
		f.Fix = "Check that the URL is a management API, and the timeouts and size limits of any proxy in front of it"
	}
	return f
}

func (c call) refused(reply *http.Response, said brokerError) *failure {
	status := reply.StatusCode
	f := &failure{status: status, fromBroker: said.Error != ""}
	f.Reason = fmt.Sprintf("%s answered %d %s", c, status, http.StatusText(status))
	switch {
	case status == http.StatusUnauthorized && f.fromBroker:
		f.Problem = accessProblem(c.cluster.Username, said.Reason)
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		f.Fix = "Check username and password, and that any proxy in front of RabbitMQ passes basic authentication on"
	case status/100 == 3:
		f.Reason = fmt.Sprintf("%s redirects to %s, and Thumper sends no password after a redirect", c, redirectTarget(reply))
		f.Fix = "If that is the management API, put its address in urls; if it is a login page, let /api/ through with basic authentication"
	case status == http.StatusNotFound:
		f.Fix = "Give the address at which the management UI opens, with its path prefix if it has one, such as https://host/rmq"
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		f.struggled = c.heavy
		f.Fix = "Check that the node is up (rabbitmq-diagnostics status), and read its log and that of any proxy in front of it"
	default:
		f.Fix = "Check that the URL is a management API, and that it starts with https:// if the port uses TLS"
	}
	return f
}

// redirectTarget leaves out what could be a secret: the user and the query.
func redirectTarget(reply *http.Response) string {
	target, err := reply.Location()
	if err != nil {
		return "another address"
	}
	return prob.Quote(target.Scheme + "://" + target.Host + target.EscapedPath())
}

// accessProblem tells apart the reasons that RabbitMQ gives with a 401.
func accessProblem(user, reason string) model.Problem {
	tag := "Run: rabbitmqctl set_user_tags " + display.ShellQuote(user) + " monitoring"
	reason = strings.ToLower(reason)
	switch {
	case strings.Contains(reason, "not management user"):
		return model.Problem{Reason: fmt.Sprintf("user %q has no tag that opens the management API", user), Fix: tag}
	case strings.Contains(reason, "not monitor user"):
		return model.Problem{Reason: fmt.Sprintf("user %q lacks the monitoring tag, so nodes cannot be seen", user), Fix: tag}
	case strings.Contains(reason, "localhost"):
		return model.Problem{
			Reason: fmt.Sprintf("user %q may log in only from the broker's own machine", user),
			Fix:    "Give Thumper a user of its own: rabbitmqctl add_user thumper && rabbitmqctl set_user_tags thumper monitoring",
		}
	}
	return *prob.WrongPassword(user)
}

// hiddenVhost is the problem of a vhost in which the user has no permissions.
func hiddenVhost(user, vhost string) *model.Problem {
	return &model.Problem{
		Reason: fmt.Sprintf("user %q has no permission in vhost %q, so its queues are hidden", user, vhost),
		Fix:    "Leave it out of the cluster's vhosts, or run: " + prob.Grant(user, vhost, "^$", "^$", "^$"),
	}
}
