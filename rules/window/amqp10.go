package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// amqp10Clients is what is known about AMQP 1.0 clients, which are in no counter of a queue. The nodes count their
// logins, but only a later list of connections shows their vhosts, and only of those that have stayed.
type amqp10Clients struct {
	// amqp10Logins counts those of all nodes. amqp10LoginAt is when that last grew, or was unknown.
	amqp10Logins  int64
	amqp10LoginAt time.Time
	// amqp10SeenAt is when the list of connections last had an AMQP 1.0 client in each vhost.
	amqp10SeenAt map[string]time.Time
	// amqp10Listed are the connections of the latest list, sorted. unlistedLogins are those that no list has shown.
	amqp10Listed   []string
	unlistedLogins int64
	// loginsKnown means that the latest sweep had the count of every running node.
	loginsKnown bool
	// loginsCheckedAt is the latest list that was newer than all logins.
	// loginMissedAt is the latest time at which a client that no list has shown may have been connected.
	loginsCheckedAt, loginMissedAt time.Time
}

func (w *Window) observeLogins() {
	logins := model.Count{Known: len(w.Nodes) > 0}
	for _, n := range w.Nodes {
		logins.Value += n.Logins.Value.AMQP10
		logins.Known = logins.Known && (n.Logins.Known || n.Running.Is(false))
	}
	if !logins.Known || logins.Value > w.amqp10Logins {
		w.amqp10LoginAt = w.Now
	}
	if logins.Known && w.loginsKnown && logins.Value >= w.amqp10Logins {
		w.unlistedLogins += logins.Value - w.amqp10Logins
	} else if !logins.Known || logins.Value != w.amqp10Logins {
		w.loginMissedAt = w.Now
	}
	if w.loginsKnown = logins.Known; logins.Known {
		w.amqp10Logins = logins.Value
	}
}

func (w *Window) observeAMQP10Connections(clients *model.Clients) {
	if clients.AMQP10Vhosts == nil {
		return
	}
	for vhost := range clients.AMQP10Vhosts {
		w.amqp10SeenAt[vhost] = w.Now
	}
	for _, name := range clients.AMQP10Connections {
		if _, known := slices.BinarySearch(w.amqp10Listed, name); !known && w.unlistedLogins > 0 {
			w.unlistedLogins--
		}
	}
	w.amqp10Listed = slices.Sorted(slices.Values(clients.AMQP10Connections))
	if w.Since(w.amqp10LoginAt) >= w.Lag() {
		if w.unlistedLogins > 0 {
			w.loginMissedAt = w.Now
		}
		w.loginsCheckedAt, w.unlistedLogins = w.Now, 0
	}
}

func (q *Queue) mayHaveAMQP10Client(span time.Duration) bool {
	w := q.Window
	if w.amqp10LoginAt.IsZero() {
		return false
	} else if w.Clients == nil || w.Clients.AMQP10Vhosts == nil {
		return true
	}
	// A list of connections shows those that were open a lag before it. Each is then open until the next list.
	return w.Since(w.amqp10LoginAt) <= span || w.ClientsAt.Sub(w.amqp10LoginAt) < w.Lag() ||
		w.Clients.AMQP10Vhosts[q.ID.Vhost] || w.Since(w.amqp10SeenAt[q.ID.Vhost]) <= span
}

// onlyOtherVhostsSince reports whether the lists so far have shown all AMQP 1.0 clients since
// that time, and none in the queue's vhost. On RabbitMQ 3, one login can be several connections.
func (q *Queue) onlyOtherVhostsSince(since time.Time) bool {
	w := q.Window
	since = since.Add(-w.TopologySource.Period - w.Lag())
	return w.Clients != nil && w.Clients.AMQP10Vhosts != nil && w.Snapshot.Broker.Version.AtLeast(4, 0) &&
		w.loginMissedAt.Before(since) && w.amqp10SeenAt[q.ID.Vhost].Before(since)
}

// explainWithoutLogins looks for the reasons that remain if the next list shows the new clients in other vhosts.
func (q *Queue) explainWithoutLogins(n int64, r sampleRange, span time.Duration) {
	if !q.mayHaveAMQP10Client(span) || !q.onlyOtherVhostsSince(q.Window.Now.Add(-span)) {
		return
	}
	most := &q.account.events().withoutLogins
	q.explainReady(most, n, r, span, q.otherDeliveries(span))
	most.limit(n, 0)
}

// awaitLogins holds back those of n unexplained removals that only a new AMQP 1.0 client could have completed.
func (q *Queue) awaitLogins(n int64, from, to time.Time) (held int64) {
	u := q.account.events()
	most := &u.withoutLogins
	if n == 0 || q.arrivedInTargets() > 0 {
		return 0
	}
	use(&n, &most.refused)
	use(&n, &most.uncounted)
	rest := most.divideRemovals(n, func(cause model.LossCause, count int64, possible ...model.LossCause) {
		if count > 0 {
			l := model.Loss{Cause: cause, Count: count, From: from, To: to, Possible: possible, Proven: q.Window.Now}
			u.awaitingLogins = append(u.awaitingLogins, l)
			q.markUnexplained()
		}
	})
	return n - rest
}

// confirmDespiteLogins decides about those that were held back.
func (q *Queue) confirmDespiteLogins() {
	u, w := q.account.unusual, q.Window
	if u == nil {
		return
	}
	u.awaitingLogins = slices.DeleteFunc(u.awaitingLogins, func(l model.Loss) bool {
		switch {
		case !q.onlyOtherVhostsSince(l.From), w.Since(l.Proven) > Recent:
			q.changeLosses(func(all *model.Losses) { all.Unexplained += l.Count })
		case w.loginsCheckedAt.After(l.To):
			q.recordDeparture(l)
		default:
			return false
		}
		return true
	})
}
