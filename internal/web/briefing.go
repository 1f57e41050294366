package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Briefing is what thumper status shows.
type Briefing struct {
	Status
	Incidents []Incident     `json:"incidents"`
	Sources   []SourceStatus `json:"sources"`
}

// Briefing asks for the owner's status, or everyone's for "".
func (c *Client) Briefing(ctx context.Context, owner string) (b Briefing, err error) {
	if b.Incidents, err = c.Incidents(ctx, owner); err != nil {
		return b, err
	}
	if b.Sources, err = c.Sources(ctx); err != nil {
		return b, err
	}
	b.Status, err = c.Status(ctx, owner)
	// Incidents can open and close between the calls. The headline goes by the list, and OK by both.
	b.Open, b.OK = len(b.Incidents), b.OK && len(b.Incidents) == 0
	b.Critical = len(having(b.Incidents, func(i *Incident) bool { return i.Severity == model.Critical }))
	return b, err
}

// FindIncident finds the one open incident that a name or key means. cluster and vhost may be empty.
func (c *Client) FindIncident(ctx context.Context, name, cluster, vhost string) (*Incident, error) {
	open, err := c.Incidents(ctx, "")
	if err != nil {
		return nil, err
	}
	found := having(open, func(i *Incident) bool {
		named := i.Key == name || cmp.Or(i.Subject.Name, i.Subject.Cluster) == name ||
			slices.ContainsFunc(i.Findings, func(t model.TrackedFinding) bool { return t.Queue == name })
		return name != "" && named && fits(cluster, i.Subject.Cluster) && fits(vhost, i.Subject.Vhost)
	})
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("no open incident is about %q; thumper status lists them", name)
	case 1:
		return found[0], nil
	}
	keys := convert(found, func(i *Incident) string { return display.ShellQuote(i.Key) })
	return nil, fmt.Errorf("%d open incidents are about %q; add --cluster or --vhost, or give one of these keys: %s", len(found), name, display.SomeOf(keys, 10))
}
