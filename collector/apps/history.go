package apps

import (
	"maps"
	"math"
	"slices"
	"time"

	prommodel "github.com/prometheus/common/model"
)

const (
	startTime = "process_start_time_seconds"
	// startJitter is how far one process's start time wanders: Linux derives it from the boot time.
	startJitter = 2.0
	// clockSlack allows for an app's clock being behind ours.
	clockSlack = time.Minute
	// forgetAfter is how long a replica that is no longer listed keeps its baseline.
	forgetAfter = 15 * time.Minute
	// maxProcesses bounds those remembered behind one address.
	maxProcesses = 32
)

// history holds the last counters of each replica, by address.
type history map[string]*replica

type replica struct {
	listed, read time.Time
	// processes are most recent first. There are several after a restart, and behind a load balancer.
	processes []*process
}

type process struct {
	// started is 0 where the app does not say.
	started  float64
	taken    float64
	counters map[seriesID]float64
}

type seriesID struct {
	name   string
	labels prommodel.Fingerprint
}

func (s sample) id() seriesID { return seriesID{s.name, s.labels.Fingerprint()} }

// keep holds on to the baseline of a replica that could not be read, so that its next reading loses nothing.
func (h history) keep(address string, now time.Time) {
	if r := h[address]; r != nil {
		r.listed = now
	}
}

func (h history) forget(now time.Time) {
	maps.DeleteFunc(h, func(_ string, r *replica) bool {
		return now.Sub(r.listed) > forgetAfter || len(h) > 4*maxReplicas && r.listed.Before(now)
	})
}

// advance fills in each sample's rise, and makes the reading the new baseline.
func (h history) advance(one reading, now time.Time) {
	r := h[one.replica]
	if r == nil {
		r = &replica{}
		h[one.replica] = r
	}
	p := r.process(one.samples)
	r.listed, r.read = now, now
	// A pair of Prometheus servers can answer with an older scrape than the last, which is no reset.
	if one.taken == 0 || one.taken > p.taken {
		p.taken = one.taken
		p.advance(one.samples)
	}
}

// process finds the one that the samples come from.
func (r *replica) process(samples []sample) *process {
	p := &process{}
	if i := slices.IndexFunc(samples, func(s sample) bool { return s.name == startTime && sound(s.value) }); i >= 0 {
		p.started = samples[i].value
	}
	if i := slices.IndexFunc(r.processes, func(known *process) bool { return math.Abs(known.started-p.started) <= startJitter }); i >= 0 {
		p = r.processes[i]
		r.processes = slices.Delete(r.processes, i, i+1)
	} else if len(r.processes) > 0 && p.started >= float64(r.read.Add(-clockSlack).Unix()) {
		// It started since the last reading, so all that it has counted is news.
		p.counters = map[seriesID]float64{}
	}
	r.processes = slices.Insert(r.processes[:min(len(r.processes), maxProcesses-1)], 0, p)
	return p
}

func (p *process) advance(samples []sample) {
	ids, counters := make([]seriesID, len(samples)), make(map[seriesID]float64, len(samples))
	restarted := false
	for i, s := range samples {
		ids[i] = s.id()
		if m := mappings[s.name]; !m.gauge && m.library == hooks && sound(s.value) && s.value < p.counters[ids[i]] {
			restarted = true // the hooks reset no counter alone, as Spring does
		}
	}
	for i, s := range samples {
		if _, repeated := counters[ids[i]]; repeated {
			continue
		}
		last, known := p.counters[ids[i]]
		switch {
		case !sound(s.value):
			if known {
				counters[ids[i]] = last
			}
			continue
		case p.counters == nil: // the first reading is only a baseline
		case restarted || s.value < last:
			samples[i].rise = s.value
		default:
			samples[i].rise = s.value - last
		}
		counters[ids[i]] = s.value
	}
	p.counters = counters
}
