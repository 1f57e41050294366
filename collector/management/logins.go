package management

import (
	"context"
	"slices"

	"github.com/thumper/thumper/model"
)

// Logins counts the logins to a node since RabbitMQ started on it.
func (c *Client) Logins(ctx context.Context, node string) (sum model.Logins, _ error) {
	type entry struct {
		Protocol  string `json:"protocol"`
		Attempts  int64  `json:"auth_attempts"`
		Succeeded int64  `json:"auth_attempts_succeeded"`
	}
	req := request{path: joinPath("auth", "attempts", node), optional: true}
	entries, err := get(ctx, c, req, listOf(func(e entry) (entry, error) { return e, nil }))
	for _, e := range entries {
		sum.All += e.Attempts
		if e.Protocol == string(model.AMQP10) {
			sum.AMQP10 += e.Succeeded
		}
	}
	return sum, err
}

// readLogins adds to each running node its logins. They show a restart, and AMQP 1.0 clients that come and go.
// Without them the sweep is still complete, so their requests count as load, and never as failures.
func (s sweep) readLogins(ctx context.Context) {
	nodes, request := s.next.Nodes, &s.optional.logins
	request.refresh(ctx, func(ctx context.Context) (map[string]model.Logins, error) {
		byNode := map[string]model.Logins{}
		for _, node := range nodes {
			if !node.Running.Is(true) {
				continue
			}
			own, usage := WithUsage(ctx, RetryNone)
			if logins, err := s.Logins(own, node.Name); err == nil {
				byNode[node.Name] = logins
			}
			usageOf(ctx).record(usage.Totals().Work, true, false)
		}
		return byNode, nil
	})
	if request.open != nil { // the last answer is older than this sweep
		return
	}
	s.next.Nodes = slices.Clone(nodes) // other snapshots share them
	for i := range s.next.Nodes {
		n := &s.next.Nodes[i]
		n.Logins.Value, n.Logins.Known = request.value[n.Name]
	}
}
