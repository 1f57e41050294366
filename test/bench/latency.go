package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/fakeslack"
)

// route is one way in which a dead letter comes to be noticed.
type route struct {
	queueType string
	tap       bool
}

var routes = []route{{"classic", false}, {"quorum", false}, {"classic", true}, {"quorum", true}}

func routeOf(team int) route { return routes[team%len(routes)] }

func (r route) String() string {
	if r.tap {
		return r.queueType + ", tap"
	}
	return r.queueType + ", probes"
}

// latency times the same dead letters through Thumper and through the stack.
func (b *bench) latency() {
	r, rival := b.broker(10), &stack{}
	defer rival.close()
	rival.start(b)
	t := comparison("Dead letter to Slack", "Thumper", "Tuned Prometheus stack")
	measure := func(state string) map[route]sample {
		times := b.deadLetters(r, b.times(3, 1), rival.slack)
		for _, route := range routes {
			goal := atMost(1.0 / 5)
			if route.tap {
				goal = atMost(1.0 / 50)
			}
			t.compare(fmt.Sprintf("%s, %s broker", route, state), times[0][route], times[1][route], seconds, goal)
		}
		return times[0]
	}
	b.alone = measure("idle")
	defer b.startTraffic(r, workQueues(5), 0).stop()
	measure("saturated")
	t.print()
}

// crowd repeats the idle case among many other queues, all of which Thumper watches.
func (b *bench) crowd() {
	times := b.deadLetters(b.broker(large), b.times(3, 1))
	t := comparison("Dead letter to Slack among 10,000 other queues", "Among 10,000", "Among 10")
	for _, route := range routes {
		t.compare(route.String(), times[0][route], b.alone[route], seconds, atMost(2))
	}
	t.print()
}

// deadLetters returns the times to Thumper's Slack, and then those to each of the others.
func (b *bench) deadLetters(r broker, rounds int, others ...*fakeslack.Server) []map[route]sample {
	times := make([]map[route]sample, 1+len(others))
	for i := range times {
		times[i] = map[route]sample{}
	}
	for range rounds {
		b.round(r, times, others)
	}
	return times
}

// round gives each team a fresh queue and one dead letter, so that each is a first post in a channel at rest.
func (b *bench) round(r broker, times []map[route]sample, others []*fakeslack.Server) {
	conn, slack, prefix := must(r.Connect("/")), fakeslack.Start(), fmt.Sprintf("round-%d.", time.Now().Unix())
	defer conn.Close()
	defer slack.Close()
	ch, queue := must(conn.Channel()), func(i int) string { return prefix + team(i) }
	for i := range teams {
		defer declarePath(ch, queue(i), routeOf(i).queueType)()
	}
	service := b.serve(r.cluster(r.URL) + owners(slack) + contracts(func(i int) string {
		return fmt.Sprintf("queues: %s, tier: critical, tap: %t", queue(i), routeOf(i).tap)
	}))
	defer service.Close()
	b.await("the taps are in place", func() bool { return health(service).Sum("thumper_tap_up") == teams/2 })
	b.sleep(2 * time.Second) // for each channel to rest after the audit's digest

	sent := make([]time.Time, teams)
	for _, i := range rand.Perm(teams) {
		check(ch.Publish("", queue(i), false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte("order")}))
		var d amqp.Delivery
		b.await("the message can be got", func() (got bool) {
			var err error
			d, got, err = ch.Get(queue(i), false)
			return must(got, err)
		})
		b.sleep(100*time.Millisecond + rand.N(500*time.Millisecond))
		sent[i] = time.Now()
		check(d.Reject(false))
	}
	for n, workspace := range append([]*fakeslack.Server{slack}, others...) {
		for i := range teams {
			// Alertmanager's posts have no text of their own, and its channels get nothing else.
			words := "dead letter"
			if n > 0 {
				words = ""
			}
			times[n][routeOf(i)] = append(times[n][routeOf(i)], b.told(workspace, "#"+team(i), words, sent[i]))
		}
	}
}

// declarePath declares a queue with a dead-letter exchange and queue of its own.
func declarePath(ch *amqp.Channel, name, queueType string) (remove func()) {
	dlx, dlq := name+".dlx", name+".dlq"
	check(ch.ExchangeDeclare(dlx, "fanout", true, false, false, false, nil))
	must(ch.QueueDeclare(dlq, true, false, false, false, amqp.Table{"x-queue-type": queueType}))
	check(ch.QueueBind(dlq, "", dlx, false, nil))
	must(ch.QueueDeclare(name, true, false, false, false, amqp.Table{"x-queue-type": queueType, "x-dead-letter-exchange": dlx}))
	return func() {
		must(ch.QueueDelete(name, false, false, false))
		must(ch.QueueDelete(dlq, false, false, false))
		check(ch.ExchangeDelete(dlx, false, false))
	}
}

// told is the time from since to the channel's first new post with those words.
func (b *bench) told(slack *fakeslack.Server, channel, words string, since time.Time) (took float64) {
	b.await(fmt.Sprintf("%s is told of %q", channel, words), func() bool {
		for _, m := range slack.In(channel) {
			if m.Received.After(since) && m.First.Contains(words) && !m.First.Contains("Audit for") {
				took = m.Received.Sub(since).Seconds()
				return true
			}
		}
		return false
	})
	return took
}

// alarm times a real memory alarm.
func (b *bench) alarm() {
	var took sample
	for range b.times(5, 1) {
		took = append(took, b.oneAlarm(b.broker(10)))
	}
	t := bounds("Memory alarm to Slack")
	t.bound("From the alarm to the post", took, seconds, atMost(1))
	t.print()
}

func (b *bench) oneAlarm(r broker) float64 {
	slack := fakeslack.Start()
	defer slack.Close()
	service := b.serve(r.cluster(r.URL) + owners(slack))
	defer service.Close()
	b.sleep(rand.N(time.Second))
	// rabbitmqctl takes most of a second to start, so the node itself notes the time.
	out := must(r.Ctl("eval", `persistent_term:put(bench, vm_memory_monitor:get_vm_memory_high_watermark()),
		Now = os:system_time(microsecond), vm_memory_monitor:set_vm_memory_high_watermark({absolute, 1000}), Now.`))
	defer func() {
		must(r.Ctl("eval", "vm_memory_monitor:set_vm_memory_high_watermark(persistent_term:get(bench))."))
	}()
	return b.told(slack, "#platform", "memory", time.UnixMicro(must(strconv.ParseInt(strings.TrimSpace(out), 10, 64))))
}
