package truth

import (
	"encoding/json"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
)

// Thumper's default periods and timeout.
const (
	sweepPeriod    seconds = 5
	topologyPeriod         = minute
	pollTimeout            = minute
)

const (
	clusterName     = "prod"
	requestsPerPoll = 4
)

var (
	epoch   = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	refused = &model.Problem{Reason: "the request failed", Fix: "Check the broker."}
)

func (t seconds) time() time.Time { return epoch.Add(t.duration()) }

// configs are loaded once, and shared by all scenarios.
type configs struct{ withProbes, withoutProbes *config.Config }

func (c configs) of(s *scenario) *config.Config {
	if s.probed {
		return c.withProbes
	}
	return c.withoutProbes
}

// thumper is the process: the real loop, and a stand-in for the collector and the ledger.
type thumper struct {
	config *config.Config
	// loop is nil while the process is stopped.
	loop    *monitor.Loop
	started seconds
	// nextSweep and nextTopology are when those polls begin. A time in the past means that the poll hangs.
	nextSweep, nextTopology seconds
	// ledger is what the process has saved.
	ledger notify.Memory
	// deadLetters is the sum in its latest Report, and earlierDeadLetters that of the processes before.
	deadLetters, earlierDeadLetters int64
}

func (s *scenario) stepThumper() {
	t := &s.thumper
	if s.active.has(thumperStopped) {
		t.loop = nil
		return
	}
	if t.loop == nil {
		t.loop = monitor.NewLoop(s.now.time(), t.config, clusterName, throughJSON(t.ledger))
		t.started, t.nextSweep, t.nextTopology = s.now, s.now, s.now
		t.earlierDeadLetters, t.deadLetters = t.earlierDeadLetters+t.deadLetters, 0
		s.watch.start(s.now)
	}
	if s.probed {
		s.probe()
	}
	s.pollTopology()
	answered := s.sweep()
	// A tick only matters when a sweep is late, so the others are left out to save time.
	late := s.now > s.watch.lastSweep+sweepPeriod
	if late {
		t.loop.Step(s.now.time(), monitor.Event{})
	}
	if answered || late {
		update := t.loop.Update()
		t.ledger.Tracker = update.Tracker
		s.check(update.Incidents)
	}
}

func throughJSON(saved notify.Memory) (restored notify.Memory) {
	text, err := json.Marshal(saved)
	if err == nil {
		err = json.Unmarshal(text, &restored)
	}
	if err != nil {
		panic(err)
	}
	return restored
}

// poll returns the result of a request to the API that begins at *next, or nil if there is none yet.
// It then sets *next to the time of the next request.
func (s *scenario) poll(source model.Source, next *seconds, period seconds) *model.Observation {
	took := s.now - *next
	hangs := s.active.has(apiHangs) || s.active.has(brokerFrozen)
	if took < 0 || hangs && took < pollTimeout {
		return nil
	}
	o := &model.Observation{Source: source, Took: took.duration(), Period: period.duration(), Requests: requestsPerPoll}
	flaky := s.active.has(apiFlaky)
	switch {
	case hangs || s.active.has(apiRefuses) || s.active.has(brokerStopped) || flaky && s.random.oneIn(3):
		period = sweepPeriod
		o.Problem, o.Failed = refused, o.Requests
	case flaky: // a retry worked
		o.Requests, o.Failed = o.Requests+1, 1
	}
	*next = s.now + period
	if s.random.oneIn(10) { // Thumper's timers and the broker's drift apart
		*next++
	}
	return o
}

func (s *scenario) observe(o *model.Observation) {
	o.At = s.now.time()
	s.thumper.loop.Step(o.At, monitor.Event{Observation: o})
}

// sweep reports whether a sweep ended in this second, with or without success.
func (s *scenario) sweep() bool {
	t := &s.thumper
	o := s.poll(model.SweepSource, &t.nextSweep, sweepPeriod)
	if o == nil {
		return false
	}
	if o.Problem != nil {
		s.observe(o)
		return true
	}
	if o.Took > o.Period {
		s.watch.held = s.now
	}
	o.Snapshot = s.snapshot()
	s.observe(o)
	t.ledger.Progress = t.loop.Progress()
	s.recordSweep()
	return true
}

func (s *scenario) pollTopology() {
	o := s.poll(model.TopologySource, &s.thumper.nextTopology, topologyPeriod)
	if o == nil {
		return
	}
	if o.Problem == nil {
		o.Topology = s.topology()
	}
	s.observe(o)
	// No scenario has an alarm, so they are read only this often.
	s.observe(&model.Observation{Source: model.AlarmsSource, Period: o.Period, Problem: o.Problem, Requests: 1})
}

func (s *scenario) probe() {
	switch {
	case s.active.has(brokerStopped):
		s.observe(&model.Observation{Source: model.ProbeSource, Period: time.Second, Problem: refused})
	case !s.active.has(brokerFrozen):
		s.observe(&model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: s.probes()})
	}
}
