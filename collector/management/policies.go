package management

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json"
	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// policyRequests is how many requests readPolicies makes.
const policyRequests = 2

// readPolicies reads policies and operator policies into t. It fails if one of
// them cannot be read in full, because another would seem to apply in its place.
func (c *Client) readPolicies(ctx context.Context, t *model.Topology) (err error) {
	if t.Policies, err = listPolicies(ctx, c, (*rabbithole.Client).ListPolicies); err != nil {
		return err
	}
	t.OperatorPolicies, err = listPolicies(ctx, c, (*rabbithole.Client).ListOperatorPolicies)
	return err
}

func listPolicies[P rabbithole.Policy | rabbithole.OperatorPolicy](
	ctx context.Context, c *Client, list func(*rabbithole.Client) ([]P, error),
) (policies []model.Policy, err error) {
	err = c.send(ctx, request{maxBytes: maxBufferedBytes}, func(call *call) error {
		policies = nil
		entries, err := list(call.rabbitHole())
		for _, entry := range entries {
			p := rabbithole.Policy(entry)
			if p.Name == "" || p.Vhost == "" || p.Definition == nil {
				return missing("a policy", "name, vhost or definition")
			}
			if c.watches(p.Vhost) {
				policies = append(policies, convertPolicy(p))
			}
		}
		return err
	})
	return policies, err
}

func convertPolicy(p rabbithole.Policy) model.Policy {
	definition := model.Table{}
	for key, value := range p.Definition {
		definition[key], _ = json.Marshal(value, json.Deterministic(true)) // It has just come from JSON.
	}
	return model.Policy{
		Vhost: p.Vhost, Name: p.Name, Pattern: p.Pattern,
		ApplyTo: cmp.Or(p.ApplyTo, "all"), Priority: p.Priority, Definition: definition,
	}
}

func samePolicy(a, b model.Policy) bool {
	return a.Vhost == b.Vhost && a.Name == b.Name && a.Pattern == b.Pattern && a.ApplyTo == b.ApplyTo &&
		a.Priority == b.Priority && topology.CompareTables(a.Definition, b.Definition) == 0
}
