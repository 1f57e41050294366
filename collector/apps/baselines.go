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
	// startJitter is how far one process's start time varies, in seconds: Linux derives it from the boot time.
	startJitter = 2.0
	// maxClockSkew allows for an app's clock being behind ours.
	maxClockSkew = time.Minute
	// baselineTTL is how long a replica that is no longer listed keeps its baseline.
	baselineTTL = 15 * time.Minute
	// maxProcesses bounds those remembered behind one address.
	maxProcesses = 32
	// Past maxBaselines, replicas that are no longer listed are dropped at once.
	maxBaselines = 4 * maxReplicas
)

// baselines holds the last counters of each replica, by address.
type baselines map[string]*replica

type replica struct {
	listed, read time.Time
	// processes are most recent first. There are several after a restart, and behind a load balancer.
	processes []*process
}

type process struct {
	// started is 0 if the app does not export it.
	started   float64
	scrapedAt float64
	counters  map[seriesID]float64
}

type seriesID struct {
	name   string
	labels prommodel.Fingerprint
}

func (s sample) id() seriesID { return seriesID{s.name, s.labels.Fingerprint()} }

// keep keeps the baseline of a replica that could not be read, so that its next reading loses nothing.
func (b baselines) keep(address string, now time.Time) {
	if r := b[address]; r != nil {
		r.listed = now
	}
}

func (b baselines) expire(now time.Time) {
	maps.DeleteFunc(b, func(_ string, r *replica) bool {
		return now.Sub(r.listed) > baselineTTL || len(b) > maxBaselines && r.listed.Before(now)
	})
}

// advance fills in each sample's rise, and makes the reading the new baseline.
func (b baselines) advance(one reading, now time.Time) {
	r := b[one.replica]
	if r == nil {
		r = &replica{}
		b[one.replica] = r
	}
	p := r.ensureProcess(one.samples)
	r.listed, r.read = now, now
	// A pair of Prometheus servers can answer with an older scrape than the last, which is not a reset.
	if one.scrapedAt == 0 || one.scrapedAt > p.scrapedAt {
		p.scrapedAt = one.scrapedAt
		p.advance(one.samples)
	}
}

// ensureProcess returns the process that the samples come from, and records it as the most recent.
func (r *replica) ensureProcess(samples []sample) *process {
	p := &process{}
	isStartTime := func(s sample) bool { return s.name == startTime && isValid(s.value) }
	if i := slices.IndexFunc(samples, isStartTime); i >= 0 {
		p.started = samples[i].value
	}
	sameStart := func(known *process) bool { return math.Abs(known.started-p.started) <= startJitter }
	if i := slices.IndexFunc(r.processes, sameStart); i >= 0 {
		p = r.processes[i]
		r.processes = slices.Delete(r.processes, i, i+1)
	} else if len(r.processes) > 0 && p.started >= float64(r.read.Add(-maxClockSkew).Unix()) {
		// It started since the last reading, so all of its counts are new.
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
		if m := mappings[s.name]; !m.gauge && m.library == hooks && isValid(s.value) && s.value < p.counters[ids[i]] {
			restarted = true // Unlike Spring, the hooks never reset a single counter.
		}
	}
	for i, s := range samples {
		if _, repeated := counters[ids[i]]; repeated {
			continue
		}
		last, known := p.counters[ids[i]]
		switch {
		case !isValid(s.value):
			if known {
				counters[ids[i]] = last
			}
			continue
		case p.counters == nil: // The first reading is only a baseline.
		case restarted || s.value < last:
			samples[i].rise = s.value
		default:
			samples[i].rise = s.value - last
		}
		counters[ids[i]] = s.value
	}
	p.counters = counters
}
