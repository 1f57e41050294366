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

// meter is a proxy for the management API. It assigns to each request the CPU time that the broker
// used while the request was open, minus the broker's background use. It does not measure whole
// periods, because the background use of a period is as large as the cost to measure.
type meter struct {
	*httptest.Server
	pid int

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
	// sweep and topology are the broker's CPU time for each; the alarms check counts with the sweep.
	sweep, topology float64
	// busy is the time for which any request was open.
	busy float64
	// requests counts started requests, and listings counts finished listings of queues.
	requests, listings int
}

func (r reading) cpu() float64 { return r.sweep + r.topology }

func (r reading) minus(earlier reading) reading {
	return reading{
		sweep: r.sweep - earlier.sweep, topology: r.topology - earlier.topology, busy: r.busy - earlier.busy,
		requests: r.requests - earlier.requests, listings: r.listings - earlier.listings,
	}
}

// newMeter first measures the broker's background CPU use, over several of its statistics intervals.
func (b *bench) newMeter(r broker) *meter {
	m := &meter{pid: r.pid, open: map[*http.Request]string{}}
	before := cpuOf(r.pid)
	took := timed(func() { b.sleep(statsLag) })
	m.background = (cpuOf(r.pid) - before) / took

	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(r.URL)))
	proxy.Transport, proxy.ErrorLog = client.Transport, log.New(io.Discard, "", 0)
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		kind, _, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/api/"), "/")
		m.account(func() {
			m.open[request] = kind
			m.total.requests++
		})
		defer m.account(func() {
			delete(m.open, request)
			if request.URL.Path == "/api/queues" {
				m.total.listings++
			}
		})
		proxy.ServeHTTP(w, request)
	}))
	return m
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
			switch kind {
			case "queues", "overview", "vhosts", "nodes", "health":
				m.total.sweep += share
			default:
				m.total.topology += share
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
