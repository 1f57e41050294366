package collector

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	camqp "github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/collector/internal/failover"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

// mostReplyBytes bounds a reply, after decompression. 100,000 queues take about 60 MB.
const mostReplyBytes = 256 << 20

// api makes requests to a cluster's management API.
type api struct {
	cluster model.Cluster
	client  *http.Client
	urls    failover.Addresses
	// jsonOnly means that a listing asked for in Erlang's format came in JSON, or could not be read.
	jsonOnly atomic.Bool
}

func newAPI(cluster model.Cluster) (*api, error) {
	client, err := outbound.Client(cluster.TLS, cluster.Timeout)
	if err != nil {
		return nil, err
	}
	a := &api{cluster: cluster, client: client}
	for _, address := range cluster.URLs {
		base, err := url.Parse(address)
		if err != nil || base.Host == "" {
			return nil, errors.New("a management URL is not of the form http://host:15672")
		}
		base.User = nil // Addresses appear in problems.
		a.urls.All = append(a.urls.All, strings.TrimRight(base.String(), "/"))
	}
	return a, nil
}

// request is one GET.
type request struct {
	// path follows /api/, and is escaped.
	path  string
	query string
	// heavy marks a listing whose cost grows with the estate. It gets the whole
	// timeout, and is not repeated at another address after running out of it.
	heavy bool
	// bert lets the listing come in Erlang's format. Its query can only name columns.
	bert bool
	// optional means that 404 is an answer, not a sign of a wrong address.
	optional bool
	// within is a shorter timeout than the cluster's.
	within time.Duration
	// unavailable reports whether the body of a 503 is an answer.
	unavailable func(body io.Reader) bool
}

// route joins the parts of a path, escaping each.
func route(parts ...string) string {
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return strings.Join(parts, "/")
}

// get makes the request, failing over if need be, and hands the body to read.
// read can be called once for each address, so it must start afresh each time.
func (a *api) get(ctx context.Context, req request, read func(body io.Reader) error) error {
	return a.urls.Try(ctx, func(base string, last bool) (failover.Outcome, error) {
		limit := min(a.cluster.Timeout, cmp.Or(req.within, a.cluster.Timeout))
		if !last && !req.heavy {
			limit = min(limit, failover.Timeout)
		}
		req.bert = req.bert && !a.jsonOnly.Load()
		failed := a.getFrom(ctx, base, req, limit, read)
		if failed != nil && failed.tryJSON {
			a.jsonOnly.Store(true)
			req.bert = false
			failed = a.getFrom(ctx, base, req, limit, read)
		}
		switch {
		case failed == nil:
			return failover.Answered, nil
		case forbidden(failed), req.optional && absent(failed):
			return failover.Answered, failed
		case req.heavy && failed.timedOut:
			return failover.NextTime, failed
		}
		return failover.TryNext, failed
	})
}

func (a *api) getFrom(ctx context.Context, base string, req request, limit time.Duration, read func(io.Reader) error) *failure {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	call := call{cluster: &a.cluster, base: base, request: req, limit: limit}
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(base+"/api/"+req.path+"?"+req.query, "?"), nil)
	if err != nil {
		return call.unreachable(err)
	}
	get.Header.Set("User-Agent", camqp.Product)
	if req.bert {
		get.URL.RawQuery = ""
		get.Header.Set("Accept", bertType+", application/json;q=0.9")
	}
	outbound.Authorize(get, a.cluster.Username, a.cluster.Password, "")
	reply, err := a.client.Do(get)
	if err != nil {
		return call.unreachable(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusOK {
		if err := read(a.asJSON(reply, req)); err != nil {
			return call.unreadable(reply, err)
		}
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(reply.Body, mostEntryBytes)) // The status says enough without it.
	if reply.StatusCode == http.StatusServiceUnavailable && req.unavailable != nil && req.unavailable(bytes.NewReader(body)) {
		return nil
	}
	var said brokerError
	_ = json.Unmarshal(body, &said) // A proxy's page leaves it empty.
	return call.refused(reply, said)
}

// asJSON is a reply's body, whichever format it came in.
func (a *api) asJSON(reply *http.Response, req request) io.Reader {
	body := outbound.Limit(reply.Body, mostReplyBytes)
	switch format := reply.Header.Get("Content-Type"); {
	case !req.bert:
	case strings.HasPrefix(format, bertType):
		return newBertReader(body, parseColumns(strings.TrimPrefix(req.query, "columns=")))
	case strings.HasPrefix(format, "application/json"):
		a.jsonOnly.Store(true) // In JSON, it is cheaper to name the columns.
	}
	return body
}

// getObject reads a reply that is one object.
func getObject[T any](ctx context.Context, a *api, req request) (T, error) {
	var object T
	err := a.get(ctx, req, func(body io.Reader) (err error) {
		object, err = decodeObject[T](body)
		return err
	})
	return object, err
}

// getList reads a reply that is a list of T, and keeps what convert makes of
// each entry. convert drops an entry by returning errSkip.
func getList[T, R any](ctx context.Context, a *api, req request, convert func(T) (R, error)) ([]R, error) {
	var list []R
	err := a.get(ctx, req, func(body io.Reader) (err error) {
		list, err = decodeList(body, convert)
		return err
	})
	return list, err
}

// mostScopes is how many vhosts are worth a listing each.
const mostScopes = 4

// namedVhosts returns the vhosts that the config names without a wildcard, and
// whether they are few and all that is watched. If so, a listing for each spares
// the broker the work of listing the others.
func (a *api) namedVhosts() (names []string, scoped bool) {
	for _, glob := range a.cluster.Vhosts {
		if name, exact := glob.Exact(); exact {
			names = append(names, name)
		}
	}
	return names, len(names) > 0 && len(names) <= mostScopes && len(names) == len(a.cluster.Vhosts)
}

// watches reports whether the config watches a vhost.
func (a *api) watches(vhost string) bool { return a.cluster.Vhosts.Match(vhost) }
