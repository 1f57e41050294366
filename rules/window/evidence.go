package window

import (
	"math"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

// mqttQueuePrefix starts the name of every queue that an MQTT client can consume.
const mqttQueuePrefix = "mqtt-subscription-"

// clusterEvidence is what the whole cluster shows about the messages that leave its queues.
type clusterEvidence struct {
	// unstableAt is when a node was last down, cut off or restarted.
	unstableAt time.Time
	// totals are the Recent readings of the nodes' totals, and one before those.
	totals Series[model.NodeTotals]
	// grownAt is when each total last grew. They have been read without a break since totalsSince.
	grownAt     map[model.NodeCounter]time.Time
	totalsSince time.Time
	// ttlExpiredAt is when a queue's own TTL last explained expiries.
	ttlExpiredAt time.Time
	// channelsClosed is the broker's count, and anyChannelClosedAt when that last changed, or was unknown.
	channelsClosed     model.Count
	anyChannelClosedAt time.Time
	// channelClosedAt is when the list of channels last lacked one that had consumed each queue.
	channelClosedAt map[model.QueueID]time.Time
	// deliveredIn counts the deliveries in each vhost.
	deliveredIn map[string]model.Count
	unpublished arrivalsWithoutPublish
	amqp10Clients
}

// observeEvidence is called after observeNodes.
func (w *Window) observeEvidence() {
	w.observeLogins()
	if w.AnyNodeDown || w.lastRejoin.Equal(w.Now) {
		w.unstableAt = w.Now
	}
	if w.unstableAt.Equal(w.Now) || !w.Snapshot.Plugin.InUse {
		w.totals = nil
	}
	if totals := w.Snapshot.NodeTotals; totals != nil {
		w.addTotals(totals)
	}
	if closed := w.Snapshot.Broker.ChannelsClosed; !closed.Known || closed != w.channelsClosed {
		w.channelsClosed, w.anyChannelClosedAt = closed, w.Now
	}
	clear(w.deliveredIn)
	for _, v := range w.Snapshot.Vhosts {
		w.deliveredIn[v.Name] = v.Delivered
	}
}

func (w *Window) addTotals(totals model.NodeTotals) {
	if len(w.totals) == 0 {
		w.totalsSince, w.grownAt = w.Now, map[model.NodeCounter]time.Time{}
	} else {
		for counter, value := range totals {
			if value != w.totals.Last().Value[counter] {
				w.grownAt[counter] = w.Now
			}
		}
	}
	for len(w.totals) > 1 && w.Since(w.totals[1].Start) >= Recent {
		w.totals = w.totals[1:]
	}
	w.totals = append(w.totals, Bucket[model.NodeTotals]{w.Now, totals})
}

// noneRemovedSinceExact reports whether no node has removed a message for that cause since the account was last exact.
func (q *Queue) noneRemovedSinceExact(cause model.LossCause) bool {
	w, age := q.Window, q.sinceExact()
	counter := model.NodeCounter{Type: q.Type, Cause: cause, DeadLettered: q.Effective.DeadLetterExchange.Known}
	return w.Since(w.totalsSince) >= age && w.Since(w.grownAt[counter]) > age
}

// sinceExact is the time since the queue last rested, or its account began again.
func (q *Queue) sinceExact() time.Duration {
	return time.Duration(q.Latest.At-q.account.exactAt) * time.Millisecond
}

// Unstable reports whether a node is down, or has just come back. Counts can then be missing.
func (w *Window) Unstable() bool { return w.Since(w.unstableAt) < w.Lag() }

// growth is how much one of the nodes' totals has grown in at least the last span, or since the account's last break.
// It is unknown unless the totals were read after the queue's last change, or within a lag for a busy one.
func (q *Queue) growth(counter model.NodeCounter, span time.Duration) model.Count {
	w, totals := q.Window, q.Window.totals
	if len(totals) == 0 || len(q.History) == 0 {
		return model.Count{}
	}
	age := func(millis int64) time.Duration { return time.Duration(w.millis()-millis) * time.Millisecond }
	span = min(span, age(q.account.comparableFrom))
	if w.Since(totals.Last().Start) > max(age(q.History[len(q.History)-1].At), w.Lag()) ||
		w.Since(totals[0].Start) < min(span, q.evidenceSpan())-w.Sweep.Period {
		return model.Count{}
	}
	first := totals[0]
	for _, reading := range totals {
		if w.Since(reading.Start) >= span {
			first = reading
		}
	}
	counter.Type = q.Type
	grown := totals.Last().Value[counter] - first.Value[counter]
	return model.Count{Value: max(grown, 0), Known: grown >= 0}
}

// removals is the most messages that the broker can have removed from the queue for a cause in the last span.
func (q *Queue) removals(cause model.LossCause, span time.Duration) model.Count {
	count := q.growth(model.NodeCounter{Cause: cause}, span)
	if q.Effective.DeadLetterExchange.Known {
		count.Value += q.growth(model.NodeCounter{Cause: cause, DeadLettered: true}, span).Value
	}
	return count
}

// anyNumber stands for a count of messages that has no known limit.
const anyNumber = math.MaxInt32

// uncountedDeliveries is the most messages that clients which no counter of the queue shows can have taken from it
// in the last span. Such a client can come and go between two sweeps.
func (q *Queue) uncountedDeliveries(span time.Duration) int64 {
	others := q.otherDeliveries(span)
	switch w := q.Window; {
	case others == anyNumber, !q.mayHaveAMQP10Client(span):
		return others
	case w.Since(w.totalsSince) < span: // the first depth can be older than the first totals
		return anyNumber
	}
	return others + q.growth(model.NodeCounter{Protocol: model.AMQP10}, span).Or(anyNumber)
}

// otherDeliveries is uncountedDeliveries without AMQP 1.0 clients.
func (q *Queue) otherDeliveries(span time.Duration) int64 {
	others := q.growth(model.NodeCounter{Protocol: model.OtherProtocol}, span)
	if !others.Known && len(q.Window.Links[q.ID]) > 0 {
		return anyNumber
	}
	return others.Value
}

func (q *Queue) isMQTTQueue() bool { return strings.HasPrefix(q.ID.Name, mqttQueuePrefix) }
