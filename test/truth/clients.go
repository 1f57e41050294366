package truth

import "fmt"

// publisher publishes count messages at a fixed period.
type publisher struct {
	count         int64
	period, first seconds
}

func (p publisher) act(q *queue, now seconds) {
	if p.count > 0 && now >= p.first && (now-p.first)%p.period == 0 {
		q.publish(batch{published: now, count: p.count})
	}
}

func (p publisher) String() string {
	if p.count == 0 {
		return "nothing is published"
	}
	return fmt.Sprintf("%d published every %ds from %s", p.count, p.period, p.first)
}

// consumer is one way to behave, healthy or faulty.
type consumer struct {
	kind, detail string
	// act is called once a second, while the broker runs.
	act func(q *queue, now seconds)
	// faulty marks a fault, and failing one in which deliveries fail.
	faulty, failing bool
	// rejects means that its messages leave the queue, and are not completed.
	rejects bool
	// keepsChannel means that it takes over the channel of the consumer before it.
	keepsChannel bool
	// visitsToLearn is how many visits show that a consumer comes periodically. It is 0 if it stays subscribed.
	visitsToLearn int
}

// workload is a publisher, and a consumer that keeps the contract with it.
type workload struct {
	publisher publisher
	consumer  consumer
}

// subscribedWorkloads can also use AMQP 1.0.
var (
	subscribedWorkloads = []func(random, tier) workload{steady, bursts, batchBacklog, longJobs, deploys, idle}
	periodicWorkloads   = []func(random, tier) workload{poller, longJobPoller, drainer}
	faults              = []func(random) consumer{
		hang, gone, crashLoop, crashLoop, crashOnPoison, requeuePoison, requeueAll, rejectAll,
	}
)

func anyPrefetch(r random) int64 { return pick[int64](r, 1, 10, 250) }

func steadyPublisher(r random) publisher {
	if r.oneIn(2) {
		return publisher{count: pick[int64](r, 1, 3, 8), period: 1}
	}
	return publisher{count: 1, period: r.between(2, 25)}
}

// fastRate is how many messages a second a consumer must finish to be well ahead of any steadyPublisher.
const fastRate = 30

// work acks up to n messages, one delivery after the other.
func work(q *queue, n int64) {
	for n > 0 && q.unacked.count > 0 {
		n -= q.ack(n)
	}
}

// worker stays subscribed, and finishes `jobs` messages in each jobTime.
func worker(kind string, prefetch, jobs int64, jobTime seconds) consumer {
	var busy seconds
	detail := fmt.Sprintf("prefetch %d, acks %d in %ds", prefetch, jobs, jobTime)
	return consumer{kind: kind, detail: detail, act: func(q *queue, _ seconds) {
		if q.unacked.count == 0 {
			busy = 0
			q.subscribe(prefetch, false)
			return
		}
		busy++
		if busy >= jobTime {
			busy = 0
			work(q, jobs)
		}
	}}
}

func steady(r random, _ tier) workload {
	if r.oneIn(4) {
		act := func(q *queue, _ seconds) { q.subscribe(0, true) }
		return workload{steadyPublisher(r), consumer{kind: "steady", detail: "auto-ack", act: act}}
	}
	return workload{steadyPublisher(r), worker("steady", anyPrefetch(r), fastRate, 1)}
}

func idle(r random, _ tier) workload {
	return workload{consumer: worker("idle", anyPrefetch(r), fastRate, 1)}
}

func bursts(r random, t tier) workload {
	rate, drain := pick[int64](r, 1, 5), r.between(2, t.maxWait/2)
	p := publisher{count: rate * int64(drain), period: drain + r.between(2, t.maxWait), first: r.between(0, t.maxWait)}
	return workload{p, worker("bursts", anyPrefetch(r), rate, 1)}
}

// batchBacklog is one deep backlog, whose last message waits for up to max_wait.
func batchBacklog(r random, t tier) workload {
	rate, drain := pick[int64](r, 1, 8), r.between(t.maxWait/2, t.maxWait)
	p := publisher{count: rate * int64(drain), period: never, first: r.between(0, t.length/2)}
	return workload{p, worker("batch backlog", anyPrefetch(r), rate, 1)}
}

func longJobs(r random, t tier) workload {
	job := r.between(t.maxProcessing/3, t.maxProcessing-1)
	p := publisher{count: 1, period: job + pick(r, 0, r.between(1, job))}
	prefetch := pick[int64](r, 1, 10)
	if r.oneIn(3) { // the second message waits in the queue
		p.count, p.period, prefetch = 2, 2*p.period, 1
	}
	return workload{p, worker("long jobs", prefetch, 1, job)}
}

func deploys(r random, t tier) workload {
	c := worker("deploys", anyPrefetch(r), fastRate, 1)
	down, run := r.between(3, t.holdFor-1), c.act
	period := down + r.between(t.holdFor, 6*t.holdFor)
	c.detail += fmt.Sprintf(", away for the last %ds of every %ds", down, period)
	c.act = func(q *queue, now seconds) {
		if now%period >= period-down {
			q.disconnect()
		} else {
			run(q, now)
		}
	}
	return workload{steadyPublisher(r), c}
}

func poller(r random, t tier) workload {
	period, autoAck := r.between(2, t.maxWait-1), r.oneIn(2)
	act := func(q *queue, now seconds) {
		for now%period == 0 && q.get(autoAck) {
			q.ack(1)
		}
	}
	detail := fmt.Sprintf("gets all messages every %ds", period)
	p := publisher{count: 1, period: r.between(2, t.maxWait)}
	return workload{p, consumer{kind: "poller", detail: detail, act: act, visitsToLearn: 1}}
}

func longJobPoller(r random, t tier) workload {
	const pollPeriod = 5
	job := r.between(t.maxProcessing/3, t.maxProcessing-2*pollPeriod)
	var done seconds
	act := func(q *queue, now seconds) {
		holding := q.unacked.count > 0
		if holding && now >= done || !holding && now%pollPeriod == 0 {
			q.ack(1)
			q.get(false)
			done = now + job
		}
	}
	detail := fmt.Sprintf("gets one message, and acks it after %ds", job)
	p := publisher{count: 2, period: 2*(job+pollPeriod) + r.between(0, job)}
	return workload{p, consumer{kind: "poller with long jobs", detail: detail, act: act, visitsToLearn: 1}}
}

func drainer(r random, t tier) workload {
	const prefetch = 250
	period, stay := r.between(t.maxWait/3, t.maxWait-1), r.between(1, 10)
	act := func(q *queue, now seconds) {
		if now%period >= stay {
			q.disconnect()
			return
		}
		q.subscribe(prefetch, false)
		work(q, q.depth())
	}
	detail := fmt.Sprintf("connects for %ds every %ds", stay, period)
	return workload{steadyPublisher(r), consumer{kind: "periodic drainer", detail: detail, act: act, visitsToLearn: 2}}
}

func hang(r random) consumer {
	prefetch := anyPrefetch(r)
	act := func(q *queue, _ seconds) {
		if q.channel.autoAck {
			q.disconnect()
		}
		q.subscribe(prefetch, false)
	}
	return consumer{kind: "hang", detail: "acks nothing", act: act, faulty: true, keepsChannel: true}
}

func gone(random) consumer {
	return consumer{kind: "consumers gone", detail: "none is attached", act: func(*queue, seconds) {}, faulty: true}
}

func crashLoop(r random) consumer {
	prefetch := anyPrefetch(r)
	up, down := r.between(1, pick[seconds](r, 5, 30, 120)), r.between(1, pick[seconds](r, 5, 30, 120))
	act := func(q *queue, now seconds) {
		if now%(up+down) < up {
			q.subscribe(prefetch, false)
		} else {
			q.disconnect()
		}
	}
	detail := fmt.Sprintf("prefetch %d, up %ds, down %ds, acks nothing", prefetch, up, down)
	return consumer{kind: "crash loop", detail: detail, act: act, faulty: true, failing: true}
}

// withPoison publishes one poison message, and then acts.
func withPoison(kind, detail string, act func(*queue, seconds)) consumer {
	published := false
	return consumer{kind: kind, detail: detail, faulty: true, failing: true, act: func(q *queue, now seconds) {
		if !published {
			published = true
			q.publish(batch{published: now, count: 1, poison: true})
		}
		act(q, now)
	}}
}

func workUntilPoison(q *queue) {
	for i := 0; i < fastRate && q.unacked.count > 0 && !q.holdsPoison(); i++ {
		q.ack(1)
	}
}

func crashOnPoison(r random) consumer {
	prefetch, up, down := anyPrefetch(r), r.between(1, 30), r.between(1, 60)
	var held, back seconds
	detail := fmt.Sprintf("prefetch %d, crashes after %ds, down %ds", prefetch, up, down)
	return withPoison("crash on a poison message", detail, func(q *queue, now seconds) {
		if now < back {
			return
		}
		q.subscribe(prefetch, false)
		workUntilPoison(q)
		if q.holdsPoison() {
			held++
		}
		if held > up {
			held, back = 0, now+down
			q.disconnect()
		}
	})
}

// requeuePoison blocks the queue with a prefetch of 1. With a larger one, the other messages are completed.
func requeuePoison(r random) consumer {
	prefetch, period := pick[int64](r, 1, 1, 10), pick[seconds](r, 1, 3, 20)
	detail := fmt.Sprintf("prefetch %d, requeues it every %ds", prefetch, period)
	return withPoison("requeue of a poison message", detail, func(q *queue, now seconds) {
		q.subscribe(prefetch, false)
		if q.holdsPoison() && now%period == 0 {
			q.requeue(1)
		}
		workUntilPoison(q)
	})
}

func requeueAll(r random) consumer {
	prefetch, period := pick[int64](r, 1, 10), pick[seconds](r, 1, 5, 27)
	act := func(q *queue, now seconds) {
		q.subscribe(prefetch, false)
		if now%period == 0 {
			q.requeue(prefetch)
		}
	}
	detail := fmt.Sprintf("prefetch %d, requeues all every %ds", prefetch, period)
	return consumer{kind: "requeue loop", detail: detail, act: act, faulty: true, failing: true}
}

// rejectAll keeps up with any publisher, or holds each delivery for some time first.
func rejectAll(r random) consumer {
	prefetch, period := anyPrefetch(r), pick[seconds](r, 1, 1, 5, 27)
	act := func(q *queue, now seconds) {
		q.subscribe(prefetch, false)
		if now%period == 0 {
			q.reject(prefetch)
		}
	}
	detail := fmt.Sprintf("prefetch %d, rejects all every %ds", prefetch, period)
	return consumer{kind: "reject loop", detail: detail, act: act, faulty: true, failing: true, rejects: true}
}
