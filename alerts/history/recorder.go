package history

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Role is a replica's part in notifying, and so in recording.
type Role uint8

// The roles.
const (
	Leading Role = iota
	Following
	// Disconnected is a replica that cannot reach the shared ledger. It notifies in case no other replica
	// does. What it records is written if it then leads, and dropped if it turns out that another one has.
	Disconnected
)

// Options configure a Recorder.
type Options struct {
	Store store.History
	Log   *slog.Logger
	// Limits returns those of the running config.
	Limits func() model.HistoryLimits
}

// Recorder writes and reads the history. Any goroutine may use it, and only Run and the queries do I/O.
type Recorder struct {
	store  store.History
	log    *slog.Logger
	limits func() model.HistoryLimits
	// wake starts a write.
	wake chan struct{}

	mu   sync.Mutex
	role Role
	// leadingSince is zero unless this replica leads. began is when it first recorded.
	leadingSince, began time.Time
	clusters            map[string]*cluster
	// formerIDs are those of the latest takeover. See Takeover.
	formerIDs map[string]string
	// pending is being filled. writing is the batch before it, or nil once that is in the store.
	pending, writing *batch
	problem          string
}

// NewRecorder returns a recorder. It records nothing until SetRole.
func NewRecorder(options Options) *Recorder {
	return &Recorder{
		store: options.Store, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), limits: options.Limits,
		wake: make(chan struct{}, 1), role: Following, clusters: map[string]*cluster{},
		pending: newBatch(batchID{Process: rand.Text(), Number: 1}),
	}
}

// record runs add unless another replica records.
func (r *Recorder) record(add func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.role != Following {
		add()
	}
	r.wakeIfUrgent()
}

func (r *Recorder) wakeIfUrgent() {
	if r.pending.urgent {
		select {
		case r.wake <- struct{}{}:
		default:
		}
	}
}

func (r *Recorder) nextBatch() {
	r.pending = newBatch(batchID{r.pending.id.Process, r.pending.id.Number + 1})
	r.pending.recorded = r.role != Following
}

// SetRole says what this replica's part is from now on.
func (r *Recorder) SetRole(now time.Time, role Role) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if role == r.role {
		return
	}
	if r.leadingSince = (time.Time{}); role == Leading {
		r.leadingSince = now
	}
	r.began = cmp.Or(r.began, now.UTC())
	if role == Following {
		r.flushOpen(now)
		if r.role == Disconnected {
			actions := r.pending.actions
			r.nextBatch()
			r.pending.actions, r.pending.urgent = actions, len(actions) > 0
		}
		for _, c := range r.clusters {
			clear(c.open)
			c.incidents, c.recent, c.unconfirmed = nil, nil, nil
		}
	}
	r.role, r.pending.recorded = role, r.pending.recorded || role != Following
}

// Problem says why the history cannot be saved. It is empty if it can.
func (r *Recorder) Problem() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.problem
}

// IncidentEvent is an event for the timeline of the incident with that ID.
type IncidentEvent struct {
	ID string
	Event
}

func (r *Recorder) addEvents(events []IncidentEvent) {
	for _, e := range events {
		e.Reason = display.Clip(e.Reason, maxTextBytes)
		r.pending.timeline(r.recordedID(e.ID)).addEvent(e.Event)
	}
}

// AddNotification records an accepted post.
func (r *Recorder) AddNotification(n model.Notification) {
	r.record(func() {
		b, counts := r.pending, ownerTotals{Notifications: 1}
		if len(b.notifications) == maxBatchNotifications {
			b.notifications = slices.Delete(b.notifications, 0, 1)
			b.dropped++
		}
		if n.Mention {
			counts.Mentions = 1
		}
		b.notifications, b.urgent = append(b.notifications, n), true
		if n.Receiver != "" {
			b.count(n.At, n.Owner, counts)
		}
	})
}

// AddAttempt records a request to a receiver, and its event in each of its incidents.
func (r *Recorder) AddAttempt(at time.Time, owner string, kind model.ReceiverKind, ok bool, events []IncidentEvent) {
	r.record(func() {
		r.addEvents(events)
		if ok {
			r.pending.addToReceiver(owner, kind, ReceiverTotals{Sent: 1, LastSent: at})
		} else {
			r.pending.addToReceiver(owner, kind, ReceiverTotals{Failed: 1})
		}
	})
}

// Takeover is what the ledger knows when a replica begins to lead. The history may lack some
// of it: after an upgrade, or if the last leader died before its last write.
type Takeover struct {
	// FormerIDs has the ID that the last leader gave to each incident that is open here too.
	// It is "" for an incident that the last leader has closed, while it is still clearing here.
	FormerIDs map[string]string
	// Incidents are those that were posted. Each may have only one owner's findings.
	Incidents []*model.Incident
	Events    []IncidentEvent
}

// TakeOver follows the SetRole that makes this replica the leader.
func (r *Recorder) TakeOver(now time.Time, t Takeover) {
	r.record(func() {
		r.formerIDs = t.FormerIDs
		for own, former := range t.FormerIDs {
			if part := r.pending.timelines[own]; part != nil && former != "" {
				delete(r.pending.timelines, own)
				r.pending.timeline(former).merge(part)
			}
		}
		for _, c := range r.clusters {
			for _, o := range c.open {
				o.id = r.recordedID(o.id)
			}
		}
		for _, incident := range t.Incidents {
			if r.pending.recovered[incident.ID] == nil {
				r.pending.recovered[incident.ID] = &Timeline{ID: incident.ID}
			}
			r.pending.recovered[incident.ID].merge(newTimeline(now, incident.ID, incident, false))
		}
		r.addEvents(t.Events)
	})
}

func (r *Recorder) recordedID(id string) string { return cmp.Or(r.formerIDs[id], id) }
