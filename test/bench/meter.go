package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"
)

// meter is a proxy for the management API and the plugin. It assigns to each request the CPU time that the broker
// used while the request was open, minus the broker's background use. It does not measure whole
// periods, because the background use of a period is as large as the cost to measure.
type meter struct {
	*httptest.Server
	plugin *httptest.Server
	pid    int

	mu sync.Mutex
	// background is in CPU seconds a second.
	background float64
	open       map[*http.Request]string
	at         time.Time
	cpu        float64
	total      reading
}

// reading holds the totals of a meter.
type reading struct {
	// cpu is the broker's CPU time for all requests, and plugin that for the plugin's.
	cpu, plugin float64
	// busy is the time for which any request was open.
	busy float64
	// requests counts started requests, listings finished listings of queues, and sweeps those of nodes.
	requests, listings, sweeps int
}

func (r reading) minus(earlier reading) reading {
	return reading{
		cpu: r.cpu - earlier.cpu, plugin: r.plugin - earlier.plugin, busy: r.busy - earlier.busy,
		requests: r.requests - earlier.requests, listings: r.listings - earlier.listings, sweeps: r.sweeps - earlier.sweeps,
	}
}

// newMeter first measures the broker's background CPU use, over several of its statistics intervals.
func (b *bench) newMeter(r broker) *meter {
	m := &meter{pid: r.pid, open: map[*http.Request]string{}}
	before := cpuOf(r.pid)
	took := timed(func() { b.sleep(statsLag) })
	m.background = (cpuOf(r.pid) - before) / took

	m.Server, m.plugin = m.proxy(r.URL), m.proxy(r.MetricsURL)
	return m
}

func (m *meter) Close() {
	m.Server.Close()
	m.plugin.Close()
}

func (m *meter) proxy(target string) *httptest.Server {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(target)))
	proxy.Transport, proxy.ErrorLog = client.Transport, log.New(io.Discard, "", 0)
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		kind, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(request.URL.Path, "/api"), "/"), "/")
		m.account(func() {
			m.open[request] = kind
			m.total.requests++
		})
		defer m.account(func() {
			delete(m.open, request)
			switch request.URL.Path {
			case "/api/queues":
				m.total.listings++
			case "/api/nodes":
				m.total.sweeps++
			}
		})
		proxy.ServeHTTP(w, request)
	}))
}

// account divides the CPU time since the last event among the open requests, and then applies a change.
func (m *meter) account(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, cpu := time.Now(), cpuOf(m.pid)
	took := now.Sub(m.at).Seconds()
	if len(m.open) > 0 {
		m.total.busy += took
		share := (cpu - m.cpu - took*m.background) / float64(len(m.open))
		for _, kind := range m.open {
			m.total.cpu += share
			if kind == "metrics" {
				m.total.plugin += share
			}
		}
	}
	m.at, m.cpu = now, cpu
	change()
}

func (m *meter) read() (r reading) {
	m.account(func() { r = m.total })
	return r
}

// during returns what the meter counted while work ran.
func (m *meter) during(work func()) reading {
	before := m.read()
	work()
	return m.read().minus(before)
}
