package ui

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

// missingQueue is the page of a queue that is the subject of a finding, but is not on the broker.
type missingQueue struct {
	queuePage
	Subject model.Subject
}

// missingQueue returns nil if the queue in the filter has no finding.
func (p *page) missingQueue() *missingQueue {
	// A contract that names no vhost expects its queue in any, so the subject's vhost can be empty.
	isQueue := func(s model.Subject) bool {
		return s.Name == p.Filter.Name && cmp.Or(s.Vhost, "/") == cmp.Or(p.Filter.Vhost, "/")
	}
	filter, m := &api.Filter{Cluster: p.Filter.Cluster, Kind: model.QueueSubject}, &missingQueue{}
	incidents := p.Incidents(filter)
	if i := slices.IndexFunc(incidents, func(in *model.Incident) bool { return isQueue(in.Subject) }); i >= 0 {
		m.Subject, m.Card = incidents[i].Subject, new(p.card(wire.NewIncident(incidents[i]), maxQueueFindings))
		m.Card.Entries[0].Expanded = true
	}
	for _, f := range p.PendingFindings(filter) {
		if isQueue(f.Subject) {
			m.Subject, m.OtherFindings = f.Subject, append(m.OtherFindings, p.Entry(*f, f.Subject.Name))
		}
	}
	if m.Subject.Name == "" {
		return nil
	}
	return m
}
