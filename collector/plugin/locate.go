package plugin

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// locateTimeout bounds the search, because a sweep waits for it.
	locateTimeout = 2 * time.Second
	maxNamedNodes = 3
)

// Listener is a port on which a node serves the plugin.
type Listener struct {
	Port int
	TLS  bool
}

// Target is what the management API says about the cluster whose plugins are wanted.
type Target struct {
	// Name is the broker's own name for the cluster.
	Name string
	// Nodes are those that run.
	Nodes     []string
	Listeners []Listener
	// Logins asks the API how many logins LoginNode has counted. Two clusters can have the same names, but not that.
	LoginNode string
	Logins    func(context.Context) (int64, error)
}

// location has the address of each node.
type location struct {
	addresses map[string]string
	clusterID string
}

// Covers reports whether the addresses of all these nodes are known.
func (c *Client) Covers(nodes []string) bool {
	l := c.located.Load()
	return l != nil && !slices.ContainsFunc(nodes, func(node string) bool { return l.addresses[node] == "" })
}

// candidates are the configured addresses. Without any, they are the listeners'
// ports on the hosts of the management API and on the nodes' own host names.
func (c *Client) candidates(target Target) (addresses []string) {
	if len(c.cluster.Plugin.URLs) > 0 {
		return c.cluster.Plugin.URLs
	}
	var hosts []string
	for _, address := range c.cluster.URLs {
		if parsed, err := url.Parse(address); err == nil {
			hosts = append(hosts, parsed.Hostname())
		}
	}
	for _, node := range target.Nodes {
		_, host, _ := strings.Cut(node, "@")
		hosts = append(hosts, host)
	}
	for _, host := range hosts {
		for _, l := range target.Listeners {
			address := url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(l.Port))}
			if l.TLS {
				address.Scheme = "https"
			}
			if !slices.Contains(addresses, address.String()) {
				addresses = append(addresses, address.String())
			}
		}
	}
	return addresses
}

// answer is the result of asking one address which node it is.
type answer struct {
	address string
	from    identity
	logins  int64
	err     error
}

func (c *Client) identify(ctx context.Context, address string) answer {
	a := answer{address: address}
	query := url.Values{"family": {"auth_attempt_metrics"}}
	a.from, a.err = c.scrape(ctx, address, detailedPath(query), locateTimeout, func(s *sample) error {
		if s.field == logins {
			a.logins += s.value
		}
		return nil
	})
	return a
}

// Locate finds an address for each node. An address that is the node's own host name is preferred to
// another one, which may be a load balancer's.
func (c *Client) Locate(ctx context.Context, target Target) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	addresses := c.candidates(target)
	answers := make(chan answer, len(addresses))
	for _, address := range addresses {
		go func() { answers <- c.verify(ctx, c.identify(ctx, address), target) }()
	}
	found, failures := map[string]answer{}, map[string]error{}
	for range addresses {
		a := <-answers
		if _, known := found[a.from.node]; a.err != nil {
			failures[a.address] = a.err
		} else if !known || isOwnAddress(a) {
			found[a.from.node] = a
		}
		if len(target.Nodes) == 1 && len(found) == 1 { // there is nothing to balance
			break
		}
	}
	missing := slices.DeleteFunc(slices.Clone(target.Nodes), func(n string) bool { return found[n].address != "" })
	if len(missing) > 0 {
		return notFound(missing, addresses, failures)
	}
	l := &location{addresses: map[string]string{}, clusterID: c.clusterID}
	for _, node := range slices.Sorted(maps.Keys(found)) {
		a := found[node]
		l.addresses[node], l.clusterID = a.address, cmp.Or(l.clusterID, a.from.clusterID)
		if a.from.clusterID != l.clusterID {
			return otherCluster(a.address, a.from)
		}
	}
	c.clusterID = l.clusterID
	c.located.Store(l)
	return nil
}

func isOwnAddress(a answer) bool {
	_, host, _ := strings.Cut(a.from.node, "@")
	parsed, err := url.Parse(a.address)
	return err == nil && parsed.Hostname() == host
}

// verify turns an answer from another cluster into an error.
func (c *Client) verify(ctx context.Context, a answer, target Target) answer {
	if a.err != nil {
		return a
	}
	if !slices.Contains(target.Nodes, a.from.node) || a.from.cluster != cmp.Or(target.Name, a.from.cluster) {
		a.err = otherCluster(a.address, a.from)
	}
	if a.err != nil || a.from.node != target.LoginNode {
		return a
	}
	ctx, cancel := context.WithTimeout(ctx, locateTimeout)
	defer cancel()
	counted, err := target.Logins(ctx)
	if err != nil {
		return a
	}
	if after := c.identify(ctx, a.address); after.from == a.from && (counted < a.logins || counted > after.logins) {
		a.err = problem.New(checkAddress+", and that no proxy caches replies or removes the query",
			"%s seems to belong to another cluster with the same names: its count of logins differs from the API's",
			a.address)
	}
	return a
}

func otherCluster(address string, from identity) *model.Problem {
	return problem.New(checkAddress, "%s belongs to another cluster: it is node %s of %s",
		address, problem.Quote(from.node), problem.Quote(from.cluster))
}

func notFound(nodes, addresses []string, failures map[string]error) *model.Problem {
	which := "no address leads to the plugin of " + problem.Quote(display.SomeOf(nodes, maxNamedNodes))
	for _, address := range addresses {
		if err := failures[address]; err != nil {
			cause := problem.From(err)
			return problem.New(cause.Fix, "%s: %s", which, cause.Reason)
		}
	}
	return problem.New("List each node's own address in metrics_urls; a load balancer shows only one node at a time",
		"%s", which)
}
