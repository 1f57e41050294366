package notify

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thumper/thumper/model"
)

// heartbeatFixture is a running Notifier whose heartbeats are counted.
type heartbeatFixture struct {
	*running
	heartbeat *heartbeat
	calls     int
	watching  bool
}

func startWithHeartbeat(t *testing.T, config model.Routing) *heartbeatFixture {
	return startWithOptions(t, Options{Routing: config})
}

func startWithOptions(t *testing.T, options Options) *heartbeatFixture {
	f := &heartbeatFixture{running: start(t, options), watching: true}
	f.heartbeat = &heartbeat{
		n:      &Notifier{log: f.Notifier.log, options: Options{Watching: func() bool { return f.watching }}},
		client: &http.Client{Transport: f},
	}
	return f
}

func (f *heartbeatFixture) RoundTrip(*http.Request) (*http.Response, error) {
	f.calls++
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// callsIn lets the fake clock run, and returns the number of heartbeats in that time. Only its copy of the
// snapshot has a URL, so that the Notifier's own job calls nothing.
func (f *heartbeatFixture) callsIn(d time.Duration) int {
	f.calls = 0
	for range d / heartbeatCheckPeriod {
		f.postsAfter(heartbeatCheckPeriod)
		current := *f.snapshot.Load()
		current.routing.HeartbeatURL = "http://heartbeat.invalid"
		f.heartbeat.n.snapshot.Store(&current)
		f.heartbeat.sendIfDue(context.Background())
	}
	return f.calls
}

func TestAProcessThatKeepsRestartingSendsNoHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 5 {
			f := startWithHeartbeat(t, routing())
			equal(t, "heartbeats in 20 s", f.callsIn(20*time.Second), 0)
			f.stop()
		}
		f := startWithHeartbeat(t, routing())
		equal(t, "heartbeats soon after a single restart", f.callsIn(35*time.Second), 1)
		equal(t, "heartbeats in the next five minutes", f.callsIn(5*time.Minute), 10)
	})
}

func TestTheLedgerShowsRestartsOfAProcessThatOutlivesTheWarmUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := Options{Routing: routing(), Store: openBolt(t, t.TempDir())}
		callsInLife := func(life time.Duration) int {
			f := startWithOptions(t, options)
			defer f.stop()
			return f.callsIn(life)
		}
		equal(t, "the first start", callsInLife(35*time.Second), 1)
		equal(t, "one restart", callsInLife(35*time.Second), 1)
		for _, life := range []time.Duration{35 * time.Second, 35 * time.Second, 4 * time.Minute, 4 * time.Minute} {
			equal(t, "further restarts", callsInLife(life), 0)
		}
		equal(t, "a process that stays up", callsInLife(stableAfter+10*time.Second), 1)
		time.Sleep(restartLoopSpan)
		equal(t, "a later deployment", callsInLife(35*time.Second), 1)
	})
}

func TestTheHeartbeatIsCalledOnlyWhileSweepsSucceed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startWithHeartbeat(t, routing())
		f.watching = false
		equal(t, "before the first sweep", f.callsIn(time.Minute), 0)
		f.watching = true
		equal(t, "in the 20 s after it", f.callsIn(20*time.Second), 0)
		equal(t, "in the next 20 s", f.callsIn(20*time.Second), 1)
		f.watching = false
		equal(t, "while sweeps fail", f.callsIn(time.Minute), 0)
		f.watching = true
		equal(t, "as soon as one succeeds", f.callsIn(time.Second), 1)
	})
}

func TestAFollowerSendsNoHeartbeatUntilItTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startWithHeartbeat(t, routing())
		f.locked(func(p *planner) { p.role = following })
		equal(t, "as a follower", f.callsIn(time.Minute), 0)
		f.locked(func(p *planner) { p.role = leading })
		equal(t, "at once after the takeover", f.callsIn(2*time.Second), 1)
	})
}

func TestTheHeartbeatStopsIfABlindAlertCannotBeDelivered(t *testing.T) {
	slack, onlyCritical := owner("platform", model.SlackChannel), owner("platform", model.SlackChannel)
	onlyCritical.Receivers[0].MinSeverity = model.Critical
	blind := breach(model.Blind, wholeCluster)
	for name, c := range map[string]struct {
		owner            model.Owner
		finding          model.Finding
		fails, continues bool
	}{
		"the alert is delivered":              {slack, blind, false, true},
		"the receiver fails":                  {slack, blind, true, false},
		"the receiver takes only critical":    {onlyCritical, blind, false, false},
		"the default owner has only the log":  {owner("platform"), blind, false, false},
		"another rule fires, with only a log": {owner("platform"), breach(model.Partition, wholeCluster), false, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := startWithHeartbeat(t, routing(c.owner))
				if c.fails {
					f.answering(func(context.Context, Post) error { return &SendError{Reason: "HTTP 503"} })
				}
				f.breach(c.finding)
				f.callsIn(2 * stuckAfter)
				equal(t, "it continues", f.callsIn(time.Minute) > 0, c.continues)
				f.answering(nil)
				f.end(wholeCluster)
				equal(t, "it is sent after the incident", f.callsIn(5*time.Minute) > 0, true)
			})
		})
	}
}

func TestTheErrorOfAHeartbeatHidesItsURL(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	err := callHeartbeat(t.Context(), server.Client(), model.Secret(server.URL+"/hunter2"))
	equal(t, "the error keeps the secret", err != nil && !strings.Contains(err.Error(), "hunter2"), true)
}
