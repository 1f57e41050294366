package notify

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"time"

	"github.com/thumper/thumper/model"
)

// route is one owner's receiver. An owner who is sent nothing has one route, to the log.
type route struct {
	owner    model.Owner
	receiver model.Receiver
	sender   Sender
	traits   Traits
	// address changes when earlier messages are no longer where this receiver posts.
	address string
	lane    *lane

	*routeState
	// owed and held are rebuilt in each pass: the deliveries that are due a post, by its kind, and all of them.
	owed map[Kind][]*delivery
	held []*delivery
}

// routeState outlasts a reload.
type routeState struct {
	memory routeMemory
	status model.ReceiverStatus
	audit  auditNews

	// failures counts those in a row, since failingSince.
	failures     int
	failingSince time.Time
	unreachable  bool
	retryAt      time.Time
	// most is the size of post to try after a larger one was refused.
	most int
	// digests counts those in a row, and openedAt is the time of the latest opening.
	digests  int
	openedAt time.Time
	servedAt time.Time
}

// routeMemory is a route's record in the ledger.
type routeMemory struct {
	// Audit holds, by cluster, the sorted hashes of the audit findings that were told.
	Audit      map[string][]uint64 `json:"audit,omitempty"`
	AuditAt    time.Time           `json:"audit_at,omitzero"`
	StandingAt time.Time           `json:"standing_at,omitzero"`
	// Dropped counts closed incidents that were pruned before they could be told.
	Dropped int `json:"dropped,omitempty"`
}

// lane is a rate limit that routes share. It has one request under way at most.
type lane struct {
	busy   bool
	freeAt time.Time
	// reserved is the latest listing in which an opening waited for the ledger. Nothing less urgent may take its turn.
	reserved uint64
}

func (r *route) key() string {
	return routePrefix + url.PathEscape(r.owner.Name) + "/" + string(r.receiver.Kind)
}

func (r *route) logOnly() bool { return r.receiver.Kind == "" }

func (r *route) accepts(severity model.Severity) bool {
	return severity.Rank() >= r.receiver.MinSeverity.Rank()
}

// logSender accepts everything; the notifier shows what any sender accepts.
type logSender struct{ owner string }

func (logSender) Send(context.Context, Post) (MessageRef, error) { return MessageRef{}, nil }

func (s logSender) Traits() Traits { return Traits{RateLimitKey: "log/" + s.owner} }

// newRoutes builds every owner's senders, or none.
func newRoutes(routing model.Routing, newSender func(model.Routing, model.Receiver) (Sender, error)) ([]*route, error) {
	var routes []*route
	add := func(owner model.Owner, receiver model.Receiver, sender Sender) {
		r := &route{owner: owner, receiver: receiver, sender: sender, traits: sender.Traits(), address: receiver.Channel}
		if receiver.RoutingKey != "" {
			r.address = fmt.Sprintf("%.4x", sha256.Sum256([]byte(receiver.RoutingKey.Reveal())))
		}
		routes = append(routes, r)
	}
	if _, ok := routing.Owner(routing.DefaultOwner); !ok {
		add(model.Owner{Name: routing.DefaultOwner}, model.Receiver{}, logSender{routing.DefaultOwner})
	}
	for _, owner := range routing.Owners {
		if !owner.Notify || len(owner.Receivers) == 0 {
			add(owner, model.Receiver{}, logSender{owner.Name})
			continue
		}
		for _, receiver := range owner.Receivers {
			sender, err := newSender(routing, receiver)
			if err != nil {
				return nil, fmt.Errorf("owner %q: %s: %w", owner.Name, receiver.Kind, err)
			}
			add(owner, receiver, sender)
		}
	}
	return routes, nil
}

// configure swaps the routes. What failed is tried again at once, as the reload may have fixed it.
func (p *planner) configure(routing model.Routing, routes []*route) {
	before := map[string]*route{}
	lanes := map[string]*lane{}
	for _, r := range p.routes {
		before[r.key()], lanes[r.traits.RateLimitKey] = r, r.lane
	}
	p.routing, p.routes, p.routesOf = routing, routes, map[string][]*route{}
	for _, r := range routes {
		r.routeState = &routeState{status: model.ReceiverStatus{Owner: r.owner.Name, Kind: r.receiver.Kind}}
		if old := before[r.key()]; old != nil {
			r.routeState, r.retryAt = old.routeState, time.Time{}
			r.unreachable = r.unreachable && r.address == old.address
			delete(before, r.key())
		}
		if lanes[r.traits.RateLimitKey] == nil {
			lanes[r.traits.RateLimitKey] = &lane{}
		}
		r.lane, r.owed = lanes[r.traits.RateLimitKey], map[Kind][]*delivery{}
		p.routesOf[r.owner.Name] = append(p.routesOf[r.owner.Name], r)
	}
	for key := range before {
		p.changed[key] = nil
	}
	for d := range p.all() {
		p.attach(d)
	}
}

// attach finds a delivery's route. If that is gone or leads elsewhere now, the delivery goes, and the incident is told anew.
func (p *planner) attach(d *delivery) {
	for _, r := range p.routesOf[d.Owner] {
		if r.receiver.Kind == d.Receiver && (!d.told() || d.Message.Address == r.address) {
			d.route = r
			return
		}
	}
	p.remove(d)
}

// reader returns who is told of an owner's findings.
func (p *planner) reader(owner string) string {
	if p.routesOf[owner] == nil {
		return p.routing.DefaultOwner
	}
	return owner
}

func (p *planner) saveRoute(r *route) { p.changed[r.key()] = r.memory }
