package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

// timings holds the time of every command, endpoint and page, at each size.
type timings struct {
	names []string
	cells map[string]map[int]string
	// durations and sizes have one value for each page and API call at 10,000 queues.
	durations, sizes sample
}

const apiToken = "a-token-for-the-benchmark"

var (
	queueCounts = []int{10, 1000, large, huge}
	// failed is the work queue whose DLQ holds something.
	failed   = fakeapi.WorkQueue(0)
	queueKey = "?cluster=bench&vhost=%2F&name=" + failed
	oneQueue = "queue" + queueKey
	pages    = []string{
		"", "incidents", "history", "report", oneQueue, "dead-letters" + queueKey + ".dlq",
		"nodes", "audit", "silences", "notifications", "sources", "docs/metrics",
	}
	endpoints = []string{
		"status", "queues", oneQueue, "incidents", "findings", "audit",
		"nodes", "sources", "receivers", "notifications", "silences", "history", "report", "dlq", "actions",
	}
)

func (times *timings) set(name string, queues int, cell string) {
	if times.cells == nil {
		times.cells = map[string]map[int]string{}
	}
	if times.cells[name] == nil {
		times.names, times.cells[name] = append(times.names, name), map[int]string{}
	}
	times.cells[name][queues] = cell
}

func (times *timings) print() {
	t := newTable("Every command, endpoint and page", "Queues", "10", "1,000", "10,000", "100,000 (fake API)")
	for _, name := range times.names {
		row := []string{"`" + name + "`"}
		for _, queues := range queueCounts {
			row = append(row, cmp.Or(times.cells[name][queues], "-"))
		}
		t.add(row...)
	}
	t.print()
	if len(times.durations) > 0 {
		t = bounds("Pages and API calls at 10,000 queues")
		t.bound("The slowest", sample{slices.Max(times.durations)}, seconds, atMost(0.05))
		t.bound("The largest, uncompressed", sample{slices.Max(times.sizes)}, size, atMost(300e3))
		t.print()
	}
}

// timeCommandsAndPages puts 100 dead letters in one DLQ, so that there is an incident and something to read.
func (b *bench) timeCommandsAndPages(queues int) {
	slack := fakeslack.Start()
	defer slack.Close()
	slack.DisableRateLimits()
	var config, url string
	if queues == huge {
		api := fakeapi.Start(queues)
		defer api.Close()
		api.SetReady(failed+".dlq", 100)
		config = fakeClusters(api)
		url = strings.Replace(api.URL, "//", "//"+fakeapi.Username+":"+fakeapi.Password+"@", 1)
	} else {
		r := b.broker(queues)
		defer b.addDeadLetters(r, 100)()
		config = strings.Replace(r.cluster(r.URL), "}]", ", tools: {username: guest, password: guest}}]", 1)
		url = "http://guest:guest@" + r.HTTPAddress
	}
	var service *rig.Service
	config += "api_token: " + apiToken + "\n" + owners(slack) + contracts(allTeamQueues)
	b.timings.set("serve, until ready", queues, seconds(timed(func() { service = b.serve(config) })))
	defer service.Close()
	b.await("the incident opens", func() bool { return selfMetrics(service).Sum("thumper_incidents") > 0 })
	b.timeRequests(service, queues)
	b.timeCommands(service, queues, url)
}

// addDeadLetters dead-letters n messages.
func (b *bench) addDeadLetters(r broker, n int) (purge func()) {
	conn := must(r.Connect("/"))
	ch := must(conn.Channel())
	for range n {
		check(ch.Publish("", failed, false, false, amqp.Publishing{Expiration: "0", Body: make([]byte, 1024)}))
	}
	return func() {
		defer conn.Close()
		must(ch.QueuePurge(failed+".dlq", false))
	}
}

func (b *bench) timeRequests(service *rig.Service, queues int) {
	id := b.recordedIncident(service)
	measure := func(path string, bounded bool) {
		took, _ := scrapes(service.URL+path, 9)
		name, _, _ := strings.Cut(strings.Replace(path, id, "ID", 1), "?")
		b.timings.set("GET "+name, queues, seconds(took.median()))
		if bounded && queues == large {
			b.timings.durations = append(b.timings.durations, took.median())
			b.timings.sizes = append(b.timings.sizes, float64(must(fetch(get(service.URL+path)))))
		}
	}
	for _, path := range []string{"/metrics", "/-/healthy", "/-/ready"} {
		measure(path, false)
	}
	for _, page := range pages {
		measure("/"+page, true)
	}
	for _, endpoint := range endpoints {
		measure("/api/v1/"+endpoint, true)
	}
	measure("/incident?id="+id, true)
	measure("/api/v1/history/"+id, true)
}

// recordedIncident waits until the history has an incident, and returns its ID.
func (b *bench) recordedIncident(service *rig.Service) string {
	var page history.Page
	b.await("the history has the incident", func() bool {
		check(json.Unmarshal([]byte(must(service.Get("/api/v1/history?limit=1"))), &page))
		return len(page.Incidents) > 0
	})
	return page.Incidents[0].ID
}

func (b *bench) timeCommands(service *rig.Service, queues int, url string) {
	run := func(name string, args ...string) (out []byte) {
		words, _, _ := strings.Cut(name, ",")
		cmd := b.thumper(append(strings.Fields(words), args...)...)
		cmd.Env = append(os.Environ(), "THUMPER_SERVER="+service.URL, "THUMPER_TOKEN="+apiToken)
		b.timings.set(name, queues, seconds(timed(func() { out = runCommand(cmd) })))
		return out
	}
	config, dlq := "--config="+service.Config, failed+".dlq"
	run("version")
	run("docs", "stalled")
	run("status")
	run("report")
	var added wire.SilenceReply
	queueFlag := "--queue=" + fakeapi.WorkQueue(1)
	reply := run("silence add", queueFlag, "--for=1h", "--reason=bench", "--by=bench", "--output=json")
	check(json.Unmarshal(reply, &added))
	run("silence list")
	run("silence remove", added.Silence.ID)
	run("acknowledge", failed, "--by=bench")
	run("test-alert", config)
	run("check --offline", config)
	run("check --definitions", b.write(fmt.Sprintf("definitions-%d.json", queues), definitions(queues)), config)
	run("check", config)
	run("check --target-version", "4.3", config)
	run("init", "--url="+url)
	run("dlq list", config)
	run("dlq list --server", service.URL)
	if queues == huge { // the fake API has no AMQP
		return
	}
	run("dlq inspect", dlq, config)
	run("dlq inspect --server", service.URL, dlq)
	run("dlq export", dlq, config)
	run("dlq export --server", service.URL, dlq)
	run("dlq replay, a dry run", dlq, config)
	run("dlq replay --server, a dry run", service.URL, dlq)
	discard := func(file string) []string {
		path := filepath.Join(b.dir, fmt.Sprintf("%s-%d.jsonl", file, queues))
		return []string{dlq, "--yes", "--limit=50", "--file=" + path}
	}
	run("dlq discard, 50 messages", append(discard("direct"), config)...)
	run("dlq discard --server, 50 messages", append([]string{service.URL}, discard("server")...)...)
	run("drill --no-alerts", config, "--like="+failed)
}
