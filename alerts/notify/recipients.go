package notify

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/model"
)

// destination is where an owner's posts of one kind go.
type destination struct {
	Owner    string             `json:"owner"`
	Receiver model.ReceiverKind `json:"receiver"`
	// Address is a channel, or the hashes of a routing key or of URLs, separated by spaces.
	Address string `json:"address,omitempty"`
}

// recipient is one receiver of one owner. An owner without notifications has one recipient, the log.
type recipient struct {
	recipientRecord
	recipientConfig
	// retired means that it is no longer in the config. It only closes what it has open.
	retired bool
	limit   *rateLimit
	status  model.ReceiverStatus
	audit   auditChanges
	report  *dueReport

	// failures counts consecutive failures, which began at failingSince.
	failures                                    int
	unreachable                                 bool
	failingSince, retryAt, stormUntil, servedAt time.Time
	// maxBatch is the number of incidents to try after a larger post was refused, or 0.
	maxBatch int

	// Each pass rebuilds these: all its deliveries, and those with a post that is due, by the post's kind.
	deliveries []*delivery
	due        map[Kind][]*delivery
}

// recipientConfig is what a reload replaces.
type recipientConfig struct {
	owner    model.Owner
	receiver model.Receiver
	// sender is nil for a retired recipient whose credential is gone.
	sender Sender
	traits Traits
	// schedule is nil if it gets no reports.
	schedule *history.Schedule
}

// recipientRecord is a recipient's record in the ledger.
type recipientRecord struct {
	destination
	Covers []string `json:"covers,omitempty"`
	// Audit holds, by cluster, the sorted hashes of the audit findings that were posted.
	Audit   map[string][]uint64 `json:"audit,omitempty"`
	Digests map[Kind]digest     `json:"digests,omitempty"`
	// Dropped counts closed incidents that were pruned before they could be posted.
	Dropped  int      `json:"dropped,omitempty"`
	Reported reported `json:"reported,omitzero"`
}

// rateLimit is shared by the recipients with the same Traits.RateLimitKey. It has at most one request in flight.
type rateLimit struct {
	busy   bool
	freeAt time.Time
}

func addressOf(r model.Receiver) string {
	secrets := r.URLs
	switch {
	case r.RoutingKey != "":
		secrets = []model.Secret{r.RoutingKey}
	case r.Channel != "":
		return r.Channel
	}
	hashes := make([]string, len(secrets))
	for i, secret := range secrets {
		hashes[i] = fmt.Sprintf("%.4x", sha256.Sum256([]byte(secret.Reveal())))
	}
	return strings.Join(hashes, " ")
}

// sameAddress reports whether posts to both reach the same place. One Alertmanager in common is enough.
func (a destination) sameAddress(b destination) bool {
	words := func(address string) []string {
		return strings.Fields(strings.ToLower(strings.TrimPrefix(address, "#")))
	}
	inB := func(word string) bool { return slices.Contains(words(b.Address), word) }
	return a.Receiver == b.Receiver && (a.Address == b.Address || slices.ContainsFunc(words(a.Address), inB))
}

func (a destination) recordKey() string {
	return recipientPrefix + url.PathEscape(a.Owner) + "/" + string(a.Receiver)
}

func (r *recipient) logOnly() bool { return r.Receiver == "" }

// backedUp reports whether posts are waiting because the receiver fails.
func (r *recipient) backedUp() bool { return r.failures > 0 && r.status.Pending > 0 }

func (r *recipient) accepts(severity model.Severity) bool {
	return severity.Rank() >= r.receiver.MinSeverity.Rank()
}

// logSender accepts everything. The notifier puts every accepted post in the history.
type logSender struct{ owner string }

func (logSender) Send(context.Context, Post) (MessageRef, error) { return MessageRef{}, nil }

func (s logSender) Traits() Traits { return Traits{RateLimitKey: "log/" + s.owner} }

func newRecipient(owner model.Owner, receiver model.Receiver, sender Sender) *recipient {
	r := &recipient{recipientConfig: recipientConfig{owner: owner, receiver: receiver, sender: sender}}
	r.destination = destination{Owner: owner.Name, Receiver: receiver.Kind, Address: addressOf(receiver)}
	r.Covers, r.Digests, r.due, r.limit = owner.Covers, map[Kind]digest{}, map[Kind][]*delivery{}, &rateLimit{}
	if sender != nil {
		r.traits = sender.Traits()
		r.schedule = scheduleOf(owner, receiver, r.traits)
	}
	return r
}

func logRecipient(owner model.Owner) *recipient {
	return newRecipient(owner, model.Receiver{}, logSender{owner.Name})
}

// senderFactory is Options.NewSender.
type senderFactory func(model.Routing, model.Receiver) (Sender, error)

// newRecipients builds every owner's senders, or none.
func newRecipients(routing model.Routing, newSender senderFactory) (recipients []*recipient, err error) {
	if _, ok := routing.Owner(routing.DefaultOwner); !ok {
		recipients = append(recipients, logRecipient(model.Owner{Name: routing.DefaultOwner}))
	}
	for _, owner := range routing.Owners {
		if !owner.Notify || len(owner.Receivers) == 0 {
			recipients = append(recipients, logRecipient(owner))
			continue
		}
		for _, receiver := range owner.Receivers {
			sender, err := newSender(routing, receiver)
			if err != nil {
				return nil, fmt.Errorf("owner %q: %s: %w", owner.Name, receiver.Kind, err)
			}
			recipients = append(recipients, newRecipient(owner, receiver, sender))
		}
	}
	return recipients, nil
}

// ownerOrDefault returns who is notified of an owner's findings.
func (p *planner) ownerOrDefault(owner string) string {
	if owner = p.currentName(owner); p.recipientsOf[owner] == nil {
		return p.routing.DefaultOwner
	}
	return owner
}

func (p *planner) saveRecipient(r *recipient) {
	if !r.retired {
		saved := r.recipientRecord
		saved.Digests = maps.Clone(saved.Digests)
		p.changed[r.recordKey()] = saved
	}
}
