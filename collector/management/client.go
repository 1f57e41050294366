// Package management reads RabbitMQ's management API into the model's types. It
// owns failover between URLs, retries, the bounds on replies, and the wording
// of failures. It does not decide when to read.
//
// rabbit-hole makes the calls whose replies its types read safely. The other
// calls must tell a missing number from 0, or need fields that it lacks. It also
// holds a whole reply in memory, cannot choose columns or ask for BERT, and fails
// on values that brokers do send, such as "arguments": [].
//
// A listing of depths alone costs the broker less, but has no consumers and no
// counters. A busy, empty queue would then look like one without consumers.
package management

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/collector/internal/failover"
	"github.com/thumper/thumper/collector/token"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

// maxScopedVhosts is how many named vhosts get a listing each.
const maxScopedVhosts = 4

// Client reads one cluster. It is safe for concurrent use, but only one Sweep may run at a time.
type Client struct {
	HTTP    *http.Client
	cluster model.Cluster
	tokens  *token.Source
	urls    failover.Addresses
	// namedVhosts are those that the config names without a wildcard. scoped means that they are few and
	// that no other is watched. A listing for each then saves the broker the work of listing the others.
	namedVhosts []string
	scoped      bool
	// jsonOnly means that a listing requested in Erlang's format came in JSON, or could not be read.
	jsonOnly          atomic.Bool
	searchingMajority atomic.Bool
	hangs             hangs
	// queueCount is the number of queues in the whole broker, as far as that is known.
	queueCount atomic.Int64

	// These belong to Sweep.
	optional    optionalRequests
	queues      *queueDecoder
	declared    declarations
	emptyVhosts map[string]emptyVhost
	timers      statsTimers
	detector    *hangDetector
	// totalsTimeout is the least timeout for the listing of totals, once that has proved slow.
	totalsTimeout time.Duration
}

// NewClient checks the cluster's URLs and TLS settings. It makes no request.
func NewClient(cluster model.Cluster) (*Client, error) {
	client, err := outbound.Client(cluster.TLS, cluster.Timeout)
	if err != nil {
		return nil, err
	}
	tokens, err := token.SourceOf(cluster)
	if err != nil {
		return nil, err
	}
	c := &Client{HTTP: client, cluster: cluster, tokens: tokens, hangs: hangs{lastAnswer: time.Now()}}
	c.optional.overview.path, c.optional.vhosts.path, c.optional.nodes.path = "overview", "vhosts", "nodes"
	c.optional.streamConsumers.path = streamConsumersPath
	c.queues, c.timers, c.detector = newQueueDecoder(cluster.Vhosts), statsTimers{}, newHangDetector()
	for _, address := range cluster.URLs {
		base, err := url.Parse(address)
		if err != nil || base.Host == "" {
			return nil, errors.New("a management URL is not of the form http://host:15672")
		}
		base.User = nil // Addresses appear in problems.
		c.urls.All = append(c.urls.All, strings.TrimRight(base.String(), "/"))
	}
	for _, glob := range cluster.Vhosts {
		if name, exact := glob.Exact(); exact {
			c.namedVhosts = append(c.namedVhosts, name)
		}
	}
	named := len(c.namedVhosts)
	c.scoped = named > 0 && named <= maxScopedVhosts && named == len(cluster.Vhosts)
	return c, nil
}

// watches reports whether the config watches a vhost.
func (c *Client) watches(vhost string) bool { return c.cluster.Vhosts.Match(vhost) }

// get makes a request and decodes its reply. It returns the zero T with an error.
func get[T any](ctx context.Context, c *Client, req request, decode func(io.Reader) (T, error)) (T, error) {
	var result T
	err := c.send(ctx, req, func(call *call) error {
		decoded, err := fetch(call, decode)
		if err == nil {
			result = decoded
		}
		return err
	})
	return result, err
}

// getWatched reads a listing for the whole broker, or for each of the few vhosts
// that are watched. A vhost that is hidden or missing is reported by the sweep.
func getWatched[T any](ctx context.Context, c *Client, req request, decode func(io.Reader) ([]T, error)) ([]T, error) {
	req.expensive = true
	if !c.scoped {
		return get(ctx, c, req, decode)
	}
	var all []T
	kind := req.path
	for _, vhost := range slices.Compact(slices.Sorted(slices.Values(c.namedVhosts))) {
		req.path, req.optional = joinPath(kind, vhost), true
		entries, err := get(ctx, c, req, decode)
		if err != nil && !IsForbidden(err) && !isNotFound(err) {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

// hasDotSegment reports whether a path cannot be requested: the broker
// treats the names "." and ".." as path steps, however they are escaped.
func hasDotSegment(path []string) bool {
	return slices.Contains(path, ".") || slices.Contains(path, "..")
}

// joinPath joins the parts of a path, and escapes each.
func joinPath(parts ...string) string {
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return strings.Join(parts, "/")
}
