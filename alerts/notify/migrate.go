package notify

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

// The records of ledger format 1 that have changed. Each embeds the fields that have not.
type (
	format1Delivery struct {
		delivery
		Opening Kind `json:"opening"`
		Message *struct {
			message
			Address string `json:"address"`
		} `json:"message"`
		Told        status           `json:"told"`
		Uncertain   bool             `json:"doubt"`
		Severities  []model.Severity `json:"held"`
		PostedAt    time.Time        `json:"posted"`
		AlertedAt   time.Time        `json:"alerted"`
		RemindedAt  time.Time        `json:"reminded"`
		DeadLetters float64          `json:"level"`
		Worse       string           `json:"worse"`
		MovedTo     string           `json:"moved_to"`
	}
	format1Recipient struct {
		recipientRecord
		AuditAt    time.Time `json:"audit_at"`
		StandingAt time.Time `json:"standing_at"`
	}
	format1FirstSweep struct {
		firstSweep
		// Leftovers holds rules by subject key.
		Leftovers map[string]ruleNames `json:"old"`
	}
)

// migrateFormat1 converts the ledger in memory. The leader saves l.migrated in one write with the new format number.
func (l *ledger) migrateFormat1(records store.Loaded) error {
	var deliveries map[string]*format1Delivery
	var recipients map[string]*format1Recipient
	var sweeps map[string]*format1FirstSweep
	err := cmp.Or(store.Decode(records, deliveryPrefix, &deliveries), store.Decode(records, recipientPrefix, &recipients),
		store.Decode(records, startPrefix, &sweeps))
	if err != nil {
		return err
	}
	clear(l.deliveries)
	// The keys end with the time of opening, so a later incident replaces an earlier one.
	for _, key := range slices.Sorted(maps.Keys(deliveries)) {
		d := deliveries[key].migrate()
		l.deliveries[d.key()], l.migrated[key], l.migrated[d.key()] = d, nil, d.copyToSave()
	}
	for key, old := range recipients {
		owner, receiver, _ := strings.Cut(strings.TrimPrefix(key, recipientPrefix), "/")
		if old.Owner, err = url.PathUnescape(owner); err != nil {
			return err
		}
		old.Receiver = model.ReceiverKind(receiver)
		old.Digests = map[Kind]digest{AuditDigest: {SentAt: old.AuditAt}, Standing: {SentAt: old.StandingAt}}
		l.recipients[key] = &old.recipientRecord
	}
	for _, d := range l.deliveries {
		record := cmp.Or(l.recipients[d.recordKey()], &recipientRecord{destination: d.destination})
		record.Address, l.recipients[d.recordKey()] = cmp.Or(record.Address, d.Address), record
	}
	for key, old := range sweeps {
		l.migrated[key] = old.firstSweep
		for subject, rules := range old.Leftovers {
			if saved := l.subjects[trackerPrefix+subject]; saved != nil {
				for i := range saved.Timers {
					saved.Timers[i].Leftover = rules.Has(saved.Timers[i].Rule)
				}
				l.migrated[trackerPrefix+subject] = saved
			}
		}
	}
	return nil
}

func (old *format1Delivery) migrate() *delivery {
	d, affected := &old.delivery, old.Opening == Affected
	d.Leftover, d.Escalated = old.Opening == FirstStart, old.Opening == Escalated
	d.Current = observe(old.PostedAt, part{Incident: d.Incident, affected: affected}, facts{})
	d.Current.DeadLetters.Bursts, old.Told.Affected, d.Shown.Affected = 0, affected, affected
	d.Sent = sent{facts: d.Current, At: old.PostedAt, RemindedAt: old.RemindedAt, AlertedAt: old.AlertedAt}
	d.Sent.status, d.Sent.DeadLetters.Count = old.Told, old.DeadLetters
	if old.Worse != "" {
		d.Current.DeadLetters.Bursts++
	}
	if old.MovedTo != "" {
		d.EndNote = movedNote(old.MovedTo)
	}
	if old.Message != nil {
		d.Message, d.Address = &old.Message.message, old.Message.Address
	}
	if old.Told.Severity == model.Critical {
		d.Mention = mention{At: old.RemindedAt, Rules: old.Told.Rules}
	}
	d.Alert = Alert{Owner: d.Owner, Severities: old.Severities}

	// Format 1 did not record that a request had started, so any post that was due may have arrived.
	switch posted := d.Message != nil; {
	case posted && old.Told.Closed == 0 && (old.Uncertain || d.closed() && !d.Incident.Notice()):
		d.State = resolving
	case posted && old.Told.Closed == 0:
		d.State = open
	case posted && old.Told.Closed == d.Current.Closed:
		d.State = resolved
	case posted || old.Uncertain || !d.closed() && !d.Leftover:
		d.State = opening
	default:
		d.State = unsent
	}
	return d
}
