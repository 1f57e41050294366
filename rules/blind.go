package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// maxBlindFor is the longest time that a whole cluster can be unseen before the finding fires.
const maxBlindFor = time.Minute

// clusterBlind reports that the cluster or a part of it cannot be seen or is seen too rarely.
func clusterBlind(w *window.Window) verdict {
	f := w.Finding(model.Blind)
	if !w.Sweep.Up {
		f.Severity, f.For = model.Critical, min(f.For, maxBlindFor)
		f.Cause = "Until it can, no queue is being watched, and no incident resolves."
		if len(w.Nodes) > 1 {
			f.Cause += " If requests time out, a node may be cut off: the others then hang for a minute or more."
		}
		return unknown.and(blindTo(f, "the cluster", w.Sweep.Problem)).and(failsOften(w, &w.Sweep))
	}
	v := failsOften(w, &w.Sweep).and(slowSweeps(w))
	for _, l := range append(w.OptionalListings(), window.Listing{Name: "topology", Problem: w.TopologySource.Problem}) {
		f.Part = l.Name
		v = v.and(blindTo(f, "the "+l.Name, l.Problem))
	}
	return v
}

// minSlowPeriod is the longest period that is never reported. The broker's own numbers can be nearly as late.
const minSlowPeriod = 15 * time.Second

// slowSweeps reports the queues with a limit that is shorter than the time between two sweeps:
// all of them to the default owner, and their own to each other owner.
func slowSweeps(w *window.Window) (v verdict) {
	period, defaultOwner := w.Sweep.Period, w.Contracts.Defaults.Owner
	if period <= minSlowPeriod {
		return healthy
	}
	late := map[string][]*window.Queue{}
	for _, q := range w.Queues {
		if c := q.Contract; q.HasContract && !c.Disable.Has(model.Blind) && period > shortestLimit(c) {
			late[defaultOwner] = append(late[defaultOwner], q)
			if c.Owner != defaultOwner {
				late[c.Owner] = append(late[c.Owner], q)
			}
		}
	}
	for owner, queues := range late {
		f := w.Finding(model.Blind)
		f.Part, f.Owner, f.Value, f.Unit = "sweeps", owner, period.Round(time.Second).Seconds(), model.Seconds
		f.NotifyOff = !slices.ContainsFunc(queues, func(q *window.Queue) bool { return !q.Contract.NotifyOff })
		f.Summary = fmt.Sprintf("Thumper cannot judge %s on time, such as %s: sweeps are %s apart",
			display.Plural(int64(len(queues)), "queue"), queues[0].ID.Name, display.Duration(period))
		f.Cause = "The broker is large or slow, or the interval is long. Alerts come late, and short failures are missed."
		f.Fix = "Watch fewer vhosts, lower the interval, or look at the broker's load and at any proxy. " +
			"To accept late alerts, raise the contract's limits, or list blind under disable."
		v = v.and(breach(f))
	}
	return v
}

// shortestLimit is the contract's shortest limit on a time, or its `for` if it has none.
func shortestLimit(c *model.Contract) (shortest time.Duration) {
	for _, limit := range [...]time.Duration{c.MaxWait, c.MaxProcessing, c.MaxSilence} {
		if limit > 0 && (shortest == 0 || limit < shortest) {
			shortest = limit
		}
	}
	return cmp.Or(shortest, c.For)
}

// A source fails often if maxFailureRatio of its requests fail, or if most fail and it has failed more than once.
const maxFailureRatio = 0.1

func failsOften(w *window.Window, source *window.Source) verdict {
	requests, span := source.RecentRequests(w.Now)
	often := requests.Episodes >= window.MinEpisodes && float64(requests.Failed) >= maxFailureRatio*float64(requests.All)
	mostly := requests.Episodes > 1 && requests.Failed > requests.All-requests.Failed
	if !often && !mostly {
		return healthy
	}
	f := w.Finding(model.Blind)
	f.Part, f.For = "requests", min(f.For, maxBlindFor)
	f.Value, f.Unit = float64(requests.Failed)/float64(requests.All), model.Ratio
	f.Summary = fmt.Sprintf("%s of Thumper's requests to the management API fail: %d of %d in %s",
		display.Value(f.Unit, f.Value), requests.Failed, requests.All, display.Duration(span))
	f.Cause = "A proxy or a node fails some of the time. Thumper repeats the requests, but alerts can be late."
	f.Fix = "Look at the log of the proxy or load balancer, and at each node behind it."
	return breach(f)
}

// vhostBlind reports a vhost whose queues the broker hides. That is not the same as an empty vhost.
func vhostBlind(v *window.Vhost) verdict {
	if !v.Window.Sweep.Up || v.Problem == nil {
		return healthyIf(v.Window.Sweep.Up)
	}
	f := v.Finding(v.Window.Contracts.Defaults, model.Blind)
	f.Severity = model.Warning
	return blindTo(f, "vhost "+v.Name, v.Problem)
}

// appBlind reports an app whose metrics cannot be read, from some replicas or from all.
func appBlind(a *window.App) verdict {
	f := a.Contract.Finding(model.Blind, a.Subject())
	capAtWarning(&f)
	switch {
	case a.Source.Problem != nil:
		return blindTo(f, "app "+a.Name, a.Source.Problem)
	case a.Latest == nil:
		return unknown
	}
	replicas := fmt.Sprintf("%d of the %d replicas of app %s", a.Latest.Unreached, a.Latest.Replicas, a.Name)
	return blindTo(f, replicas, a.Latest.Problem)
}

// blindTo is a breach if there is a problem.
func blindTo(f model.Finding, what string, problem *model.Problem) verdict {
	if problem == nil {
		return healthy
	}
	f.Summary, f.Fix = "Thumper cannot see "+what+": "+problem.Reason, problem.Fix
	return breach(f)
}
