package notify

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

// firing replays the posts as Alertmanager would, and returns the severities that it is left with.
func firing(e *env) string {
	held := map[model.Severity]bool{}
	for _, post := range e.posts {
		for _, severity := range post.Alerts[0].Severities {
			held[severity] = false
		}
		if in := post.Incidents[0]; in.Open() {
			held[in.Severity] = true
		}
	}
	severities := []model.Severity{model.Info, model.Warning, model.Critical}
	return strings.Trim(fmt.Sprint(slices.DeleteFunc(severities, func(s model.Severity) bool { return !held[s] })), "[]")
}

func TestAlertmanagerIsLeftWithOneSeverityAndInTheEndNone(t *testing.T) {
	e := newEnv(t, owner("payments", model.Alertmanager))
	e.set(breach(model.Backlog, orders))
	e.run(poll)
	e.restart()
	e.set(breach(model.Backlog, orders, critical))
	e.run(poll)
	equal(t, "after a rise", firing(e), "critical")
	e.set(breach(model.Backlog, orders))
	e.run(2 * time.Minute)
	equal(t, "after a fall", firing(e), "warning")
	e.recover()
	e.run(2 * time.Minute)
	equal(t, "after the end", firing(e), "")
	equal(t, "resolved last", fmt.Sprint(e.posts[len(e.posts)-1].Alerts[0].Severities), "[warning]")
}

func TestASeverityThatMayHaveArrivedIsResolvedToo(t *testing.T) {
	e := newEnv(t, owner("payments", model.Alertmanager))
	e.set(breach(model.Backlog, orders))
	e.run(poll)
	e.answer = func(*job) (bool, error) { return true, &SendError{Failure: Uncertain, Reason: "timed out"} }
	e.set(breach(model.Backlog, orders, critical))
	e.run(poll)
	e.answer = nil
	e.set(breach(model.Backlog, orders))
	e.run(20 * time.Second)
	equal(t, "firing", firing(e), "warning")
}

func TestARiseUnderASilenceStartsNoNewAlert(t *testing.T) {
	e := newEnv(t, owner("payments", model.Alertmanager))
	e.set(breach(model.Backlog, orders))
	e.run(poll)
	e.silence(allOrders, 10*time.Minute)
	e.set(breach(model.Backlog, orders, critical))
	e.run(5 * time.Minute)
	equal(t, "under the silence", firing(e), "warning")
	e.run(6 * time.Minute)
	equal(t, "after it", firing(e), "critical")
}

func TestPagerDutyGetsAnAcknowledgementMadeWhileItWasDown(t *testing.T) {
	e := newEnv(t, owner("payments", model.PagerDuty))
	e.fail("", SendError{Reason: "HTTP 503"})
	e.set(breach(model.Stalled, orders))
	e.run(poll)
	check(t, e.acknowledge(orders, "oncall"))
	e.answer = nil
	e.run(time.Minute)
	e.expect("payments/pagerduty opened orders", "payments/pagerduty refreshed orders")
}
