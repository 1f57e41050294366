package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/thumper/thumper/alerts/tracker"

	"github.com/thumper/thumper/model"
)

// format is the version of the ledger's keys and records. Raise it only for a
// change that an older Thumper would misread; a new field or kind of key is none.
const format = 1

// The ledger's keys. All records are JSON.
const (
	formatKey      = "format"
	deliveryPrefix = "delivery/" // subject, episode, whose findings, owner, receiver
	trackerPrefix  = "tracker/"  // subject
	progressPrefix = "progress/" // cluster
	startPrefix    = "start/"    // cluster
	routePrefix    = "route/"    // owner, receiver
	// Any replica writes under deskPrefix; the rest is the leader's.
	deskPrefix    = "desk/"
	silencePrefix = deskPrefix + "silence/" // ID
	ackPrefix     = deskPrefix + "ack/"     // subject
)

var (
	formatRecord   = []byte(strconv.Itoa(format))
	errNewerFormat = errors.New("a newer Thumper wrote this ledger")
)

// changes are records on their way to the store, by key; nil deletes. They are
// encoded outside the planner's lock, so nothing in them may change any more.
type changes map[string]any

// ledger is a store's records, decoded.
type ledger struct {
	deliveries map[string]*delivery
	subjects   map[string]*tracker.SavedSubject
	progress   map[string]*clusterProgress
	starts     map[string]*firstStart
	routes     map[string]*routeMemory
	silences   map[string]*model.Silence
	acks       map[string]*model.Acknowledgement
}

type clusterProgress struct {
	Cluster string           `json:"cluster"`
	Queues  []model.Progress `json:"queues"`
}

func clusterKey(prefix, cluster string) string { return prefix + url.PathEscape(cluster) }

func decodeLedger(records map[string][]byte) (l ledger, err error) {
	if text, ok := records[formatKey]; ok {
		version, err := strconv.Atoi(string(text))
		if err != nil {
			return l, errors.New("its format is not a number")
		}
		if version > format {
			return l, fmt.Errorf("%w: its format is %d, and this version reads %d; upgrade Thumper, or use a new ledger", errNewerFormat, version, format)
		}
	}
	l = ledger{
		deliveries: decodeAll[delivery](records, deliveryPrefix, &err),
		subjects:   decodeAll[tracker.SavedSubject](records, trackerPrefix, &err),
		progress:   decodeAll[clusterProgress](records, progressPrefix, &err),
		starts:     decodeAll[firstStart](records, startPrefix, &err),
		routes:     decodeAll[routeMemory](records, routePrefix, &err),
		silences:   decodeAll[model.Silence](records, silencePrefix, &err),
		acks:       decodeAll[model.Acknowledgement](records, ackPrefix, &err),
	}
	for key, d := range l.deliveries {
		if err == nil && (d.Incident == nil || len(d.Incident.Findings) == 0) {
			err = fmt.Errorf("record %q holds no incident", key)
		}
	}
	return l, err
}

// decodeAll decodes the records under prefix, and leaves any error in failed.
func decodeAll[T any](records map[string][]byte, prefix string, failed *error) map[string]*T {
	decoded := map[string]*T{}
	for key, text := range records {
		if !strings.HasPrefix(key, prefix) {
			continue
		}
		decoded[key] = new(T)
		if err := json.Unmarshal(text, decoded[key]); err != nil {
			*failed = fmt.Errorf("record %q: %w", key, err)
		}
	}
	return decoded
}
