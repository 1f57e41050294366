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
	deliveryPrefix   = "delivery/" // subject, episode, whose findings, owner, receiver
	trackerPrefix    = "tracker/"  // subject
	progressPrefix   = "progress/" // cluster
	startPrefix      = "start/"    // cluster
	recipientPrefix  = "route/"    // owner, receiver
	processStartsKey = "process-starts"
)

// ledger is the leader's records, decoded.
type ledger struct {
	deliveries map[string]*delivery
	subjects   map[string]*tracker.SavedSubject
	progress   map[string]*clusterProgress
	starts     map[string]*firstStart
	recipients map[string]*recipientRecord
	// processStarts has at most the one key.
	processStarts map[string]*[]time.Time
}

type clusterProgress struct {
	Cluster string           `json:"cluster"`
	Queues  []model.Progress `json:"queues"`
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
	)
	for key, d := range l.deliveries {
		if d.Incident == nil || len(d.Incident.Findings) == 0 {
			return l, fmt.Errorf("record %q holds no incident", key)
		}
	}
	return l, err
}
