package cases

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const (
	// statisticsLag is how late the rules expect the broker's numbers to be.
	statisticsLag = 12 * time.Second
	// margin is added to every due time. It also allows for slow sweeps on a busy machine.
	margin = 2 * statisticsLag
)

// blindDue is when a lasting gap must be reported.
var blindDue = map[Timers]time.Duration{ShortTimers: 20 * time.Second, DefaultTimers: 5 * time.Minute}

// result compares what Thumper reported for a case with what the case wants.
type result struct {
	*Env
	Case   *Case
	server *Server
	began  time.Time
}

// report is one finding at one time.
type report struct {
	model.TrackedFinding
	record record
}

func (r report) text() string { return strings.Join([]string{r.Summary, r.Cause, r.Fix}, " ") }

func (r *result) check() {
	want := r.Case.Want
	defer r.logIfFailed()
	if want.Rules != 0 {
		wanted := func(f report) bool { return r.aboutQueue(f) && want.Rules.Has(f.Rule) }
		alert := r.awaitSent(fmt.Sprint(want.Rules.Names()), r.scale(want.Within)+want.WithinFixed, wanted)
		if want.Severity != "" {
			rig.Want(r, "the severity", alert.Severity, want.Severity)
		}
	}
	if want.Blind != "" {
		r.checkBlind()
	}
	time.Sleep(time.Until(r.began.Add(r.scale(r.Case.length()))))

	switch {
	case want.Rules != 0:
		r.checkOneOpenIncident()
		r.checkTexts()
	case !want.MayAlert:
		r.checkQuiet(r.aboutQueue)
	}
	if want.Blind == "" && !want.MayBeBlind {
		r.checkQuiet(r.blindOf(r.Case.Name))
	}
	r.checkLosses()
	if want.FullWait {
		wait, age := r.server.recorder.queue(r.Case).Wait, time.Since(r.began)
		if (age - time.Duration(wait.Value*float64(time.Second))).Abs() > margin {
			r.Errorf("the wait is %+v seconds, want about %s", wait, age)
		}
	}
}

func (r *result) aboutQueue(f report) bool {
	return f.Subject.Kind == model.QueueSubject && f.Subject.Vhost == r.Case.Name
}

func (r *result) blindOf(owner string) func(report) bool {
	return func(f report) bool {
		return f.Rule == model.Blind && f.Subject.Cluster == r.Case.cluster() && f.Owner == owner
	}
}

func selectReports(records []record, selects func(report) bool) (found []report) {
	for _, record := range records {
		for _, finding := range record.Findings {
			f := report{finding, record}
			if selects(f) && (record.recipient == "" || record.recipient == f.Owner) {
				found = append(found, f)
			}
		}
	}
	return found
}

// sent returns the findings that were sent to their owners.
func (r *result) sent(selects func(report) bool) []report {
	sent, _ := r.server.recorder.records()
	return selectReports(sent, selects)
}

// shown returns the findings that the API showed and that had not ended.
func (r *result) shown(selects func(report) bool) []report {
	_, shown := r.server.recorder.records()
	return selectReports(shown, func(f report) bool { return f.Ended.IsZero() && selects(f) })
}

func (r *result) elapsed(f report) time.Duration { return f.record.at.Sub(r.began).Round(time.Second) }

func (r *result) awaitSent(what string, due time.Duration, selects func(report) bool) report {
	for len(r.sent(selects)) == 0 {
		if time.Since(r.began) > due+margin {
			r.Fatalf("%s was due after %s, and was not sent", what, due)
		}
		time.Sleep(250 * time.Millisecond)
	}
	first := r.sent(selects)[0]
	r.Logf("%s was sent to %s after %s; it was due after %s", first.Rule, first.Owner, r.elapsed(first), due)
	return first
}

func (r *result) checkBlind() {
	want, cluster, due := r.Case.Want, r.Case.cluster(), blindDue[r.server.timers]+r.Case.Want.WithinFixed
	r.awaitSent("blind", due, r.blindOf(DefaultOwner))
	if want.OwnerBlind {
		notice := r.awaitSent("the owner's blind", due, r.blindOf(r.Case.Name))
		rig.Want(r, "the severity of the owner's blind", notice.Severity, model.Warning)
	}
	// A second cause joins the open incident without a post of its own.
	rig.Eventually(r, "blind says "+want.Blind, func() bool {
		says := func(f report) bool { return strings.Contains(f.text(), want.Blind) }
		return slices.ContainsFunc(r.shown(r.blindOf(DefaultOwner)), says)
	})
	// The recording rule for "contracts kept" reads this series.
	if !r.server.Metrics(r).Firing("blind", "cluster", cluster) {
		r.Error("the metrics do not show blind")
	}
	status := rig.Must(client.New(r.server.URL, "").Status(r.Context(), ""))(r)
	listed := slices.ContainsFunc(status.Problems, func(p wire.Problem) bool { return p.Cluster == cluster })
	if status.OK || want.Listed && !listed {
		r.Errorf("the status does not show the gap; its problems are %+v", status.Problems)
	}
}

func (r *result) checkQuiet(selects func(report) bool) {
	for _, f := range r.shown(selects) {
		if r.elapsed(f) >= r.scale(r.Case.Want.QuietAfter) {
			r.Errorf("false alarm after %s: %s", r.elapsed(f), f.Rule)
			return
		}
	}
}

func (r *result) checkLosses() {
	want := string(r.Case.Want.Loses)
	isLoss := func(f report) bool { return r.aboutQueue(f) && f.Rule == model.MessagesLost }
	if found := r.shown(func(f report) bool { return isLoss(f) && f.Part != want }); len(found) > 0 {
		r.Errorf("false loss after %s: %s", r.elapsed(found[0]), found[0].Summary)
	}
	if want != "" && len(r.sent(isLoss)) == 0 {
		r.Errorf("no loss was sent, want one with the cause %s", want)
	}
}

func (r *result) checkOneOpenIncident() {
	sent := r.sent(r.aboutQueue)
	for _, f := range sent {
		if !f.record.Open() || !f.record.Opened.Equal(sent[0].record.Opened) {
			r.Errorf("the incident ended after %s, although the fault lasts", r.elapsed(f))
			return
		}
	}
	breached := func(f model.TrackedFinding) bool {
		return r.Case.Want.Rules.Has(f.Rule) && !f.Clearing && f.Ended.IsZero()
	}
	for _, f := range r.shown(r.aboutQueue) {
		if r.Case.Want.Rules.Has(f.Rule) && !slices.ContainsFunc(f.record.Findings, breached) {
			r.Errorf("%s was clearing after %s, although the fault lasts", f.Rule, r.elapsed(f))
			return
		}
	}
}

func (r *result) checkTexts() {
	want, causeSeen := r.Case.Want, false
	for _, f := range r.shown(r.aboutQueue) {
		if want.Never != "" && strings.Contains(f.text(), want.Never) {
			r.Fatalf("after %s, %s says %q", r.elapsed(f), f.Rule, want.Never)
		}
		if !want.Rules.Has(f.Rule) || f.Clearing {
			continue
		}
		hasCause := strings.Contains(f.Cause, want.Cause)
		if causeSeen && !hasCause {
			r.Fatalf("after %s, the cause no longer says %q", r.elapsed(f), want.Cause)
		}
		causeSeen = hasCause
	}
	if !causeSeen {
		r.Errorf("the cause never says %q", want.Cause)
	}
}

// logIfFailed prints the queue's state, and each finding whenever its words change.
func (r *result) logIfFailed() {
	if !r.Failed() {
		return
	}
	r.Logf("the queue: %+v", r.server.recorder.queue(r.Case))
	// On a machine that is too busy, the load budget makes these much longer than the config says.
	r.Logf("the periods: %v", r.server.Metrics(r).Select("thumper_source_period_seconds", "cluster", r.Case.cluster()))
	related := func(f report) bool { return r.aboutQueue(f) || r.blindOf(DefaultOwner)(f) || r.blindOf(r.Case.Name)(f) }
	last := map[string]string{}
	for _, f := range r.shown(related) {
		key := fmt.Sprint(f.Rule, " ", f.Part, " for ", f.Owner)
		words := strings.Map(withoutNumbers, fmt.Sprint(f.text(), f.Clearing))
		if last[key] != words {
			r.Logf("after %s, %s (clearing: %t): %s", r.elapsed(f), key, f.Clearing, f.text())
		}
		last[key] = words
	}
}

func withoutNumbers(c rune) rune {
	if unicode.IsDigit(c) || c == '.' {
		return -1
	}
	return c
}
