package notify

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
)

const (
	// judgementTimeout is how long a finding from an earlier config waits for a verdict, before it is posted as it is.
	judgementTimeout = time.Minute
	// abandonAfter is how long a retired recipient may fail before the default owner is told what it has left open.
	abandonAfter = 15 * time.Minute
)

// configure replaces the recipients. Failed posts are retried at once, because the reload may have fixed the cause.
func (p *planner) configure(now time.Time, routing model.Routing, recipients []*recipient) {
	p.cancelWaiting()
	former, limits := p.recipients, map[string]*rateLimit{}
	var records []recipientRecord
	for _, r := range former {
		if !r.retired {
			records = append(records, r.recipientRecord)
		}
		r.retired, r.retryAt, limits[r.traits.RateLimitKey] = true, time.Time{}, r.limit
	}
	p.routing, p.recipients, p.recipientsOf, p.configuredAt = routing, recipients, map[string][]*recipient{}, now
	for _, r := range recipients {
		p.recipientsOf[r.Owner] = append(p.recipientsOf[r.Owner], r)
	}
	p.adopt(records)
	for _, old := range former {
		old.Owner = p.currentName(old.Owner)
		i := slices.IndexFunc(p.recipientsOf[old.Owner], func(r *recipient) bool { return r.sameAddress(old.destination) })
		if i < 0 || slices.Contains(former, p.recipientsOf[old.Owner][i]) {
			p.recipients = append(p.recipients, old)
			continue
		}
		// The former value stays in use, because a running job records its result there.
		r := p.recipientsOf[old.Owner][i]
		old.recipientRecord, old.recipientConfig, old.retired = r.recipientRecord, r.recipientConfig, false
		p.recipientsOf[old.Owner][i], p.recipients[slices.Index(p.recipients, r)] = old, old
	}
	p.chooseLeftOpenTo()
	for _, r := range p.recipients {
		r.limit = cmp.Or(limits[r.traits.RateLimitKey], &rateLimit{})
		limits[r.traits.RateLimitKey] = r.limit
	}
	for d := range p.allDeliveries() {
		p.attach(d)
	}
}

// adopt gives the recipients their records from before a reload or a restart, and detects what happened to owners.
func (p *planner) adopt(records []recipientRecord) {
	p.detectRenames(records)
	byKey := map[string]recipientRecord{}
	for _, record := range records {
		p.changed[record.recordKey()] = nil
		record.Owner = p.currentName(record.Owner)
		byKey[record.recordKey()] = record
	}
	for _, r := range p.recipients {
		if !r.retired {
			record := byKey[r.recordKey()]
			r.Audit, r.Dropped, r.Reported, r.Digests = record.Audit, record.Dropped, record.Reported, map[Kind]digest{}
			if record.Address != "" && !r.sameAddress(record.destination) {
				r.Audit, record.Digests = nil, nil // the new address has been told nothing
			}
			// A new config can bring new leftovers, so their digest does not wait for its period.
			r.Digests[FirstStart] = digest{}
			for _, kind := range []Kind{Standing, AuditDigest} {
				r.Digests[kind] = digest{SentAt: record.Digests[kind].SentAt}
			}
			p.saveRecipient(r)
		}
	}
	for _, c := range p.clusters {
		c.audit = nil
	}
}

// awaitsJudgement reports whether the part must not go to a new address yet, because it is from
// an earlier config. The new one may give it to another owner, or say that nobody is notified.
func (p *planner) awaitsJudgement(now time.Time, pt part) bool {
	judged := func(f model.TrackedFinding) bool { return f.ConfigNumber == p.routing.ConfigNumber }
	if slices.ContainsFunc(pt.Findings, judged) || clock.Elapsed(now, p.configuredAt, judgementTimeout) {
		return false
	}
	// A closed part gets no second chance, so it goes out unless an address already hears of its end.
	return pt.Open() || slices.ContainsFunc(p.deliveries[pt.Subject], func(d *delivery) bool { return !d.finished() })
}

// detectRenames takes an owner as renamed if it alone has left an address,
// and one new owner has come to it that has some of its contracts.
func (p *planner) detectRenames(former []recipientRecord) {
	renamed, existed := map[string]string{}, map[string]bool{}
	var left []recipientRecord
	for _, record := range former {
		if existed[record.Owner] = true; p.recipientsOf[record.Owner] == nil {
			left = append(left, record)
		}
	}
	for _, old := range left {
		others := func(r recipientRecord) bool { return r.Owner != old.Owner && old.continuesAs(&r) }
		came := slices.DeleteFunc(slices.Clone(p.recipients), func(r *recipient) bool {
			return r.retired || r.logOnly() || existed[r.Owner] || !old.continuesAs(&r.recipientRecord)
		})
		if len(came) == 1 && !slices.ContainsFunc(left, others) {
			renamed[old.Owner] = came[0].Owner
		}
	}
	for from, to := range renamed {
		if p.role != following {
			p.silences.RenameOwner(from, to)
		}
	}
	for from, to := range p.renamed {
		renamed[from] = cmp.Or(renamed[to], to)
	}
	obsolete := func(from, to string) bool { return p.recipientsOf[from] != nil || p.recipientsOf[to] == nil }
	maps.DeleteFunc(renamed, obsolete)
	if p.renamed, p.changed[renamedKey] = renamed, renamed; len(renamed) == 0 {
		p.changed[renamedKey] = nil
	}
}

// continuesAs ignores what the record lacks: format 1 has no contracts, and no address for a URL.
func (old *recipientRecord) continuesAs(r *recipientRecord) bool {
	covered := func(hash string) bool { _, ok := slices.BinarySearch(r.Covers, hash); return ok }
	return (old.sameAddress(r.destination) || old.Address == "" && old.Receiver == r.Receiver) &&
		(len(old.Covers) == 0 || slices.ContainsFunc(old.Covers, covered))
}

// currentName returns the name that an owner has now. A finding keeps the former one until it is judged again.
func (p *planner) currentName(owner string) string { return cmp.Or(p.renamed[owner], owner) }

// attach finds a delivery's recipient. Once a post may have arrived, the delivery stays at that address.
func (p *planner) attach(d *delivery) {
	t := d.target
	t.For, t.Owner = p.currentName(t.For), p.currentName(t.Owner)
	neverPosted := d.State == unsent && d.Message == nil
	anyAddress := neverPosted || t.Address == "" // format 1 has no address for a webhook or for Alertmanager
	i := slices.IndexFunc(p.recipients, func(r *recipient) bool {
		return r.Owner == t.Owner && r.Receiver == t.Receiver && (anyAddress && !r.retired || r.sameAddress(t.destination))
	})
	if i < 0 {
		i, p.recipients = len(p.recipients), append(p.recipients, p.formerRecipient(t.destination))
	}
	d.recipient, t.Address = p.recipients[i], p.recipients[i].Address
	switch {
	case neverPosted && (d.recipient.retired || t != d.target && p.find(t) != nil):
		p.remove(d)
	case t != d.target:
		p.changed[d.key()], d.target = nil, t
		p.markChanged(d)
	}
}

// formerRecipient is for an address that left the config before this process started. The ledger holds no
// credential, so it has a sender only if another receiver has the same one, or if it is a Slack channel.
func (p *planner) formerRecipient(at destination) *recipient {
	receiver, known := model.Receiver{Kind: at.Receiver, Channel: at.Address}, at.Receiver == model.SlackChannel
	for _, owner := range p.routing.Owners {
		for _, other := range owner.Receivers {
			if at.sameAddress(destination{Receiver: other.Kind, Address: addressOf(other)}) {
				receiver, known = other, true
			}
		}
	}
	var sender Sender
	if at.Receiver == "" {
		sender = logSender{at.Owner}
	} else if known {
		sender, _ = p.newSender(p.routing, receiver) // without one, the default owner is told
	}
	r := newRecipient(model.Owner{Name: at.Owner}, receiver, sender)
	r.destination, r.retired = at, true
	sameLimit := func(other *recipient) bool { return other.traits.RateLimitKey == r.traits.RateLimitKey }
	if i := slices.IndexFunc(p.recipients, sameLimit); i >= 0 {
		r.limit = p.recipients[i].limit
	}
	return r
}

// abandoned reports whether a retired recipient cannot close what it has open.
func (r *recipient) abandoned(now time.Time) bool {
	return r.retired &&
		(r.sender == nil || r.unreachable || r.failures > 0 && clock.Elapsed(now, r.failingSince, abandonAfter))
}

// chooseLeftOpenTo takes a receiver of the default owner that shows messages, or else the log.
func (p *planner) chooseLeftOpenTo() {
	own := p.recipientsOf[p.routing.DefaultOwner]
	if i := slices.IndexFunc(own, func(r *recipient) bool { return !r.traits.Stateful }); i >= 0 {
		p.leftOpenTo = own[i]
		return
	}
	p.leftOpenTo = logRecipient(model.Owner{Name: p.routing.DefaultOwner})
	p.leftOpenTo.retired, p.recipients = true, append(p.recipients, p.leftOpenTo)
}
