// Package plugin reads RabbitMQ's Prometheus plugin. It finds the address of each node, adds up their numbers, and
// puts them into a snapshot that has the queues' declarations. It does not decide when to read, or what to do
// if it cannot.
//
// It asks for replies without compression, which would add almost half to the broker's work.
package plugin

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

// maxReplyBytes bounds one node's reply. 100,000 queues take about 90 MB.
const maxReplyBytes = 512 << 20

// Client reads one cluster's plugins. Only Clients may be called while another method runs.
type Client struct {
	HTTP    *http.Client
	cluster model.Cluster
	// located is the result of the last Locate that worked. It is nil if there is none.
	located atomic.Pointer[location]
	sums    *sums
	// clusterID is that of the cluster whose numbers are in sums.
	clusterID string
	// oldUptime has, for each node whose latest reply was old, the uptime in that reply.
	oldUptime map[string]int64
}

// NewClient checks the TLS settings. It makes no request.
func NewClient(cluster model.Cluster) (*Client, error) {
	client, err := outbound.Client(cluster.Plugin.TLS, cluster.Timeout)
	return &Client{HTTP: client, cluster: cluster, oldUptime: map[string]int64{}}, err
}

// Forget drops all that was read. The next Read starts new counters.
func (c *Client) Forget() {
	c.located.Store(nil)
	c.sums, c.clusterID = nil, ""
}

func detailedPath(query url.Values) string { return "/metrics/detailed?" + query.Encode() }

// scrape reads the metrics of one node. base is the plugin's address without /metrics.
func (c *Client) scrape(
	ctx context.Context, base, path string, timeout time.Duration, visit func(*sample) error,
) (identity, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base+path, nil)
	if err != nil {
		return identity{}, explain(base, timeout, err)
	}
	// Compression would add almost half to the broker's work.
	req.Header = http.Header{"User-Agent": {model.Product}, "Accept": {"text/plain"}, "Accept-Encoding": {"identity"}}
	login := c.cluster.Plugin
	outbound.Authorize(req, login.Username, login.Password, login.BearerToken)
	reply, err := c.HTTP.Do(req)
	if err != nil {
		return identity{}, explain(base, timeout, err)
	}
	defer reply.Body.Close()
	switch {
	case reply.StatusCode != http.StatusOK:
		return identity{}, c.refused(base, reply.StatusCode)
	case reply.ContentLength > maxReplyBytes:
		return identity{}, explain(base, timeout, errTooManyRows)
	}
	from, err := parse(outbound.Limit(reply.Body, maxReplyBytes), visit)
	if err != nil {
		return identity{}, explain(base, timeout, err)
	}
	return from, nil
}

const checkAddress = "Check that metrics_urls has the address of each node's Prometheus plugin, usually on port 15692"

func (c *Client) refused(base string, status int) *model.Problem {
	fix, login := checkAddress, c.cluster.Plugin
	needsLogin := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case needsLogin && (login.Username != "" || login.BearerToken != ""):
		fix = "It refused the credentials in metrics_login: check them, and that the user has the monitoring tag"
	case needsLogin:
		fix = "Set the cluster's metrics_urls, and its metrics_login to a user with the monitoring tag"
	case status >= http.StatusInternalServerError:
		fix = "Read the log of the node, and of any proxy in front of it"
	}
	return problem.New(fix, "%s answered %d %s", base, status, http.StatusText(status))
}

func explain(base string, timeout time.Duration, err error) *model.Problem {
	err = outbound.WithoutURL(err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge, errors.Is(err, errTooManyRows):
		return problem.New("Split the broker between clusters that each name their vhosts",
			"the reply from %s is larger than Thumper reads: %s, or %s sets of labels",
			base, humanize.IBytes(maxReplyBytes), humanize.Comma(maxRows))
	case errors.Is(err, errCutShort):
		return problem.New("Check the timeouts and size limits of any proxy in front of it",
			"the reply from %s is cut short", base)
	case errors.Is(err, errNotMetrics):
		return problem.New(checkAddress, "the reply from %s is not RabbitMQ's metrics", base)
	case strings.Contains(err.Error(), `malformed HTTP response "\x15\x03`): // a TLS alert
		return problem.New("Use https:// in metrics_urls", "%s expects TLS", base)
	case problem.IsTimeout(err):
		return problem.New("Check the node's load, and that no firewall drops requests to that port",
			"%s did not answer within %s", base, display.Duration(timeout))
	}
	if handshake := problem.TLS(base, err); handshake != nil {
		handshake.Fix += "; for the plugin, those keys are under metrics_login"
		return handshake
	}
	return problem.New(checkAddress, "cannot reach %s: %s", base, problem.NetworkCause(err))
}
