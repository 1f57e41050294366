package notify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"time"

	"github.com/thumper/thumper/model"
)

// recipient is one receiver of one owner. An owner without notifications has one recipient, the log.
type recipient struct {
	owner    model.Owner
	receiver model.Receiver
	sender   Sender
	traits   Traits
	// address changes when the receiver no longer posts where its earlier messages are.
	address string
	limit   *rateLimit

	*recipientState
	// Each pass rebuilds these: all its deliveries, and those with a post that is due, by the post's kind.
	deliveries []*delivery
	due        map[Kind][]*delivery
}

// recipientState is kept through a reload.
type recipientState struct {
	record recipientRecord
	status model.ReceiverStatus
	audit  auditChanges

	// failures counts consecutive failures, which began at failingSince.
	failures     int
	failingSince time.Time
	unreachable  bool
	retryAt      time.Time
	// maxBatch is the number of incidents to try after a larger post was refused, or 0.
	maxBatch int
	// digests counts consecutive digests, and openedAt is the time of the latest opening.
	digests  int
	openedAt time.Time
	servedAt time.Time
}

// recipientRecord is a recipient's record in the ledger.
type recipientRecord struct {
	// Audit holds, by cluster, the sorted hashes of the audit findings that were posted.
	Audit        map[string][]uint64 `json:"audit,omitempty"`
	AuditAt      time.Time           `json:"audit_at,omitzero"`
	IdleDigestAt time.Time           `json:"standing_at,omitzero"`
	// Dropped counts closed incidents that were pruned before they could be posted.
	Dropped int `json:"dropped,omitempty"`
}

// rateLimit is shared by the recipients with the same Traits.RateLimitKey. It has at most one request in flight.
type rateLimit struct {
	busy   bool
	freeAt time.Time
	// reserved means that an opening is waiting for the ledger. No less urgent post may go before it.
	reserved bool
}

func (r *recipient) key() string {
	return recipientPrefix + url.PathEscape(r.owner.Name) + "/" + string(r.receiver.Kind)
}

func (r *recipient) logOnly() bool { return r.receiver.Kind == "" }

// backedUp reports whether posts are waiting because the receiver fails.
func (r *recipient) backedUp() bool { return r.failures > 0 && r.status.Pending > 0 }

func (r *recipient) accepts(severity model.Severity) bool {
	return severity.Rank() >= r.receiver.MinSeverity.Rank()
}

// logSender accepts everything. The notifier puts every accepted post on the page.
type logSender struct{ owner string }

func (logSender) Send(context.Context, Post) (MessageRef, error) { return MessageRef{}, nil }

func (s logSender) Traits() Traits { return Traits{RateLimitKey: "log/" + s.owner} }

// newRecipients builds every owner's senders, or none.
func newRecipients(
	routing model.Routing, newSender func(model.Routing, model.Receiver) (Sender, error),
) (recipients []*recipient, err error) {
	add := func(owner model.Owner, receiver model.Receiver, sender Sender) {
		r := &recipient{owner: owner, receiver: receiver, sender: sender, traits: sender.Traits(), address: receiver.Channel}
		if receiver.RoutingKey != "" {
			r.address = fmt.Sprintf("%.4x", sha256.Sum256([]byte(receiver.RoutingKey.Reveal())))
		}
		recipients = append(recipients, r)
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
	return recipients, nil
}

// configure replaces the recipients. Failed posts are retried at once, because the reload may have fixed the cause.
func (p *planner) configure(routing model.Routing, recipients []*recipient) {
	before := map[string]*recipient{}
	limits := map[string]*rateLimit{}
	for _, r := range p.recipients {
		before[r.key()], limits[r.traits.RateLimitKey] = r, r.limit
	}
	p.routing, p.recipients, p.recipientsOf = routing, recipients, map[string][]*recipient{}
	for _, r := range recipients {
		r.recipientState = &recipientState{status: model.ReceiverStatus{Owner: r.owner.Name, Kind: r.receiver.Kind}}
		if old := before[r.key()]; old != nil {
			r.recipientState, r.retryAt = old.recipientState, time.Time{}
			r.unreachable = r.unreachable && r.address == old.address
			delete(before, r.key())
		}
		r.limit, r.due = cmp.Or(limits[r.traits.RateLimitKey], &rateLimit{}), map[Kind][]*delivery{}
		limits[r.traits.RateLimitKey] = r.limit
		p.recipientsOf[r.owner.Name] = append(p.recipientsOf[r.owner.Name], r)
	}
	for key := range before {
		p.changed[key] = nil
	}
	for d := range p.allDeliveries() {
		p.attach(d)
	}
}

// attach finds a delivery's recipient. If that is gone or has a new address,
// the delivery is removed, and so the incident is posted again.
func (p *planner) attach(d *delivery) {
	for _, r := range p.recipientsOf[d.Owner] {
		if r.receiver.Kind == d.Receiver && (!d.posted() || d.Message.Address == r.address) {
			d.recipient = r
			return
		}
	}
	p.remove(d)
}

// ownerOrDefault returns who is notified of an owner's findings.
func (p *planner) ownerOrDefault(owner string) string {
	if p.recipientsOf[owner] == nil {
		return p.routing.DefaultOwner
	}
	return owner
}

func (p *planner) saveRecipient(r *recipient) { p.changed[r.key()] = r.record }
