package apitest

import (
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/historytest"
	"github.com/thumper/thumper/test/rig"
)

// PastShop is a Shop whose history is three weeks old. Two hours ago, payments had a backlog of 20 minutes on the
// named queue, whose ID it returns. The name is also the contract's, the acting person's, and a silence's reason.
func PastShop(t testing.TB, name string) (fx *Fixture, id string) {
	t.Helper()
	fx = Shop()
	start, began := Noon.AddDate(0, 0, -21), Noon.Add(-2*time.Hour)
	fx.History = historytest.New(start)
	fx.AddPast(t, "former.queue", "former", start, 1)

	q := fx.AddQueue(name, "payments")
	f := model.TrackedFinding{Finding: finding(q, model.Backlog), State: model.Firing, Since: began}
	f.Summary, f.Unit, f.Value, f.Limit = "9,000 messages wait in "+name, model.Messages, 9000, model.Some(5000.0)
	in := model.Incident{
		Subject: f.Subject, Severity: f.Severity, Owners: []string{f.Owner}, Since: began, Opened: began.Add(time.Minute),
	}
	in.ID = model.NewIncidentID(in.Subject, in.Opened)
	for at := -5 * time.Minute; at <= 21*time.Minute; at += 15 * time.Second {
		now, swept := began.Add(at), *q
		swept.Stats.Ready = count(max(9000-int64((at-10*time.Minute).Abs().Seconds())*8, 0))
		swept.Stats.Unacked, swept.DeadLetters = count(400), min(max(int64(at/time.Minute), 0), 12)
		contracts := []model.ContractState{
			{ContractID: model.ContractID{Owner: "payments", Name: name}, Kept: 1},
			{ContractID: model.ContractID{Owner: "search", Name: "search.*"}, Kept: 1},
		}
		if at >= time.Minute && at < 21*time.Minute {
			contracts[0].Kept, contracts[0].Broken = 0, 1
		}
		fx.History.ObserveReport(&model.Report{
			Cluster: "prod", At: now, Up: true, Queues: []*model.QueueReport{&swept}, Contracts: contracts,
		})
		fx.History.ProgressSaved("prod", now)
		if at == 21*time.Minute {
			f.LastSeen, f.Ended, f.Ending = began.Add(20*time.Minute), now, model.Recovered
			in.Closed, in.Ending = now, model.Recovered
		}
		if in.Findings = []model.TrackedFinding{f}; at >= time.Minute {
			fx.History.ObserveIncidents(now, "prod", []model.Incident{in}, &silence.Snapshot{})
		}
	}
	for i, e := range []history.Event{
		{Kind: history.NotifyFailed, Receiver: model.SlackChannel, Post: "opened", Reason: "no answer about " + name},
		{Kind: history.Notified, Receiver: model.SlackChannel, Post: "opened", Mention: true},
		{Kind: history.Acknowledged, By: name},
		{Kind: history.Silenced, By: name, Reason: name, Until: Noon.Add(-time.Hour)},
	} {
		e.At, e.Owner = in.Opened.Add(time.Duration(i)*time.Minute), "payments"
		fx.History.AddAttempt(e.At, e.Owner, model.SlackChannel, true, []history.IncidentEvent{{ID: in.ID, Event: e}})
	}
	fx.History.AddNotification(model.Notification{
		At: in.Opened, Owner: "payments", Receiver: model.SlackChannel, Mention: true, Incidents: []string{in.ID},
	})
	rig.Check(t, fx.History.Flush(t.Context(), Noon))
	return fx, in.ID
}

// AddPast records n closed incidents, one each minute from a time, on the queues prefix-0, prefix-1 and so on.
func (fx *Fixture) AddPast(t testing.TB, prefix, owner string, from time.Time, n int) {
	t.Helper()
	for i := range n {
		at := from.Add(time.Duration(i) * time.Minute)
		in := rig.Incident(fmt.Sprint(prefix, "-", i), at)
		in.Owners, in.Findings[0].Owner, in.ID = []string{owner}, owner, model.NewIncidentID(in.Subject, in.Opened)
		in = rig.Ended(in, at.Add(5*time.Minute), model.Recovered)
		fx.History.ObserveIncidents(in.Closed, in.Subject.Cluster, []model.Incident{in}, &silence.Snapshot{})
	}
	rig.Check(t, fx.History.Flush(t.Context(), from))
}
