package notify

import (
	"cmp"
	"fmt"
	"net/url"
	"time"

	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
)

// The keys that only the leader writes. The silences' keys are in package silence.
const (
	deliveryPrefix   = "delivery/" // subject, whose findings, owner, receiver, address
	trackerPrefix    = "tracker/"  // subject
	progressPrefix   = "progress/" // cluster
	startPrefix      = "start/"    // cluster
	recipientPrefix  = "route/"    // owner, receiver
	processStartsKey = "process-starts"
	renamedKey       = "renamed-owners"
)

// ledger is the leader's records, decoded.
type ledger struct {
	deliveries map[string]*delivery
	subjects   map[string]*tracker.SavedSubject
	progress   map[string]*clusterProgress
	starts     map[string]*firstSweep
	recipients map[string]*recipientRecord
	// These have at most one key.
	processStarts map[string]*[]time.Time
	renamed       map[string]*map[string]string
	// migrated are the changes that bring the stored records to the current format.
	migrated store.Changes
}

// firstSweep records that a cluster has been seen, so that a later start is not taken for the first.
type firstSweep struct {
	Cluster string    `json:"cluster"`
	At      time.Time `json:"at"`
}

type clusterProgress struct {
	Cluster string           `json:"cluster"`
	Queues  []model.Progress `json:"queues"`
	// at is for the history, and is not saved.
	at time.Time
}

func clusterKey(prefix, cluster string) string { return prefix + url.PathEscape(cluster) }

// ValidateLedger returns an error if a Notifier could not start from these records.
func ValidateLedger(records store.Records) error {
	loaded := store.Loaded{Records: records}
	_, err := decodeLedger(loaded)
	return cmp.Or(err, silence.NewStore().Restore(loaded))
}

// Usable implements store.Usable.
func (d *delivery) Usable() bool { return d.Incident == nil || d.Incident.Usable() }

func decodeLedger(records store.Loaded) (l ledger, err error) {
	err = cmp.Or(
		store.Decode(records, deliveryPrefix, &l.deliveries),
		store.Decode(records, trackerPrefix, &l.subjects),
		store.Decode(records, progressPrefix, &l.progress),
		store.Decode(records, startPrefix, &l.starts),
		store.Decode(records, recipientPrefix, &l.recipients),
		store.Decode(records, processStartsKey, &l.processStarts),
		store.Decode(records, renamedKey, &l.renamed),
	)
	for key, d := range l.deliveries {
		if d.Incident == nil || len(d.Incident.Findings) == 0 {
			return l, fmt.Errorf("record %q holds no incident", key)
		}
	}
	if l.migrated = (store.Changes{}); err == nil && string(records.Records[store.FormatKey]) == "1" {
		err = l.migrateFormat1(records)
	}
	return l, err
}
