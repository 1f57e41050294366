package history_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/historytest"
	"github.com/thumper/thumper/test/rig"
)

func TestAReportCountsItsPeriodAndTheOneBefore(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		e.notify("payments", false)
		e.run(time.Minute)
		e.episode(finding(model.Backlog, "payments.orders", 5), 105*time.Second)
		e.queue("payments.orders").DeadLetters = 4
		e.run(18 * time.Minute)
		since := e.now

		e.episode(finding(model.Backlog, "payments.orders", 5), 65*time.Second)
		e.episode(finding(model.Backlog, "payments.orders", 5), 125*time.Second)
		e.episode(finding(model.Backlog, model.DrillPrefix+"x", 5), sweep)
		e.episode(finding(model.Restarted, "payments.notice", 5), sweep)
		e.set(critical(finding(model.Stalled, "payments.refunds", 5)), finding(model.Backlog, "search.index", 5))
		e.breaches[queue("payments.refunds")][1].Subject = queue("payments.refunds")
		e.run(45 * time.Second)
		e.notify("payments", true)
		e.notify("search", true)
		rig.Check(t, e.silences.Acknowledge(e.now, queue("payments.refunds").Key(), []string{"payments"}, "on-call", ""))
		e.queue("payments.orders").DeadLetters = 34
		e.lose("payments.orders", 6)
		e.run(since.Add(20 * time.Minute).Sub(e.now))

		r := e.report("payments", since)
		rig.Want(t, "figures", r.Figures, history.Figures{
			Incidents: 3, Critical: 1, Warning: 2, Notifications: 1, Mentions: 1, DeadLettered: 30, Lost: 6,
			TimeToAcknowledge: history.Times{Count: 1, Median: 40, Longest: 40},
			TimeToResolve:     history.Times{Count: 2, Median: 90, Longest: 120},
		})
		rig.Want(t, "before", fmt.Sprint(r.Previous.Incidents, r.Previous.DeadLettered, r.Previous.Mentions), "1 4 0")
		rig.Want(t, "still open", r.StillOpen, 1)
		rig.Want(t, "noisiest", *r.Noisiest, history.Noisiest{
			Subject: queue("payments.orders"), Rule: "backlog", Incidents: 2, Setting: "rules: {backlog: {for: 3m}}",
		})
		other := e.report("search", since)
		rig.Want(t, "the other owner", fmt.Sprint(other.Critical, other.Warning, other.TimeToAcknowledge.Count), "0 1 0")
		rig.Want(t, "no comparison with a time that the history lacks", e.report("payments", monday).Previous, nil)
	})
}

func TestTheSettingIsAboveEveryBreach(t *testing.T) {
	with := func(f model.Finding, change func(*model.Finding)) model.Finding {
		change(&f)
		return f
	}
	const name = "payments.orders"
	for want, c := range map[string]struct {
		model.Finding
		lasts time.Duration
	}{
		"rules: {backlog: {for: 2m}}":        {finding(model.Backlog, name, 12_345), time.Minute},
		"max_ready: 13000":                   {finding(model.Backlog, name, 12_345), time.Hour},
		"max_dead_letters: 7":                {finding(model.DeadLetters, name, 7), time.Minute},
		"rules: {no-consumers: {for: 1h1m}}": {finding(model.NoConsumers, name, 7), time.Hour},
		"max_dead_letters: 150/1h": {
			with(finding(model.DeadLetters, name, 141), func(f *model.Finding) { f.Span = time.Hour }), time.Minute,
		},
		"max_wait: 11m": {with(finding(model.Wait, name, 600), func(f *model.Finding) { f.Unit = model.Seconds }), time.Hour},
		"may_lose: [expired]": {
			with(finding(model.MessagesLost, name, 3), func(f *model.Finding) { f.Part = "expired" }), time.Minute,
		},
	} {
		e := newEnv(t, &historytest.Store{})
		e.episode(c.Finding, c.lasts)
		rig.Want(t, "setting", e.report("payments", monday).Noisiest.Setting, want)
	}
}

func contract(name string, kept, broken, unjudged int) model.ContractState {
	id := model.ContractID{Owner: "payments", Name: name}
	return model.ContractState{ContractID: id, Kept: kept, Broken: broken, Unjudged: unjudged}
}

func percent(s history.Shares) string {
	return fmt.Sprintf("%.0f/%.0f/%.0f", 100*s.Kept, 100*s.Broken, 100*s.Unjudged)
}

func TestOneOldDLQBreaksOnlyItsShareAndTimeThatNobodySawIsUnjudged(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		e.contracts = []model.ContractState{contract("old", 0, 1, 0), contract("wide.*", 3, 1, 0)}
		e.step(0)
		e.run(10 * time.Minute)
		shares := func() string {
			r := e.report("payments", monday)
			return fmt.Sprint(percent(*r.Time), " ", percent(r.Contracts[0].Shares), " ", percent(r.Contracts[1].Shares))
		}
		rig.Want(t, "watched", shares(), "38/62/0 0/100/0 75/25/0")

		e.now = e.now.Add(10 * time.Minute)
		rig.Want(t, "while Thumper is down", shares(), "19/31/50 0/50/50 38/12/50")
		e.start()
		e.down, e.contracts = true, nil
		e.run(10 * time.Minute)
		e.down, e.contracts = false, []model.ContractState{contract("old", 1, 0, 0), contract("wide.*", 2, 0, 2)}
		e.step(0)
		e.run(10 * time.Minute)
		rig.Want(t, "afterwards", shares(), "28/16/56 25/25/50 31/6/62")
	})
}

// The totals are kept in three sizes of bucket. Any period must add up to the same as the single sweeps in it.
func TestAnyPeriodEqualsTheSumOfItsSweeps(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		const length = 30 * time.Second
		random, q := rand.New(rand.NewPCG(1, 2)), e.queue("payments.orders")
		type sample struct {
			at          time.Time
			deadLetters int64
			broken      float64
		}
		var samples []sample
		for i := range 4 * day / length {
			arrived := random.Int64N(3)
			if q.DeadLetters += arrived; i%50 == 0 {
				broken := random.IntN(5)
				e.contracts = []model.ContractState{contract("orders", 4-broken, broken, 0)}
			}
			e.step(length)
			samples = append(samples, sample{e.now, arrived, float64(e.contracts[0].Broken) / 4})
			if i%500 == 0 {
				rig.Check(t, e.Flush(t.Context(), e.now))
				rig.Check(t, e.Tidy(t.Context(), e.now))
			}
		}
		e.run(0)
		for range 30 {
			since := monday.Add(time.Hour + time.Duration(random.Int64N(int64(3*day))))
			until := since.Add(time.Duration(random.Int64N(int64(e.now.Sub(since) - time.Hour))))
			query := history.ReportQuery{Since: since, Until: until, Owner: "payments"}
			r := rig.Must(e.Report(t.Context(), e.now, query))(t)
			if r.Since.After(since) || r.Until.Before(until) || r.Until.Sub(r.Since) > until.Sub(since)+30*time.Minute {
				t.Fatalf("%v to %v became %v to %v", since, until, r.Since, r.Until)
			}
			var deadLetters int64
			var broken, count float64
			for _, s := range samples {
				if !s.at.Before(r.Since) && s.at.Before(r.Until) {
					deadLetters, broken, count = deadLetters+s.deadLetters, broken+s.broken, count+1
				}
			}
			if got := r.Owners[0]; got.DeadLettered != deadLetters || math.Abs(got.Time.Broken-broken/count) > 1e-6 {
				t.Errorf("%v to %v: got %d and %v, want %d and %v", r.Since, r.Until, got.DeadLettered, got.Time.Broken,
					deadLetters, broken/count)
			}
		}
	})
}
