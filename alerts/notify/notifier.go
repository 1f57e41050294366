package notify

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/alerts/tracker"

	"github.com/thumper/thumper/model"
)

// Options are what a Notifier is made from.
type Options struct {
	// Store is nil to keep the ledger in memory. The caller closes it after Run has returned.
	Store     Store
	Log       *slog.Logger
	NewSender func(model.Routing, model.Receiver) (Sender, error)
	// Describe gives a post as plain text, for the log and the page.
	Describe func(Post) string
	Routing  model.Routing
	// Lead runs while this replica notifies. It is started again when a reload changes the Slack app.
	Lead func(ctx context.Context)
	// Restore is called when this replica takes over from another one. It gets the
	// former leader's tracker states by cluster, for Tracker.Restore.
	Restore func(map[string]tracker.State)
	// Watching reports whether sweeps succeed. The heartbeat stops while it is false.
	Watching func() bool
}

// Notifier tells owners of incidents. Any goroutine may use it.
type Notifier struct {
	options Options
	log     *slog.Logger
	keeper  *keeper
	// wake starts a pass, and save a write.
	wake, save chan struct{}

	// mail has a lock of its own, so that a cluster's loop never waits for a pass.
	mail struct {
		sync.Mutex
		updates   map[string]Update
		forgotten map[string]bool
	}

	mu            sync.Mutex
	planner       *planner
	entries       []entry
	recent        []model.Notification
	ledgerProblem string
	ledgerEntries int
	// passed is the time of the latest pass, resumed that of the first after a
	// suspension, and polled when the shared store's latest answer was asked for.
	passed, resumed, polled time.Time

	shown atomic.Pointer[shown]
}

// NewNotifier builds the senders and loads the ledger.
func NewNotifier(options Options) (*Notifier, error) {
	n := &Notifier{
		options: options, log: options.Log, planner: newPlanner(time.Now()),
		wake: make(chan struct{}, 1), save: make(chan struct{}, 1),
	}
	if n.log == nil {
		n.log = slog.New(slog.DiscardHandler)
	}
	n.mail.updates, n.mail.forgotten = map[string]Update{}, map[string]bool{}
	if err := n.Configure(options.Routing); err != nil {
		return nil, err
	}
	if options.Store != nil {
		n.keeper = newKeeper(n, options.Store)
		if err := n.keeper.start(context.Background()); err != nil {
			return nil, fmt.Errorf("ledger: %w", err)
		}
	}
	n.locked(func(*planner) { n.show(time.Now()) })
	return n, nil
}

// Configure applies a reload. On an error the routing stays as it was.
func (n *Notifier) Configure(routing model.Routing) error {
	routes, err := newRoutes(routing, n.options.NewSender)
	if err != nil {
		return err
	}
	return n.change(func(p *planner, _ time.Time) error {
		p.configure(routing, routes)
		return nil
	})
}

// Saved returns what a cluster's loop should start from.
func (n *Notifier) Saved(cluster string) (memory Memory) {
	n.locked(func(p *planner) {
		n.takeMail(time.Now())
		if c := p.clusters[cluster]; c != nil && !c.forgotten {
			memory = Memory{Tracker: c.Tracker, Progress: c.Progress}
		}
	})
	return memory
}

// Publish hands over a cluster's state, in place of any that still waits. It never blocks.
func (n *Notifier) Publish(cluster string, u Update) {
	n.mail.Lock()
	if u.Progress == nil {
		u.Progress = n.mail.updates[cluster].Progress
	}
	n.mail.updates[cluster] = u
	n.mail.Unlock()
	signal(n.wake)
}

// Forget closes the incidents of a cluster that has left the config, as unwatched.
func (n *Notifier) Forget(cluster string) {
	n.mail.Lock()
	delete(n.mail.updates, cluster)
	n.mail.forgotten[cluster] = true
	n.mail.Unlock()
	signal(n.wake)
}

// Silence starts a silence, and returns it with its ID. One that cannot work is ErrInvalid.
func (n *Notifier) Silence(s model.Silence) (model.Silence, error) {
	err := n.change(func(p *planner, now time.Time) (err error) {
		s, err = p.silence(now, s)
		return err
	})
	if err == nil {
		n.log.Info("silence added", "id", s.ID, "by", s.By, "reason", s.Reason, "ends", s.Ends)
	}
	return s, err
}

// Unsilence ends a silence now.
func (n *Notifier) Unsilence(id string) error {
	return n.change(func(p *planner, now time.Time) error { return p.unsilence(now, id) })
}

// Acknowledge stops the reminders and the escalation of an open incident.
func (n *Notifier) Acknowledge(subjectKey, by string) error {
	return n.change(func(p *planner, now time.Time) error {
		n.takeMail(now)
		return p.acknowledge(now, subjectKey, by)
	})
}

// Annotate returns copies of the incidents that say who has acknowledged or silenced them.
func (n *Notifier) Annotate(incidents []model.Incident) []model.Incident {
	board, now := n.shown.Load().board, time.Now()
	annotated := slices.Clone(incidents)
	for i := range annotated {
		annotated[i] = *board.annotate(now, &annotated[i])
	}
	return annotated
}

func (n *Notifier) locked(use func(*planner)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	use(n.planner)
}

// change applies what someone asked for, so that it shows by the time they are answered.
func (n *Notifier) change(apply func(*planner, time.Time) error) (err error) {
	n.locked(func(p *planner) {
		now := time.Now()
		err = apply(p, now)
		n.show(now)
	})
	signal(n.wake)
	signal(n.save)
	return err
}

// takeMail gives the planner what the loops have published. It reconciles at
// once, since a tracker's state must not be saved without the deliveries that come of it.
func (n *Notifier) takeMail(now time.Time) {
	n.mail.Lock()
	updates, forgotten := n.mail.updates, n.mail.forgotten
	n.mail.updates, n.mail.forgotten = map[string]Update{}, map[string]bool{}
	n.mail.Unlock()

	p := n.planner
	for cluster := range forgotten {
		n.entries = append(n.entries, p.forget(now, cluster)...)
	}
	for cluster, u := range updates {
		n.entries = append(n.entries, p.take(now, cluster, u)...)
	}
	p.reconcile(now)
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
