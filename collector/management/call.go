package management

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/thumper/thumper/collector/management/bert"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

const (
	// maxReplyBytes bounds a reply, after decompression. 100,000 queues take about 60 MB.
	maxReplyBytes = 256 << 20
	// maxBufferedBytes bounds a list that rabbit-hole reads, because it holds the whole reply in memory.
	maxBufferedBytes = 32 << 20
)

var errStatus = errors.New("the status is not 200")

// request describes one GET.
type request struct {
	// path follows /api/, and is escaped. rabbit-hole's calls have their own path and query.
	path, query string
	// expensive marks a listing whose cost grows with the size of the broker. It gets
	// the whole timeout, and after a timeout it is not repeated at another address.
	expensive bool
	// bert lets the listing come in Erlang's format. Its query must end with the columns, which Thumper then picks.
	bert bool
	// optional means that 404 is an answer, and not a sign of a wrong address.
	optional bool
	// healthCheck means that the body of a 503 can be an answer.
	healthCheck bool
	// timeout is for a request that gets less than the cluster's timeout.
	timeout time.Duration
	// repeatGap is the time without a reply after which the request is sent again. 0 means never.
	repeatGap time.Duration
	// maxBytes bounds a reply for rabbit-hole. The default is maxEntryBytes.
	maxBytes int64
	// token is set for each attempt, if the cluster logs in with one.
	token model.Secret
}

// call is one request to one address.
type call struct {
	request
	ctx    context.Context
	client *Client
	base   string

	// These record the call for explain. reply is nil if none came.
	url     string
	reply   *http.Response
	refusal struct {
		Error  string `json:"error"`
		Reason string `json:"reason"`
	}
}

// open sends the request with the call's context and the cluster's credentials. It fails for an unexpected status.
func (c *call) open(req *http.Request) (*http.Response, error) {
	req = req.Clone(c.ctx)
	req.Close, req.Header = false, http.Header{"User-Agent": {model.Product}}
	if c.bert {
		others, _, _ := strings.Cut(c.query, "columns=")
		req.URL.RawQuery = strings.TrimSuffix(others, "&")
		req.Header.Set("Accept", bert.ContentType+", application/json;q=0.9")
	}
	outbound.Authorize(req, c.client.cluster.Username, c.client.cluster.Password, c.token)
	c.url, _, _ = strings.Cut(req.URL.String(), "?")
	reply, err := doRepeating(c.client.HTTP, req, c.repeatGap)
	if err != nil {
		return nil, outbound.WithoutURL(err)
	}
	c.reply = reply
	if reply.StatusCode == http.StatusOK || c.healthCheck && reply.StatusCode == http.StatusServiceUnavailable {
		return reply, nil
	}
	defer reply.Body.Close()
	_ = json.UnmarshalRead(io.LimitReader(reply.Body, maxEntryBytes), &c.refusal) // A proxy's page leaves it empty.
	return nil, errStatus
}

// fetch makes the call, and gives decode the reply as a stream of JSON, whichever format it came in.
func fetch[T any](c *call, decode func(io.Reader) (T, error)) (none T, _ error) {
	req, err := http.NewRequest(http.MethodGet, strings.TrimSuffix(c.base+"/api/"+c.path+"?"+c.query, "?"), nil)
	if err != nil {
		return none, err
	}
	reply, err := c.open(req)
	if err != nil {
		return none, err
	}
	defer reply.Body.Close()
	body, format := outbound.Limit(reply.Body, maxReplyBytes), reply.Header.Get("Content-Type")
	if c.bert && strings.HasPrefix(format, bert.ContentType) {
		_, columns, _ := strings.Cut(c.query, "columns=")
		return decode(bert.NewReader(body, columns, maxEntryBytes))
	}
	if c.bert && strings.HasPrefix(format, "application/json") {
		c.client.jsonOnly.Store(true) // In JSON, it is cheaper to name the columns.
	}
	return decode(body)
}

// rabbitHole returns a client for the call's address, with the call as its transport.
func (c *call) rabbitHole() *rabbithole.Client {
	client := &rabbithole.Client{Endpoint: c.base}
	client.SetTransport(c)
	return client
}

// RoundTrip adds what rabbit-hole lacks: a context, keep-alive, a size limit and a refusal of redirects.
// It also checks the body, because rabbit-hole reads null as an empty list and ignores text after the JSON.
func (c *call) RoundTrip(req *http.Request) (*http.Response, error) {
	reply, err := c.open(req)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(outbound.Limit(reply.Body, cmp.Or(c.maxBytes, maxEntryBytes)))
	if err != nil {
		return nil, err
	}
	if value := jsontext.Value(body); !value.IsValid(anySyntax) || value.Kind() == 'n' {
		return nil, errors.New("it is not a JSON list or object")
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return reply, nil
}
