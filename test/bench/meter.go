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

// meter stands in front of the management API, and charges each request the CPU
// time that the broker used meanwhile, less what it uses when left alone. Over a
// whole period, that background would be as large as the cost, and drown it.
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

// reading is what has gone through a meter.
type reading struct {
	// sweep and topology are the broker's CPU time for each; the alarms check counts with the sweep.
	sweep, topology float64
	// busy is the time for which any request was open.
	busy float64
	// requests are those that began; listings, the listings of queues that ended.
	requests, listings int
}

func (r reading) cpu() float64 { return r.sweep + r.topology }

func (r reading) minus(earlier reading) reading {
	return reading{r.sweep - earlier.sweep, r.topology - earlier.topology, r.busy - earlier.busy, r.requests - earlier.requests, r.listings - earlier.listings}
}

// newMeter first watches the broker for some of its statistics intervals, while nothing else does.
func (b *bench) newMeter(r broker) *meter {
	m := &meter{pid: r.pid, open: map[*http.Request]string{}}
	before := cpuOf(r.pid)
	took := timed(func() { b.sleep(statsLag) })
	m.background = (cpuOf(r.pid) - before) / took

	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(r.URL)))
	proxy.Transport, proxy.ErrorLog = client.Transport, log.New(io.Discard, "", 0)
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		kind, _, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/api/"), "/")
		m.settle(func() {
			m.open[request] = kind
			m.total.requests++
		})
		defer m.settle(func() {
			delete(m.open, request)
			if request.URL.Path == "/api/queues" {
				m.total.listings++
			}
		})
		proxy.ServeHTTP(w, request)
	}))
	return m
}

// settle shares what was used since the last event between the open requests, and then makes a change.
func (m *meter) settle(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, cpu := time.Now(), cpuOf(m.pid)
	if took := now.Sub(m.at).Seconds(); len(m.open) > 0 {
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
	m.settle(func() { r = m.total })
	return r
}

// during returns what went through while work ran.
func (m *meter) during(work func()) reading {
	before := m.read()
	work()
	return m.read().minus(before)
}
