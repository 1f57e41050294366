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

// detection is one way to detect a dead letter.
type detection struct {
	queueType string
	tap       bool
}

var detections = []detection{{"classic", false}, {"quorum", false}, {"classic", true}, {"quorum", true}}

func detectionOf(team int) detection { return detections[team%len(detections)] }

func (d detection) String() string {
	if d.tap {
		return d.queueType + ", tap"
	}
	return d.queueType + ", probes"
}

// latency times the same dead letters through Thumper and through the Prometheus stack.
func (b *bench) latency() {
	r, prometheus := b.broker(10), &prometheusStack{}
	defer prometheus.close()
	prometheus.start(b)
	t := comparison("Dead letter to Slack", "Thumper", "Tuned Prometheus stack")
	measure := func(state string) map[detection]sample {
		times := b.deadLetters(r, b.samples(3, 1), prometheus.slack)
		for _, d := range detections {
			goal := atMost(1.0 / 5)
			if d.tap {
				goal = atMost(1.0 / 50)
			}
			t.compare(fmt.Sprintf("%s, %s broker", d, state), times[0][d], times[1][d], seconds, goal)
		}
		return times[0]
	}
	b.smallLatency = measure("idle")
	defer b.startTraffic(r, workQueues(5), 0).stop()
	measure("saturated")
	t.print()
}

// latencyAmongManyQueues repeats the idle case among many other queues, all of which Thumper watches.
func (b *bench) latencyAmongManyQueues() {
	times := b.deadLetters(b.broker(large), b.samples(3, 1))
	t := comparison("Dead letter to Slack among 10,000 other queues", "Among 10,000", "Among 10")
	for _, d := range detections {
		t.compare(d.String(), times[0][d], b.smallLatency[d], seconds, atMost(2))
	}
	t.print()
}

// deadLetters returns the times to Thumper's Slack, and then those to each of the others.
func (b *bench) deadLetters(r broker, rounds int, others ...*fakeslack.Server) []map[detection]sample {
	times := make([]map[detection]sample, 1+len(others))
	for i := range times {
		times[i] = map[detection]sample{}
	}
	for range rounds {
		b.round(r, times, others)
	}
	return times
}

// round gives each team a new queue and one dead letter, so each alert is the first post in an idle channel.
func (b *bench) round(r broker, times []map[detection]sample, others []*fakeslack.Server) {
	conn, slack, prefix := must(r.Connect("/")), fakeslack.Start(), fmt.Sprintf("round-%d.", time.Now().Unix())
	defer conn.Close()
	defer slack.Close()
	ch, queue := must(conn.Channel()), func(i int) string { return prefix + team(i) }
	for i := range teams {
		defer declareWithDLQ(ch, queue(i), detectionOf(i).queueType)()
	}
	service := b.serve(r.cluster(r.URL) + owners(slack) + contracts(func(i int) string {
		return fmt.Sprintf("queues: %s, tier: critical, tap: %t", queue(i), detectionOf(i).tap)
	}))
	defer service.Close()
	b.await("the taps are in place", func() bool { return selfMetrics(service).Sum("thumper_tap_up") == teams/2 })
	b.sleep(2 * time.Second) // lets each channel's rate limit recover after the audit digest

	sent := make([]time.Time, teams)
	for _, i := range rand.Perm(teams) {
		order := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte("order")}
		check(ch.Publish("", queue(i), false, false, order))
		var d amqp.Delivery
		b.await("the message can be fetched", func() (got bool) {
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
			d := detectionOf(i)
			times[n][d] = append(times[n][d], b.timeToAlert(workspace, "#"+team(i), words, sent[i]))
		}
	}
}

// declareWithDLQ declares a queue with a dead-letter exchange and queue of its own.
func declareWithDLQ(ch *amqp.Channel, name, queueType string) (remove func()) {
	dlx, dlq := name+".dlx", name+".dlq"
	check(ch.ExchangeDeclare(dlx, "fanout", true, false, false, false, nil))
	must(ch.QueueDeclare(dlq, true, false, false, false, amqp.Table{"x-queue-type": queueType}))
	check(ch.QueueBind(dlq, "", dlx, false, nil))
	arguments := amqp.Table{"x-queue-type": queueType, "x-dead-letter-exchange": dlx}
	must(ch.QueueDeclare(name, true, false, false, false, arguments))
	return func() {
		must(ch.QueueDelete(name, false, false, false))
		must(ch.QueueDelete(dlq, false, false, false))
		check(ch.ExchangeDelete(dlx, false, false))
	}
}

// timeToAlert is the time from since to the channel's first new post with those words.
func (b *bench) timeToAlert(slack *fakeslack.Server, channel, words string, since time.Time) (took float64) {
	b.await(fmt.Sprintf("%s is notified of %q", channel, words), func() bool {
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
	for range b.samples(5, 1) {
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
	// rabbitmqctl takes most of a second to start, so the node itself records the time.
	out := must(r.Ctl("eval", `persistent_term:put(bench, vm_memory_monitor:get_vm_memory_high_watermark()),
		Now = os:system_time(microsecond), vm_memory_monitor:set_vm_memory_high_watermark({absolute, 1000}), Now.`))
	defer func() {
		must(r.Ctl("eval", "vm_memory_monitor:set_vm_memory_high_watermark(persistent_term:get(bench))."))
	}()
	raised := time.UnixMicro(must(strconv.ParseInt(strings.TrimSpace(out), 10, 64)))
	return b.timeToAlert(slack, "#platform", "memory", raised)
}
