package topology

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/model"
)

// Why a hop is broken or unknown.
const (
	noExchange    = "the exchange does not exist"
	noQueue       = "the queue does not exist"
	noBindings    = "nothing is bound to it"
	onlyLoops     = "its bindings only lead back"
	notRead       = "its bindings have not been read yet"
	newDLQNotRead = "the bindings of a new dead-letter queue have not been read yet"
	byPlugin      = "a plugin decides where messages go"
	byHeaders     = "it depends on each message's headers"
	byQueue       = "it depends on whether each message's key is a queue's name"
	tooMany       = "there are too many paths to follow"
)

// route is a model.Route with pointers to its queues. Queues that dead-letter in the same way share one.
type route struct {
	model.Route
	// certain are the queues that some key always reaches, and possible are the rest. Both are sorted.
	certain, possible []*queue
	// sources dead-letter along this route. targets are the queues on it that belong to them.
	sources, targets []*queue
	// arrivals are at the queues that have a dead-letter exchange. They are sorted by queue.
	arrivals []arrival
	// retrySources counts the retry queues among the sources.
	retrySources int
}

// reaches reports whether a message on the route may get to q.
func (r *route) reaches(q *queue) bool {
	if r == nil {
		return false
	}
	_, certain := slices.BinarySearchFunc(r.certain, q, inOrder)
	_, possible := slices.BinarySearchFunc(r.possible, q, inOrder)
	return certain || possible
}

func inOrder(a, b *queue) int { return cmp.Compare(a.order, b.order) }

// outcome says whether all or some of a set of messages reach a queue, or whether that is unknown.
type outcome struct{ all, some, unknown bool }

// position is a set of messages at an exchange. certain means that every message with the original key gets here.
type position struct {
	exchange *exchange
	key      key
	certain  bool
}

// walker follows messages as the broker does: each exchange is visited once, and an alternate exchange gets the
// messages that match no binding.
type walker struct {
	*vhost
	// deadLetters makes the walker set onDeadLetterRoute on the exchanges that it visits.
	deadLetters       bool
	steps             stepLimit
	visited           map[position]outcome
	hops              []model.Hop
	certain, possible []*queue
	arrivals          []arrival
}

func (v *vhost) newWalker() *walker {
	shared := minSharedSteps + sharedStepsPerObject*(v.bindings+len(v.queues))
	return &walker{vhost: v, steps: stepLimit{shared: shared}}
}

// walk follows messages with each of the keys from an exchange.
func (w *walker) walk(from string, keys []key) *route {
	x := w.exchanges[from]
	w.hops, w.certain, w.possible = append(w.hops[:0], model.Hop{Name: from}), w.certain[:0], w.possible[:0]
	w.arrivals = nil
	w.pass++
	if x == nil {
		w.hops[0].Broken = noExchange
		return w.finish(model.ReachNever)
	}
	w.hops[0].Type = x.Type
	if len(keys) == 1 && !keys[0].pattern {
		w.hops[0].Via = keys[0].text
	}
	all, lost := true, false
	var seen outcome
	for _, k := range keys {
		w.steps.forKey, w.visited = stepsPerKey, nil
		var o outcome
		if from == "" {
			o = w.followDefaultExchange(k)
		} else {
			o = w.leaveExchange(0, position{x, k, true})
		}
		all, lost = all && o.all, lost || !o.some && !o.unknown
		seen.some, seen.unknown = seen.some || o.some, seen.unknown || o.unknown && !o.all
	}
	switch {
	case all:
		return w.finish(model.ReachAlways)
	case seen.unknown && (!lost || !seen.some):
		return w.finish(model.ReachUnknown)
	case seen.some:
		return w.finish(model.ReachSomeKeys)
	}
	return w.finish(model.ReachNever)
}

func (w *walker) finish(reach model.Reach) *route {
	r := &route{Route: model.Route{Reach: reach, Hops: slices.Clone(w.hops)}}
	slices.SortStableFunc(w.arrivals, func(a, b arrival) int { return inOrder(a.to, b.to) })
	r.arrivals = slices.Compact(w.arrivals)
	slices.SortFunc(w.certain, inOrder)
	slices.SortFunc(w.possible, inOrder)
	r.certain = append(r.certain, slices.Compact(w.certain)...)
	r.possible = append(r.possible, slices.DeleteFunc(slices.Compact(w.possible), r.reaches)...)
	for _, list := range [][]*queue{r.certain, r.possible} {
		for _, q := range list {
			r.Queues = append(r.Queues, q.ID)
		}
	}
	slices.SortFunc(r.Queues, model.QueueID.Compare)
	return r
}

// followDefaultExchange follows the default exchange, which routes to the queue that the key names.
func (w *walker) followDefaultExchange(k key) outcome {
	if k.pattern {
		w.hops[0].UnknownReason = byQueue
		return outcome{unknown: true}
	}
	hop := model.Hop{Depth: 1, Name: k.text, IsQueue: true, Via: k.text}
	if q := w.byName[k.text]; q != nil {
		return w.arriveAtQueue(hop, q, k, true)
	}
	return w.addBrokenHop(hop, noQueue)
}

func (w *walker) addBrokenHop(hop model.Hop, reason string) outcome {
	hop.Broken = reason
	w.hops = append(w.hops, hop)
	return outcome{}
}

// leaveExchange follows messages out of the exchange that is w.hops[at].
func (w *walker) leaveExchange(at int, p position) (out outcome) {
	x, depth, drawn := p.exchange, w.hops[at].Depth+1, len(w.hops)
	if w.deadLetters {
		x.onDeadLetterRoute = true
	}
	w.steps.exceeded = false
	edges := x.candidates(p.key, &w.steps)
	reason := x.unknownMatchReason(w.steps.exceeded)
	// matched is how many messages some binding matches. allArrive is whether all of the matched messages arrive.
	matched, allArrive := matchesNone, true
	for _, e := range edges {
		share, k := x.match(e, p.key)
		if share == matchesNone || w.noteIfDeleted(e, depth) {
			continue
		}
		o := w.follow(e, depth, position{e.exchange, k, p.certain && share == matchesAll}, p)
		matched, allArrive = max(matched, share), allArrive && o.all
		out.all, out.some = out.all || o.all && share == matchesAll, out.some || o.some
		out.unknown = out.unknown || o.unknown || share == matchesSome && x.Type == headers
	}
	switch {
	case matched == matchesAll:
	case x.alternate.Known:
		to := position{w.exchanges[x.alternate.Value], p.key, p.certain && matched == matchesNone && reason == ""}
		o := w.enterExchange(model.Hop{Depth: depth, Name: x.alternate.Value, Via: viaAlternate}, to, p)
		out = outcome{all: o.all && allArrive && reason == "", some: out.some || o.some, unknown: out.unknown || o.unknown}
	case reason != "" || x.unknownReason != "":
		reason = cmp.Or(reason, x.unknownReason)
	case matched == matchesNone:
		w.hops[at].Broken = cmp.Or(w.hops[at].Broken, x.noMatchReason(p.key))
	case x.Type == headers:
		reason = byHeaders
	default:
		w.hops[at].UnknownReason = "its bindings match only some of what may arrive: " + p.key.String()
	}
	if reason != "" {
		w.hops[at].UnknownReason, out.unknown = reason, true
	}
	if out == (outcome{}) && len(w.hops) == drawn {
		w.hops[at].Broken = cmp.Or(w.hops[at].Broken, onlyLoops)
	}
	return out
}

// unknownMatchReason returns why it is not known which bindings match, or "".
func (x *exchange) unknownMatchReason(overLimit bool) string {
	switch {
	case overLimit:
		return tooMany
	case x.Type == "":
		return notRead
	case x.isPluginType():
		return byPlugin
	}
	return ""
}

func (x *exchange) noMatchReason(k key) string {
	switch {
	case len(x.edges) == 0:
		return noBindings
	case x.routesByKey():
		return "no binding matches " + k.String()
	}
	return "no binding matches the message"
}

// noteIfDeleted adds a broken hop, and returns true, if the binding's queue was deleted after the binding was read.
func (w *walker) noteIfDeleted(e edge, depth int) bool {
	if e.queue != nil || e.ToExchange || !w.topology.Covers(model.QueueID{Vhost: w.name, Name: e.Destination}) {
		return false
	}
	w.addBrokenHop(model.Hop{Depth: depth, Name: e.Destination, IsQueue: true, Via: e.RoutingKey}, noQueue)
	return true
}

func (w *walker) follow(e edge, depth int, to, from position) outcome {
	hop := model.Hop{Depth: depth, Name: e.Destination, IsQueue: !e.ToExchange}
	if from.exchange.routesByKey() {
		hop.Via = e.RoutingKey
	}
	switch {
	case e.ToExchange:
		return w.enterExchange(hop, to, from)
	case e.queue != nil:
		return w.arriveAtQueue(hop, e.queue, to.key, to.certain)
	}
	hop.UnknownReason = "the queue is newer than the last sweep"
	w.hops = append(w.hops, hop)
	return outcome{unknown: true}
}

const viaAlternate = "alternate exchange"

// enterExchange visits another exchange, unless the same messages have already been there.
func (w *walker) enterExchange(hop model.Hop, to, from position) outcome {
	if to.exchange == nil {
		return w.addBrokenHop(hop, noExchange)
	}
	if w.visited == nil {
		w.visited = map[position]outcome{from: {}}
	}
	if o, ok := w.visited[to]; ok {
		return o
	}
	hop.Type, w.visited[to] = to.exchange.Type, outcome{}
	w.hops = append(w.hops, hop)
	w.visited[to] = w.leaveExchange(len(w.hops)-1, to)
	return w.visited[to]
}

func (w *walker) arriveAtQueue(hop model.Hop, q *queue, k key, certain bool) outcome {
	if w.deadLetters && q.Effective.DeadLetterExchange.Known {
		w.arrivals = append(w.arrivals, arrival{q, k})
	}
	// A queue that the first exchange reaches under many keys is drawn once.
	if hop.Depth > 1 || q.visitedIn != w.pass {
		w.hops = append(w.hops, hop)
	}
	if hop.Depth == 1 {
		q.visitedIn = w.pass
	}
	if certain {
		w.certain = append(w.certain, q)
	} else {
		w.possible = append(w.possible, q)
	}
	return outcome{all: true, some: true}
}
