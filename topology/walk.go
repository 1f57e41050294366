package topology

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/model"
)

// Why a hop is broken or in doubt.
const (
	noExchange = "the exchange does not exist"
	noQueue    = "the queue does not exist"
	noBindings = "nothing is bound to it"
	onlyLoops  = "its bindings only lead back"
	notRead    = "its bindings have not been read yet"
	byPlugin   = "a plugin decides where messages go"
	byHeaders  = "it depends on each message's headers"
	byQueue    = "it depends on whether each message's key is a queue's name"
	tooMany    = "there are too many ways to follow"
)

// route is a model.Route with its queues at hand. Queues that dead-letter alike share one.
type route struct {
	model.Route
	// sure are the queues that some key is certain to reach, and maybe the rest. Both are in order.
	sure, maybe []*queue
	// sources dead-letter along this route, and feed the queues in links.
	sources, links []*queue
	// returning counts the retry queues among the sources.
	returning int
}

// reaches reports whether a message on the route may get to q.
func (r *route) reaches(q *queue) bool {
	if r == nil {
		return false
	}
	_, sure := slices.BinarySearchFunc(r.sure, q, inOrder)
	_, maybe := slices.BinarySearchFunc(r.maybe, q, inOrder)
	return sure || maybe
}

func inOrder(a, b *queue) int { return cmp.Compare(a.order, b.order) }

// outcome is what becomes of some messages: all or some reach a queue, or it cannot be told.
type outcome struct{ all, some, doubt bool }

// position is where messages are: sure if every message of the first key gets here.
type position struct {
	exchange *exchange
	key      key
	sure     bool
}

// walker follows messages as the broker does: each exchange is passed once,
// and an alternate exchange gets what matches no binding.
type walker struct {
	*vhost
	// deadLetters makes it mark the exchanges that it passes.
	deadLetters bool
	steps       budget
	passed      map[position]outcome
	hops        []model.Hop
	sure, maybe []*queue
}

func (v *vhost) newWalker() *walker {
	return &walker{vhost: v, steps: budget{reserve: 10_000 + 8*(v.bindings+len(v.queues))}}
}

// walk follows messages with each of the keys from an exchange.
func (w *walker) walk(from string, keys []key) *route {
	x := w.exchanges[from]
	w.hops, w.sure, w.maybe = append(w.hops[:0], model.Hop{Name: from}), w.sure[:0], w.maybe[:0]
	w.stamp++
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
		w.steps.own, w.passed = stepsPerKey, nil
		var o outcome
		if from == "" {
			o = w.byDefault(k)
		} else {
			o = w.leave(0, position{x, k, true})
		}
		all, lost = all && o.all, lost || !o.some && !o.doubt
		seen.some, seen.doubt = seen.some || o.some, seen.doubt || o.doubt && !o.all
	}
	switch {
	case all:
		return w.finish(model.ReachAlways)
	case seen.doubt && (!lost || !seen.some):
		return w.finish(model.ReachUnknown)
	case seen.some:
		return w.finish(model.ReachSomeKeys)
	}
	return w.finish(model.ReachNever)
}

func (w *walker) finish(reach model.Reach) *route {
	r := &route{Route: model.Route{Reach: reach, Hops: slices.Clone(w.hops)}}
	slices.SortFunc(w.sure, inOrder)
	slices.SortFunc(w.maybe, inOrder)
	r.sure = append(r.sure, slices.Compact(w.sure)...)
	r.maybe = append(r.maybe, slices.DeleteFunc(slices.Compact(w.maybe), r.reaches)...)
	for _, list := range [][]*queue{r.sure, r.maybe} {
		for _, q := range list {
			r.Queues = append(r.Queues, q.ID)
		}
	}
	slices.SortFunc(r.Queues, model.QueueID.Compare)
	return r
}

// byDefault follows the default exchange, which takes the key for a queue's name.
func (w *walker) byDefault(k key) outcome {
	if k.pattern {
		w.hops[0].UnknownReason = byQueue
		return outcome{doubt: true}
	}
	hop := model.Hop{Depth: 1, Name: k.text, IsQueue: true, Via: k.text}
	if q := w.byName[k.text]; q != nil {
		return w.arrive(hop, q, true)
	}
	hop.Broken = noQueue
	w.hops = append(w.hops, hop)
	return outcome{}
}

// leave follows messages out of the exchange that is drawn as hop number at.
func (w *walker) leave(at int, p position) (out outcome) {
	x, depth, drawn := p.exchange, w.hops[at].Depth+1, len(w.hops)
	if w.deadLetters {
		x.carriesDead = true
	}
	w.steps.spent = false
	edges := x.candidates(p.key, &w.steps)
	doubt := x.undecided(w.steps.spent)
	// taken is how many messages some binding takes, and safe whether all that the partial ones take arrive.
	taken, safe := takesNone, true
	for _, e := range edges {
		fit, k := x.takes(e, p.key)
		if fit == takesNone || w.gone(e, depth) {
			continue
		}
		o := w.follow(e, w.hop(x, e, depth), position{e.exchange, k, p.sure && fit == takesAll}, p)
		taken, safe = max(taken, fit), safe && o.all
		out = outcome{all: out.all || o.all && fit == takesAll, some: out.some || o.some, doubt: out.doubt || o.doubt}
		out.doubt = out.doubt || fit == takesSome && x.Type == headers
	}
	switch {
	case taken == takesAll:
	case x.alternate.Known:
		o := w.divert(x.alternate.Value, depth, position{key: p.key, sure: p.sure && taken == takesNone && doubt == ""}, p)
		out = outcome{all: o.all && safe && doubt == "", some: out.some || o.some, doubt: out.doubt || o.doubt}
	case doubt != "" || x.doubt != "":
		doubt = cmp.Or(doubt, x.doubt)
	case taken == takesNone:
		w.hops[at].Broken = cmp.Or(w.hops[at].Broken, x.unmatched(p.key))
	case x.Type == headers:
		doubt = byHeaders
	default:
		w.hops[at].UnknownReason = "its bindings match only some of what may arrive: " + p.key.String()
	}
	if doubt != "" {
		w.hops[at].UnknownReason, out.doubt = doubt, true
	}
	if out == (outcome{}) && len(w.hops) == drawn {
		w.hops[at].Broken = cmp.Or(w.hops[at].Broken, onlyLoops)
	}
	return out
}

// undecided says why it cannot be told which bindings match.
func (x *exchange) undecided(overBudget bool) string {
	switch {
	case overBudget:
		return tooMany
	case x.Type == "":
		return notRead
	case x.plugin():
		return byPlugin
	}
	return ""
}

func (x *exchange) unmatched(k key) string {
	switch {
	case len(x.edges) == 0:
		return noBindings
	case x.keyed():
		return "no binding matches " + k.String()
	}
	return "no binding takes the message"
}

func (w *walker) hop(from *exchange, e edge, depth int) model.Hop {
	hop := model.Hop{Depth: depth, Name: e.Destination, IsQueue: !e.ToExchange}
	if from.keyed() {
		hop.Via = e.RoutingKey
	}
	return hop
}

// gone reports whether the binding's queue has been deleted, and the binding with it, since it was read.
func (w *walker) gone(e edge, depth int) bool {
	if e.queue != nil || e.ToExchange || !w.topology.Covers(model.QueueID{Vhost: w.name, Name: e.Destination}) {
		return false
	}
	w.hops = append(w.hops, model.Hop{Depth: depth, Name: e.Destination, IsQueue: true, Via: e.RoutingKey, Broken: noQueue})
	return true
}

func (w *walker) follow(e edge, hop model.Hop, to, from position) outcome {
	switch {
	case e.ToExchange:
		return w.enter(hop, to, from)
	case e.queue != nil:
		return w.arrive(hop, e.queue, to.sure)
	}
	hop.UnknownReason = "the queue is newer than the last sweep"
	w.hops = append(w.hops, hop)
	return outcome{doubt: true}
}

func (w *walker) divert(name string, depth int, to, from position) outcome {
	hop := model.Hop{Depth: depth, Name: name, Via: viaAlternate}
	to.exchange = w.exchanges[name]
	if to.exchange != nil {
		return w.enter(hop, to, from)
	}
	hop.Broken = noExchange
	w.hops = append(w.hops, hop)
	return outcome{}
}

const viaAlternate = "alternate exchange"

// enter passes a further exchange, unless the same messages have been there.
func (w *walker) enter(hop model.Hop, to, from position) outcome {
	if w.passed == nil {
		w.passed = map[position]outcome{from: {}}
	}
	if o, ok := w.passed[to]; ok {
		return o
	}
	hop.Type, w.passed[to] = to.exchange.Type, outcome{}
	w.hops = append(w.hops, hop)
	w.passed[to] = w.leave(len(w.hops)-1, to)
	return w.passed[to]
}

func (w *walker) arrive(hop model.Hop, q *queue, sure bool) outcome {
	// A queue that the first exchange reaches under many keys is drawn once.
	if hop.Depth > 1 || q.mark != w.stamp {
		w.hops = append(w.hops, hop)
	}
	if hop.Depth == 1 {
		q.mark = w.stamp
	}
	if sure {
		w.sure = append(w.sure, q)
	} else {
		w.maybe = append(w.maybe, q)
	}
	return outcome{all: true, some: true}
}
