package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

const (
	deepQueue = "deep"
	deepDLQ   = deepQueue + ".dlq"
)

// dlqBench is a server with a tools login, a deep DLQ, and a tapped queue for each team.
type dlqBench struct {
	*bench
	ch      *amqp.Channel
	slack   *fakeslack.Server
	service *rig.Service
	depth   int
	// alerts counts the teams that have had their alert. Each gets one, so that its channel is idle.
	alerts int
}

func alertQueue(i int) string { return "alert." + team(i) }

// deadLettersThroughServer times the dead-letter commands with --server.
func (b *bench) deadLettersThroughServer() {
	r := b.broker(10)
	conn := must(r.Connect("/"))
	defer conn.Close()
	d := &dlqBench{bench: b, ch: must(conn.Channel()), slack: fakeslack.Start(), depth: b.samples(100_000, 20_000)}
	defer d.slack.Close()
	defer declareWithDLQ(d.ch, deepQueue, "classic")()
	for i := range teams {
		defer declareWithDLQ(d.ch, alertQueue(i), "classic")()
	}
	cluster := strings.Replace(r.cluster(r.URL), "}]", ", tools: {username: guest, password: guest}}]", 1)
	d.service = b.serve(cluster + "api_token: " + apiToken + "\n" + owners(d.slack) + contracts(func(i int) string {
		return fmt.Sprintf("queues: %s, tier: critical, tap: true", alertQueue(i))
	}))
	defer d.service.Close()
	b.await("the taps are in place", func() bool { return selfMetrics(d.service).Sum("thumper_tap_up") == teams })
	b.sleep(2 * time.Second) // lets each channel's rate limit recover after the audit digest
	d.measure()
}

func (d *dlqBench) measure() {
	var groups, direct, served, idle, busy sample
	config, server := "--config="+d.service.Config, "--server="+d.service.URL
	for range d.samples(3, 1) {
		d.fill()
		idle = append(idle, d.alert(), d.alert(), d.alert())
		direct = append(direct, d.replayRate(config, func() {}))
		d.fill()
		served = append(served, d.replayRate(server, func() {}))
		d.fill()
		groups = append(groups, d.firstGroups())
		d.awaitReady(deepDLQ, d.depth)
		d.replayRate(server, func() { busy = append(busy, d.alertsDuringReplay()...) })
	}
	title := fmt.Sprintf("A classic DLQ of %d messages of 1 KiB, through the server", d.depth)
	first := bounds(title)
	first.bound("Time to the first groups", groups, seconds, atMost(2))
	first.print()
	t := comparison("A replay of that DLQ through the server", "Measured", "Compared with")
	t.compare("Messages a second, against the command alone", served, direct, number, atLeast(0.9))
	t.compare("Dead letter to Slack with a tap, against an idle server", busy, idle, seconds, target{})
	t.print()
}

func (d *dlqBench) ready(queue string) int {
	return must(d.ch.QueueDeclarePassive(queue, true, false, false, false, nil)).Messages
}

func (d *dlqBench) awaitReady(queue string, n int) {
	d.await(fmt.Sprintf("%s holds %d", queue, n), func() bool { return d.ready(queue) == n })
}

func (d *dlqBench) fill() {
	must(d.ch.QueuePurge(deepQueue, false))
	message := amqp.Publishing{DeliveryMode: amqp.Persistent, Expiration: "0", Body: make([]byte, 1024)}
	for range d.depth {
		check(d.ch.Publish("", deepQueue, false, false, message))
	}
	d.awaitReady(deepDLQ, d.depth)
}

// firstGroups times an inspection until its first groups, and then reads it to its end.
func (d *dlqBench) firstGroups() (took float64) {
	body := strings.NewReader(fmt.Sprintf(`{"queue": %q}`, deepDLQ))
	request := must(http.NewRequestWithContext(d.ctx, http.MethodPost, d.service.URL+"/api/v1/dlq/inspect", body))
	request.Header.Set("Authorization", "Bearer "+apiToken)
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	for events := json.NewDecoder(response.Body); ; {
		var e jobs.Event
		check(events.Decode(&e))
		if took == 0 && (e.Groups != nil || e.Result != nil) {
			took = time.Since(began).Seconds()
		}
		if e.Result != nil && e.Result.Error != "" {
			check(errors.New(e.Result.Error))
		} else if e.Result != nil {
			return took
		}
	}
}

// replayRate replays the whole DLQ, and calls during while that runs.
func (d *dlqBench) replayRate(connection string, during func()) float64 {
	cmd := d.thumper("dlq", "replay", deepDLQ, "--yes", connection, "--record="+filepath.Join(d.dir, "record.jsonl"))
	cmd.Env = append(os.Environ(), "THUMPER_TOKEN="+apiToken)
	took := timed(func() {
		replay := must(rig.Start(cmd))
		defer replay.Kill()
		during()
		if replay.ExitCode() != 0 {
			check(fmt.Errorf("%s failed: %s", cmd, replay.Output()))
		}
	})
	return float64(d.ready(deepQueue)) / took
}

// alertsDuringReplay times up to three alerts, and keeps those that arrived before the replay ended.
func (d *dlqBench) alertsDuringReplay() (took sample) {
	d.await("the replay has begun", func() bool { return d.ready(deepQueue) > 0 })
	for range 3 {
		if one := d.alert(); d.ready(deepQueue) < d.depth {
			took = append(took, one)
		}
	}
	return took
}

// alert times one dead letter to Slack.
func (d *dlqBench) alert() float64 {
	i := d.alerts
	d.alerts++
	d.sleep(rand.N(200 * time.Millisecond))
	sent := time.Now()
	check(d.ch.Publish("", alertQueue(i), false, false, amqp.Publishing{Expiration: "0"}))
	return d.timeToAlert(d.slack, "#"+team(i), "dead letter", sent)
}
