package collector

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	prob "github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

// mostHeldBytes bounds a reply that rabbit-hole reads, since it holds one whole.
const mostHeldBytes = 32 << 20

// hole returns a rabbit-hole client whose requests are the api's own, which
// gives them a context, failover, bounds, and connections that are kept alive.
func (a *api) hole(ctx context.Context) *rabbithole.Client {
	client := new(rabbithole.Client)
	client.SetTransport(roundTripper(func(req *http.Request) (*http.Response, error) {
		var whole jsontext.Value
		err := a.get(ctx, request{path: strings.TrimPrefix(req.URL.EscapedPath(), "/api/")}, func(body io.Reader) (err error) {
			whole, err = io.ReadAll(outbound.Limit(io.NopCloser(body), mostHeldBytes))
			if err == nil && (!whole.IsValid(tolerant) || whole.Kind() == 'n') {
				err = errors.New("it is not a JSON list or object")
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(whole)), Request: req}, nil
	}))
	return client
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// readPolicies reads both kinds into topology. One that cannot be read in full
// fails them all: without it, other policies would seem to apply in its place.
func (a *api) readPolicies(ctx context.Context, topology *model.Topology) error {
	client := a.hole(ctx)
	policies, err := client.ListPolicies()
	if err == nil {
		topology.Policies, err = convertPolicies(policies, a.watches)
	}
	if err != nil {
		return policyProblem(err)
	}
	operators, err := client.ListOperatorPolicies()
	if err == nil {
		policies = policies[:0]
		for _, p := range operators {
			policies = append(policies, rabbithole.Policy(p))
		}
		topology.OperatorPolicies, err = convertPolicies(policies, a.watches)
	}
	return policyProblem(err)
}

func policyProblem(err error) error {
	if _, explained := errors.AsType[*failure](err); explained || err == nil {
		return err
	}
	return &model.Problem{Reason: "the broker's policies cannot be read: " + prob.Quote(err.Error()), Fix: "Check that the URL is a management API"}
}

func convertPolicies(policies []rabbithole.Policy, watches func(vhost string) bool) ([]model.Policy, error) {
	var converted []model.Policy
	for _, p := range policies {
		if p.Name == "" || p.Vhost == "" || p.Definition == nil {
			return nil, lacks("a policy", "name, vhost or definition")
		}
		definition := model.Table{}
		for key, value := range p.Definition {
			definition[key], _ = json.Marshal(value) // It has just come from JSON.
		}
		if watches(p.Vhost) {
			converted = append(converted, model.Policy{
				Vhost: p.Vhost, Name: p.Name, Pattern: p.Pattern, ApplyTo: cmp.Or(p.ApplyTo, "all"), Priority: p.Priority, Definition: definition,
			})
		}
	}
	slices.SortFunc(converted, func(a, b model.Policy) int {
		return cmp.Or(strings.Compare(a.Vhost, b.Vhost), strings.Compare(a.Name, b.Name))
	})
	return converted, nil
}

func samePolicy(a, b model.Policy) bool {
	return a.Vhost == b.Vhost && a.Name == b.Name && a.Pattern == b.Pattern && a.ApplyTo == b.ApplyTo && a.Priority == b.Priority &&
		compareTables(a.Definition, b.Definition) == 0
}

func samePolicies(a, b *model.Topology) bool {
	return slices.EqualFunc(a.Policies, b.Policies, samePolicy) && slices.EqualFunc(a.OperatorPolicies, b.OperatorPolicies, samePolicy)
}

// seesAllConnections reports whether the user's tags show other users' connections.
func (a *api) seesAllConnections(ctx context.Context) bool {
	user, err := a.hole(ctx).Whoami()
	return err == nil && user != nil && (slices.Contains(user.Tags, "monitoring") || slices.Contains(user.Tags, "administrator"))
}
