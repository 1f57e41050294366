// Package notify decides which posts are pending for each owner, sends them at each receiver's pace,
// and records a post only after the receiver has accepted it.
//
// The planner makes the decisions, and does no I/O. The Notifier runs it, calls the senders, and
// keeps it in sync with the ledger. The wire formats are in alerts/receivers.
package notify

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
)

// Options configure a Notifier.
type Options struct {
	// Store is nil to keep the ledger in memory only. The caller closes it after Run has returned.
	Store store.Store
	// History is nil to record nothing, and send no reports.
	History   *history.Recorder
	Log       *slog.Logger
	NewSender func(model.Routing, model.Receiver) (Sender, error)
	// Describe returns a post as plain text, for the log and the history.
	Describe func(Post) string
	Routing  model.Routing
	// Lead runs while this replica notifies. It is started again when a reload changes the Slack app.
	Lead func(ctx context.Context)
	// Restore is called when this replica takes over from another one. It gets the
	// former leader's tracker states by cluster, for Tracker.Restore.
	Restore func(map[string]tracker.State)
	// Watching reports whether every cluster is being judged. The heartbeat stops while it is false.
	Watching func() bool
	// Visibility returns what this replica can see. A leader hands over to a replica that sees more.
	Visibility func() store.Visibility
}

// Notifier notifies owners of incidents. Any goroutine may use it.
type Notifier struct {
	options Options
	log     *slog.Logger
	syncer  *syncer
	// wake starts a pass, and save starts a write.
	wake, save chan struct{}

	// inbox has its own lock, so that a cluster's loop never waits for a pass.
	inbox struct {
		sync.Mutex
		updates map[string]Update
	}

	mu      sync.Mutex
	planner *planner
	// status holds the parts of the status that the planner does not know.
	status model.NotifierStatus
	// polledAt is when the latest request for the leader's lock was made.
	polledAt time.Time
	// leaderIDs are those that the leader has given to the open incidents, as a follower last read them.
	leaderIDs map[model.Subject]string
	// unrecorded are the calls that wait for writeHistory.
	unrecorded []func(*history.Recorder)

	snapshot atomic.Pointer[snapshot]
}

// NewNotifier builds the senders and loads the ledger.
func NewNotifier(options Options) (*Notifier, error) {
	n := &Notifier{
		options: options, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		planner: newPlanner(time.Now(), options.NewSender), wake: make(chan struct{}, 1), save: make(chan struct{}, 1),
	}
	n.inbox.updates = map[string]Update{}
	if err := n.Configure(options.Routing); err != nil {
		return nil, err
	}
	n.syncer = newSyncer(n, cmp.Or[store.Store](options.Store, store.Discard{}))
	if err := n.syncer.start(context.Background()); err != nil {
		return nil, fmt.Errorf("ledger: %w", err)
	}
	n.locked(func(*planner) {
		n.recordIncidents(time.Now())
		n.updateSnapshot(time.Now())
	})
	n.writeHistory()
	if n.snapshot.Load().restarting && options.Routing.HeartbeatURL != "" {
		n.log.Warn("Thumper keeps restarting, so the first heartbeat is delayed", "delay", stableAfter)
	}
	return n, nil
}

// Configure applies a reload. On an error the routing stays as it was.
func (n *Notifier) Configure(routing model.Routing) error {
	recipients, err := newRecipients(routing, n.options.NewSender)
	if err != nil {
		return err
	}
	return n.change(func(p *planner, now time.Time) error {
		p.configure(now, routing, recipients)
		return nil
	})
}

// Saved returns the state from which a cluster's loop should start.
func (n *Notifier) Saved(cluster string) (memory Memory) {
	n.locked(func(p *planner) {
		if c := p.clusters[cluster]; c != nil && !c.removed {
			memory = Memory{Tracker: c.Tracker, Progress: c.Progress}
			memory.Tracker.Known = c.known
		}
	})
	return memory
}

// Publish passes on a cluster's state, and replaces any that is still waiting. It never blocks.
func (n *Notifier) Publish(cluster string, u Update) {
	n.inbox.Lock()
	defer n.inbox.Unlock()
	if u.Progress == nil {
		u.Progress, u.ProgressAt = n.inbox.updates[cluster].Progress, n.inbox.updates[cluster].ProgressAt
	}
	n.inbox.updates[cluster] = u
	signal(n.wake)
}

// Forget closes the incidents of a cluster that was removed from the config, as unwatched.
func (n *Notifier) Forget(cluster string) {
	_ = n.change(func(p *planner, now time.Time) error { // it cannot fail
		n.processInbox(now)
		p.removeCluster(now, cluster)
		p.reconcile(now)
		n.recordIncidents(now)
		return nil
	})
}

// Silence starts a silence, and returns it with its ID. The error for a bad one is silence.ErrInvalid.
func (n *Notifier) Silence(s model.Silence) (model.Silence, error) {
	err := n.change(func(p *planner, now time.Time) (err error) {
		s, err = p.addSilence(now, s)
		return err
	})
	if err == nil {
		n.log.Info("silence added", "id", s.ID, "by", s.By, "reason", s.Reason, "ends", s.Ends)
	}
	return s, err
}

// Unsilence ends a silence now.
func (n *Notifier) Unsilence(id string) error {
	return n.change(func(p *planner, now time.Time) error { return p.silences.End(now, id) })
}

// Acknowledge stops one owner's reminders and escalation of an open incident, or of that owner's symptoms of it.
// An empty owner stands for every owner of the incident's own findings.
func (n *Notifier) Acknowledge(subjectKey, owner, by, reason string) error {
	return n.change(func(p *planner, now time.Time) error {
		n.processInbox(now)
		return p.acknowledge(now, subjectKey, owner, by, reason)
	})
}

// SignOut ends a session on every replica.
func (n *Notifier) SignOut(s model.Session) {
	_ = n.change(func(p *planner, _ time.Time) error { // it cannot fail
		p.silences.SignOut(s)
		return nil
	})
}

// SignedOut reports whether SignOut has ended the session.
func (n *Notifier) SignedOut(s model.Session) bool { return n.snapshot.Load().silences.SignedOut(s) }

// Annotate returns copies of the incidents that say who has acknowledged or silenced them.
func (n *Notifier) Annotate(incidents []model.Incident) []model.Incident {
	current, now := n.snapshot.Load(), time.Now()
	annotated := slices.Clone(incidents)
	for i := range annotated {
		annotated[i] = *current.silences.Annotate(now, &annotated[i])
		if !current.status.Leader { // only the leader's ID is in the history
			annotated[i].ID = current.leaderIDs[annotated[i].Subject]
		}
	}
	return annotated
}

func (n *Notifier) locked(use func(*planner)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	use(n.planner)
}

// change applies a request so that readers see the result by the time it returns.
func (n *Notifier) change(apply func(*planner, time.Time) error) (err error) {
	n.locked(func(p *planner) {
		now := time.Now()
		err = apply(p, now)
		n.updateSnapshot(now)
	})
	signal(n.wake)
	signal(n.save)
	return err
}

// processInbox gives the planner what the loops have published. It reconciles at once,
// because a tracker's state must not be saved without the deliveries that result from it.
func (n *Notifier) processInbox(now time.Time) {
	n.inbox.Lock()
	updates := n.inbox.updates
	n.inbox.updates = map[string]Update{}
	n.inbox.Unlock()
	for cluster, u := range updates {
		n.planner.update(now, cluster, u)
	}
	n.planner.reconcile(now)
	n.recordIncidents(now)
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
