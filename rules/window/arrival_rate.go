package window

import (
	"math"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// rateBuckets is how many buckets cover the period of a rate or a share.
	rateBuckets = 20
	// A share is taken over the Recent period. With little traffic, the period grows
	// until the share allows enoughAllowed dead letters, but not beyond maxSharePeriod.
	enoughAllowed  = 10
	maxSharePeriod = time.Hour
)

// arrivalCounts are several counts of the same dead letters. Each is a lower bound, and they differ in age,
// so they are compared only after they have been added up.
type arrivalCounts struct {
	// seen is from the DLQ's level, and passed from the deliveries to a consumer that rejects them.
	seen, passed uint32
	// accounted is from the accounts of the source queues.
	accounted, tapped uint32
	// completed counts the messages that the source queues' consumers completed. Only a share needs it.
	completed uint32
}

func clampCount(n int64) uint32 { return uint32(min(max(n, 0), math.MaxUint32)) }

func (c *arrivalCounts) add(other arrivalCounts) {
	sum := func(a, b uint32) uint32 { return clampCount(int64(a) + int64(b)) }
	*c = arrivalCounts{
		sum(c.seen, other.seen), sum(c.passed, other.passed), sum(c.accounted, other.accounted),
		sum(c.tapped, other.tapped), sum(c.completed, other.completed),
	}
}

// arrivalRate holds what one rate or share needs: the arrivals in a DLQ, or those from one source of a shared DLQ.
type arrivalRate struct {
	// Validity says since when no arrival can have been missed.
	Validity
	limit   model.DeadLetterLimit
	buckets Series[arrivalCounts]
	// uncounted means that a source queue's counters miss what its consumers do.
	// unaccounted means that the account of a source queue does not show what it sends to the DLQ.
	uncounted, unaccounted bool
}

func (r *arrivalRate) period() time.Duration {
	if r.limit.Share.Known {
		return maxSharePeriod
	}
	return r.limit.Per
}

func (r *arrivalRate) add(at time.Time, counts arrivalCounts) {
	if counts != (arrivalCounts{}) {
		r.buckets.add(at, arrivalCounts{}, r.period()/rateBuckets, rateBuckets+1)
		r.buckets.Last().Value.add(counts)
	}
}

// sum adds up the buckets that count now. They start at index first, and cover span.
func (r *arrivalRate) sum(now time.Time) (sum arrivalCounts, first int, span time.Duration) {
	for i, b := range slices.Backward(r.buckets) {
		age := now.Sub(b.Start)
		if age > r.period() {
			return sum, i + 1, r.period()
		}
		sum.add(b.Value)
		if age >= Recent && r.limit.Share.Value*float64(sum.completed) >= enoughAllowed {
			return sum, i, age
		}
	}
	return sum, 0, r.period()
}

// arrivalRates is the state of a DLQ that is judged by a rate or a share.
type arrivalRates struct {
	// all is for the DLQ's own contract, and bySource for the contracts of the queues that share it.
	all      *arrivalRate
	bySource map[string]*arrivalRate
	level    provenLevel
	// sweptAt is the time of the latest sweep that was counted.
	sweptAt time.Time
	// delivered and passed are those of rejections at that sweep.
	delivered, passed int64
	// drainedAt is when a consumer was last taking messages.
	drainedAt time.Time
}

// ArrivalRate is what has arrived in a DLQ, for a limit that is a rate or a share.
type ArrivalRate struct {
	// Count is a lower bound. Finished counts them together with what the source queues completed.
	Count, Finished int64
	// Allowed is the highest count that the limit allows.
	Allowed int64
	// Span is the period that the limit is about. It has been watched only as far as Validity says.
	Span time.Duration
	Validity
	// Hidden means that the numbers cannot show whether the limit is kept.
	Hidden bool
	// FinishedKnown is false if the source queues may have completed more.
	FinishedKnown bool
	// AllHeld means that only a person removes messages, and that the DLQ holds no more than Allowed.
	AllHeld bool
}

// ArrivalRate counts the dead letters that the contract of judged limits. That is the DLQ itself, or a queue that
// shares it. It returns false until a sweep has covered them.
func (q *Queue) ArrivalRate(judged *Queue) (ArrivalRate, bool) {
	if q.arrivals == nil || q.arrivals.rates == nil {
		return ArrivalRate{}, false
	}
	rates := q.arrivals.rates
	r := rates.all
	if judged != q {
		r = rates.bySource[judged.ID.Name]
	}
	if r == nil || r.limit != judged.Contract.MaxDeadLetters {
		return ArrivalRate{}, false
	}
	sum, _, span := r.sum(q.Window.Now)
	inQueue, expires := int64(max(sum.seen, sum.passed)), q.Effective.MessageTTL.Known
	a := ArrivalRate{Count: inQueue, Span: span, Validity: r.Validity, FinishedKnown: !r.uncounted}
	if judged != q { // an account can be late, so it must not claim more than has arrived in this period
		a.Count = min(int64(sum.accounted), inQueue)
	}
	if expires { // messages that expire hide as many arrivals
		a.Count = max(a.Count, int64(sum.accounted))
	}
	a.Count = max(a.Count, int64(sum.tapped))
	a.Finished = int64(sum.completed) + a.Count
	if q.arrivals.publishedTo { // a consumer that moves a failed message itself also completes it
		a.Finished = max(int64(sum.completed), a.Count)
	}
	a.Allowed = AllowedDeadLetters(r.limit, a.Finished)
	a.Hidden = q.hidesArrivalsFrom(r) || judged != q && r.unaccounted && inQueue > a.Allowed
	a.AllHeld = q.keepsAllFor(span) && q.DeadLetters().Depth <= a.Allowed
	return a, true
}

// AllowedDeadLetters is the highest count that the limit allows. A share always allows one, however low the traffic.
func AllowedDeadLetters(limit model.DeadLetterLimit, finished int64) int64 {
	if !limit.Share.Known {
		return limit.Count.Value
	}
	const roundingError = 1e-9
	return max(int64(limit.Share.Value*float64(finished)+roundingError), 1)
}

func (q *Queue) tapActive() bool { return q.Tap != nil && q.Tap.active }

// hidesArrivalsFrom reports whether dead letters can now arrive without changing any of the counts.
func (q *Queue) hidesArrivalsFrom(r *arrivalRate) bool {
	if q.tapActive() {
		return false
	}
	s := q.Effective
	expiring := s.MessageTTL.Known && q.Window.Since(q.arrivals.rates.level.fellAt) <= Recent
	shortTTL := s.MessageTTL.Known && s.MessageTTL.Value <= q.Window.Lag().Milliseconds()
	// Less than two messages of the usual size fit.
	bytes := q.Stats.ReadyBytes
	fullOfBytes := s.MaxLengthBytes.Known && bytes.Known && q.Latest.Ready > 0 &&
		bytes.Value+2*bytes.Value/int64(q.Latest.Ready) > s.MaxLengthBytes.Value
	return !q.DeadLetters().Known || q.Uncounted || q.ArrivalsUnseen() || !q.hasRoom() || fullOfBytes ||
		(expiring || shortTTL) && r.unaccounted
}

// keepsAllFor reports whether only a person can have removed messages from the DLQ in the last span.
func (q *Queue) keepsAllFor(span time.Duration) bool {
	return q.Consumers().Is(0) && !q.Effective.MessageTTL.Known && q.Window.Since(q.arrivals.rates.drainedAt) > span
}

// observeArrivalRates runs after the accounts of all queues have been updated.
func (w *Window) observeArrivalRates() {
	for _, q := range w.Queues {
		if q.arrivals != nil && q.Role == model.DeadLetterRole && q.Stats.Depth().Known {
			q.observeArrivalRates()
		}
	}
}

func (q *Queue) observeArrivalRates() {
	a, w := q.arrivals, q.Window
	sharing := q.sourcesWithRates()
	if !q.Contract.MaxDeadLetters.OfArrivals() && len(sharing) == 0 {
		a.rates = nil
		return
	}
	if a.rates == nil {
		a.rates = &arrivalRates{sweptAt: w.Now, delivered: a.rejections.total.first, passed: a.rejections.passed}
	}
	rates := a.rates
	counts := arrivalCounts{seen: clampCount(rates.level.observe(w.Now, a.level, a.consumedTotal, w.Lag()))}
	delivered, passed := a.rejections.total.first-rates.delivered, a.rejections.passed
	counts.passed = clampCount(max(passed-rates.passed, min(delivered, passed)))
	if a.draining {
		rates.drainedAt = w.Now
	}

	own := counts
	if q.tapActive() && len(q.SourceQueues) > 1 { // the tap says whose they are
		own = arrivalCounts{}
	}
	rates.all = q.advanceRate(rates.all, q, own, q.SourceQueues)
	old := rates.bySource
	rates.bySource = nil
	if len(sharing) > 0 {
		rates.bySource = make(map[string]*arrivalRate, len(sharing))
	}
	for _, source := range sharing {
		rates.bySource[source.ID.Name] = q.advanceRate(old[source.ID.Name], source, counts, []model.QueueID{source.ID})
	}
	q.restartEmptiedRates(sharing)
	rates.sweptAt, rates.delivered, rates.passed = w.Now, a.rejections.total.first, passed
}

// sourcesWithRates are the queues that share the DLQ, and have a rate or a share of their own.
func (q *Queue) sourcesWithRates() (sources []*Queue) {
	if len(q.SourceQueues) < 2 {
		return nil
	}
	for _, id := range q.SourceQueues {
		if source := q.Window.byID[id]; source != nil && source.Contract.MaxDeadLetters.OfArrivals() {
			sources = append(sources, source)
		}
	}
	return sources
}

// advanceRate adds a sweep to the rate of judged. It returns nil if that queue's contract has none.
func (q *Queue) advanceRate(r *arrivalRate, judged *Queue, counts arrivalCounts, sources []model.QueueID) *arrivalRate {
	w, limit, sweptAt := q.Window, judged.Contract.MaxDeadLetters, q.arrivals.rates.sweptAt
	if !limit.OfArrivals() {
		return nil
	}
	if r == nil || r.limit.Per != limit.Per {
		r = &arrivalRate{Validity: Validity{w.Now}}
	}
	r.limit, r.uncounted, r.unaccounted = limit, len(sources) == 0, len(sources) == 0
	span, trafficLost := w.Since(sweptAt), false
	for _, id := range sources {
		source := w.byID[id]
		if source == nil || !source.Stats.Depth().Known {
			continue
		}
		counted := source.Counted() && !source.Uncounted && !source.PassesUnseen()
		r.uncounted = r.uncounted || !counted
		if limit.Share.Known {
			counts.add(arrivalCounts{completed: clampCount(source.flowAgo(min(span, source.HistoryLength()), 0).Completed)})
			trafficLost = trafficLost || source.resetAt == source.Latest.At
		}
		if counted && source.Accountable() && source.deadLettersOnlyTo(q) {
			counts.add(arrivalCounts{accounted: clampCount(source.account.DeadLettered - source.deadLetteredBefore)})
		} else {
			r.unaccounted = true
		}
	}
	if q.tapActive() {
		counts.accounted, r.unaccounted = 0, false
	}
	longGap := span > max(r.period()/rateBuckets, w.Sweep.StaleAfter())
	if longGap || trafficLost || q.resetAt == q.Latest.At && q.HadConsumers || q.hidesArrivalsFrom(r) {
		r.invalidate(w.Now)
	}
	if !trafficLost {
		r.add(sweptAt, counts) // the earliest time at which they can have arrived, so that a gap is no burst
	}
	if counts.accounted > 0 && q.Effective.MessageTTL.Known && w.Since(q.arrivals.last) > q.evidenceSpan() {
		q.arrivals.last = w.Now // the depth did not show them
	}
	_, first, _ := r.sum(w.Now)
	if r.buckets = r.buckets[first:]; len(r.buckets) == 0 {
		r.buckets = nil
	}
	return r
}

// deadLettersOnlyTo reports whether all that the queue's account counts as dead-lettered has reached dlq.
func (q *Queue) deadLettersOnlyTo(dlq *Queue) bool {
	route := q.DeadLetterRoute
	return route.Reach == model.ReachAlways && len(q.RetryQueues) == 0 && slices.Contains(route.Queues, dlq.ID)
}

// restartEmptiedRates starts a count again once a person has removed the dead letters that breached its limit.
// Otherwise the finding would outlast a replay by up to the whole period.
func (q *Queue) restartEmptiedRates(sharing []*Queue) {
	if q.read != nil || q.Window.Since(q.arrivals.last) <= q.Window.Lag() && depthOf(q.Latest) == 0 {
		return // the depth may not show the latest arrivals yet
	}
	restart := func(r *arrivalRate, judged *Queue, held int64) {
		if a, ok := q.ArrivalRate(judged); ok && held == 0 && a.Count > a.Allowed && q.keepsAllFor(a.Span) {
			r.buckets, r.Validity = nil, Validity{}
		}
	}
	restart(q.arrivals.rates.all, q, depthOf(q.Latest))
	if len(sharing) == 0 {
		return
	}
	held := map[string]int64{}
	for _, d := range q.DeathsBySource() {
		held[d.Source] += d.Count
	}
	for _, source := range sharing {
		restart(q.arrivals.rates.bySource[source.ID.Name], source, held[source.ID.Name])
	}
}

// addTapped counts what the DLQ's tap has seen. source is nil if the dead letters belong to the DLQ's own subject.
func (rates *arrivalRates) addTapped(now time.Time, source *Queue, count int64) {
	r := rates.all
	if source != nil {
		r = rates.bySource[source.ID.Name]
	}
	if r != nil {
		r.add(now, arrivalCounts{tapped: clampCount(count)})
	}
}
