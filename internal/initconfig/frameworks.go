package initconfig

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// kind is what a queue's contract has to say beyond its name.
type kind int

const (
	plain kind = iota
	massTransit
	nServiceBus
	celery
	errorQueue
	auditQueue
	// deadLetters get a contract only where they can follow no one work queue.
	deadLetters
	// temporary queues come and go, so no contract may name one exactly.
	temporary
)

// terms explain each kind, and give its contract's keys.
var terms = map[kind][]string{
	massTransit: {
		"# MassTransit moves failures itself, and creates these two on first use.",
		`dead_letter_queue: ["{queue}_error", "{queue}_skipped"]`,
	},
	nServiceBus: {
		"# NServiceBus moves failures itself, to a queue that all endpoints share.",
		"dead_letter_queue: error",
	},
	errorQueue: {
		"# NServiceBus's shared error queue. Its owner is told of every endpoint's failures.",
		"role: dead-letter",
	},
	auditQueue: {
		"# NServiceBus keeps a copy of each processed message here.",
		"tier: best-effort",
		"holds_messages: true",
	},
	deadLetters: {
		"# A dead-letter queue that belongs to no one contract.",
		"role: dead-letter",
	},
	celery: {
		"# Celery acks before a task runs, unless task_acks_late is set, and records a",
		"# failure in its result backend. Raise max_processing for long or delayed tasks.",
		"ack: auto",
		"failures: discard",
	},
	temporary: {
		"# These are deleted when their consumers leave.",
		"tier: best-effort",
	},
}

type queue struct {
	name string
	kind kind
}

// vhost holds the queues that need a contract, by name, and the dead-letter queues that may.
type vhost struct {
	name   string
	queues []queue
	ends   []*model.Profile
}

// signs are the traces that frameworks leave in one vhost.
type signs struct {
	queues    map[string]bool
	exchanges map[string]string
	// sources lists the exchanges that are bound to each exchange.
	sources map[string][]string
	// massTransit and celery say that the framework is in use, and nServiceBus that it has endpoints.
	massTransit, nServiceBus, celery bool
}

// classify takes profiles in the order of their IDs.
func classify(profiles []*model.Profile, wiring *model.Topology) (vhosts []vhost) {
	all := gatherSigns(profiles, wiring)
	for _, p := range profiles {
		if k, ok := all[p.ID.Vhost].kindOf(p); ok {
			if len(vhosts) == 0 || vhosts[len(vhosts)-1].name != p.ID.Vhost {
				vhosts = append(vhosts, vhost{name: p.ID.Vhost})
			}
			if last := &vhosts[len(vhosts)-1]; k == deadLetters {
				last.ends = append(last.ends, p)
			} else {
				last.queues = append(last.queues, queue{p.ID.Name, k})
			}
		}
	}
	return vhosts
}

func gatherSigns(profiles []*model.Profile, wiring *model.Topology) map[string]*signs {
	all := map[string]*signs{}
	in := func(vhost string) *signs {
		if all[vhost] == nil {
			all[vhost] = &signs{queues: map[string]bool{}, exchanges: map[string]string{}, sources: map[string][]string{}}
		}
		return all[vhost]
	}
	for _, e := range wiring.Exchanges {
		s := in(e.ID.Vhost)
		s.exchanges[e.ID.Name] = e.Type
		s.nServiceBus = s.nServiceBus || isDelayDelivery(e.ID.Name)
		s.celery = s.celery || slices.Contains([]string{"celery", "celeryev", "celery.pidbox", "celery_delayed_delivery"}, e.ID.Name)
	}
	for _, b := range wiring.Bindings {
		if s := in(b.Vhost); b.ToExchange {
			s.sources[b.Destination] = append(s.sources[b.Destination], b.Source)
		}
	}
	for _, p := range profiles {
		s := in(p.ID.Vhost)
		s.queues[p.ID.Name] = true
		_, failed := failuresOf(p.ID.Name)
		s.massTransit = s.massTransit || failed && s.hasOwnExchange(p, "fanout")
	}
	return all
}

// isDelayDelivery reports whether this is the exchange that every NServiceBus endpoint is bound to.
func isDelayDelivery(exchange string) bool {
	return exchange == "nsb.v2.delay-delivery" || exchange == "nsb.delay-delivery"
}

// failuresOf returns the endpoint whose failures MassTransit would put in this queue.
func failuresOf(name string) (string, bool) {
	if endpoint, ok := strings.CutSuffix(name, "_error"); ok {
		return endpoint, true
	}
	return strings.CutSuffix(name, "_skipped")
}

func (s *signs) hasOwnExchange(p *model.Profile, exchangeType string) bool {
	return s.exchanges[p.ID.Name] == exchangeType && boundTo(p, func(source string) bool { return source == p.ID.Name })
}

func boundTo(p *model.Profile, source func(string) bool) bool {
	return slices.ContainsFunc(p.Bindings, func(b model.Binding) bool { return source(b.Source) })
}

// kindOf returns false for a queue that needs no contract.
func (s *signs) kindOf(p *model.Profile) (kind, bool) {
	name := p.ID.Name
	switch endpoint, failed := failuresOf(name); {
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
		return deadLetters, true
	case s.queues[name+"_error"] || s.queues[name+"_skipped"]:
		return massTransit, true
	case p.Role == model.StreamRole || p.Effective.DeadLetterExchange.Known:
		return plain, true
	case slices.ContainsFunc(s.sources[name], isDelayDelivery) || boundTo(p, isDelayDelivery):
		return nServiceBus, true
	case s.hasOwnExchange(p, "fanout") && (s.massTransit || slices.ContainsFunc(s.sources[name], isMessageType)):
		return massTransit, true
	case name == "celery" || s.celery && (s.hasOwnExchange(p, "direct") || boundTo(p, func(source string) bool { return source == "celery" })):
		return celery, true
	}
	return plain, true
}

// isMessageType recognises the exchange of a .NET type, Namespace:Type.
func isMessageType(exchange string) bool { return strings.Contains(exchange, ":") }
