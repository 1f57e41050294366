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
func firing(w *world) string {
	held := map[model.Severity]bool{}
	for _, post := range w.posts {
		for _, severity := range post.Held[0] {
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
	w := newWorld(t, owner("payments", model.Alertmanager))
	w.set(breach(model.Backlog, orders))
	w.run(poll)
	w.restart()
	w.set(breach(model.Backlog, orders, critical))
	w.run(poll)
	equal(t, "after a rise", firing(w), "critical")
	w.set(breach(model.Backlog, orders))
	w.run(2 * time.Minute)
	equal(t, "after a fall", firing(w), "warning")
	w.heal()
	w.run(2 * time.Minute)
	equal(t, "after the end", firing(w), "")
	equal(t, "resolved last", fmt.Sprint(w.posts[len(w.posts)-1].Held), "[[warning]]")
}

func TestASeverityThatMayHaveArrivedIsResolvedToo(t *testing.T) {
	w := newWorld(t, owner("payments", model.Alertmanager))
	w.set(breach(model.Backlog, orders))
	w.run(poll)
	w.answer = func(*job) (bool, error) { return true, &SendError{Failure: Uncertain, Reason: "timed out"} }
	w.set(breach(model.Backlog, orders, critical))
	w.run(poll)
	w.answer = nil
	w.set(breach(model.Backlog, orders))
	w.run(20 * time.Second)
	equal(t, "firing", firing(w), "warning")
}

func TestARiseUnderASilenceStartsNoNewAlert(t *testing.T) {
	w := newWorld(t, owner("payments", model.Alertmanager))
	w.set(breach(model.Backlog, orders))
	w.run(poll)
	w.silence(allOrders, 10*time.Minute)
	w.set(breach(model.Backlog, orders, critical))
	w.run(5 * time.Minute)
	equal(t, "under the silence", firing(w), "warning")
	w.run(6 * time.Minute)
	equal(t, "after it", firing(w), "critical")
}

func TestPagerDutyLearnsOfAnAcknowledgementMadeWhileItWasDown(t *testing.T) {
	w := newWorld(t, owner("payments", model.PagerDuty))
	w.fail("", SendError{Reason: "HTTP 503"})
	w.set(breach(model.Stalled, orders))
	w.run(poll)
	check(t, w.planner.acknowledge(w.now, orders.Key(), "oncall"))
	w.answer = nil
	w.run(time.Minute)
	w.expect("payments/pagerduty opened orders", "payments/pagerduty refreshed orders")
}
