package initconfig

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// kind selects the keys of a queue's contract in the template.
type kind string

const (
	plain       kind = ""
	massTransit kind = "masstransit"
	nServiceBus kind = "nservicebus"
	celery      kind = "celery"
	errorQueue  kind = "error"
	auditQueue  kind = "audit"
	// deadLetter queues get a contract only if they cannot inherit one from a single work queue.
	deadLetter kind = "dead-letter"
	// temporary queues are deleted and declared again, so no contract may name one exactly.
	temporary kind = "temporary"
)

type queue struct {
	name string
	kind kind
	// drops are the causes of loss that its settings allow.
	drops []model.LossCause
}

// vhost holds the queues that need a contract, sorted by name, and the dead-letter queues that may need one.
type vhost struct {
	name   string
	queues []queue
	dlqs   []*model.Profile
}

// evidence is what shows which frameworks use one vhost.
type evidence struct {
	queues    map[string]bool
	exchanges map[string]string
	// delayed and typed mark the exchanges that are bound to a delay exchange, and to the exchange of a .NET type.
	delayed, typed map[string]bool
	// These mark the frameworks that are in use.
	massTransit, nServiceBus, celery bool
}

// classify finds the kind of each queue. The profiles must be sorted by ID.
func classify(profiles []*model.Profile, t *model.Topology) (vhosts []vhost) {
	all := collectEvidence(profiles, t)
	for _, p := range profiles {
		k, needsContract := all[p.ID.Vhost].kindOf(p)
		if !needsContract {
			continue
		}
		if len(vhosts) == 0 || vhosts[len(vhosts)-1].name != p.ID.Vhost {
			vhosts = append(vhosts, vhost{name: p.ID.Vhost})
		}
		last := &vhosts[len(vhosts)-1]
		if k == deadLetter {
			last.dlqs = append(last.dlqs, p)
		} else {
			last.queues = append(last.queues, queue{p.ID.Name, k, declaredDrops(p)})
		}
	}
	return vhosts
}

var (
	celeryExchanges = []string{"celery", "celeryev", "celery.pidbox", "celery_delayed_delivery"}
	// Every NServiceBus endpoint is bound to one of the delayExchanges.
	delayExchanges = []string{"nsb.v2.delay-delivery", "nsb.delay-delivery"}
)

func collectEvidence(profiles []*model.Profile, t *model.Topology) map[string]*evidence {
	all := map[string]*evidence{}
	in := func(vhost string) *evidence {
		if all[vhost] == nil {
			all[vhost] = &evidence{
				queues: map[string]bool{}, exchanges: map[string]string{},
				delayed: map[string]bool{}, typed: map[string]bool{},
			}
		}
		return all[vhost]
	}
	for _, e := range t.Exchanges {
		s := in(e.ID.Vhost)
		s.exchanges[e.ID.Name] = e.Type
		s.nServiceBus = s.nServiceBus || slices.Contains(delayExchanges, e.ID.Name)
		s.celery = s.celery || slices.Contains(celeryExchanges, e.ID.Name)
	}
	for _, b := range t.Bindings {
		if b.ToExchange {
			s := in(b.Vhost)
			s.delayed[b.Destination] = s.delayed[b.Destination] || slices.Contains(delayExchanges, b.Source)
			s.typed[b.Destination] = s.typed[b.Destination] || strings.Contains(b.Source, ":") // Namespace:Type
		}
	}
	for _, p := range profiles {
		s := in(p.ID.Vhost)
		s.queues[p.ID.Name] = true
		_, failed := massTransitEndpoint(p.ID.Name)
		s.massTransit = s.massTransit || failed && s.hasOwnExchange(p, "fanout")
	}
	return all
}

// massTransitEndpoint returns the endpoint whose failures MassTransit would put in this queue.
func massTransitEndpoint(name string) (string, bool) {
	if endpoint, ok := strings.CutSuffix(name, "_error"); ok {
		return endpoint, true
	}
	return strings.CutSuffix(name, "_skipped")
}

func (s *evidence) hasOwnExchange(p *model.Profile, exchangeType string) bool {
	return s.exchanges[p.ID.Name] == exchangeType && boundTo(p, p.ID.Name)
}

func boundTo(p *model.Profile, exchanges ...string) bool {
	return slices.ContainsFunc(p.Bindings, func(b model.Binding) bool { return slices.Contains(exchanges, b.Source) })
}

// kindOf returns false for a queue that needs no contract.
func (s *evidence) kindOf(p *model.Profile) (kind, bool) {
	name := p.ID.Name
	endpoint, failed := massTransitEndpoint(name)
	switch {
	case failed && s.queues[endpoint]:
		return plain, false
	case name == "error" && s.nServiceBus:
		return errorQueue, true
	case name == "audit" && s.nServiceBus:
		return auditQueue, true
	case p.Role == model.RetryRole:
		return plain, false
	case p.AutoDelete || p.Effective.Expires.Known:
		return temporary, p.Role != model.DeadLetterRole
	case p.Role == model.DeadLetterRole:
		return deadLetter, true
	case s.queues[name+"_error"] || s.queues[name+"_skipped"]:
		return massTransit, true
	case p.Role == model.StreamRole || p.Effective.DeadLetterExchange.Known:
		return plain, true
	case s.delayed[name] || boundTo(p, delayExchanges...):
		return nServiceBus, true
	case s.hasOwnExchange(p, "fanout") && (s.massTransit || s.typed[name]):
		return massTransit, true
	case name == "celery" || s.celery && (s.hasOwnExchange(p, "direct") || boundTo(p, "celery")):
		return celery, true
	}
	return plain, true
}
