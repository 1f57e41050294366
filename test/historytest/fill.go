package historytest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/model"
)

const (
	owners    = 20
	contracts = 1000
	queues    = 5000
)

// Fill records that many closed incidents of the cluster "prod" between two times, each with a chart and two
// notifications. They belong to 5,000 queues, 1,000 contracts and the owners team0 to team19.
func Fill(ctx context.Context, r *history.Recorder, from, to time.Time, incidents int) error {
	random, silences := rand.New(rand.NewPCG(1, 1)), silence.NewStore().Snapshot()
	step := to.Sub(from) / time.Duration(incidents)
	states := make([]model.ContractState, contracts)
	for i := range states {
		states[i].ContractID = model.ContractID{Owner: fmt.Sprint("team", i%owners), Name: fmt.Sprintf("service%d.*", i)}
		states[i].Kept = queues / contracts
	}
	for i := range incidents {
		now, n := from.Add(time.Duration(i)*step), random.IntN(queues)
		current := slices.Clone(states)
		contract := &current[n%contracts]
		contract.Kept, contract.Broken = contract.Kept-1, 1
		subject := model.Subject{
			Kind: model.QueueSubject, Cluster: "prod", Vhost: "/", Name: fmt.Sprintf("service%d.jobs%d", n%contracts, n),
		}
		incident := closedIncident(random, now, subject, contract.Owner)
		r.ObserveReport(&model.Report{
			Cluster: "prod", At: now, Up: true, Contracts: current, Queues: []*model.QueueReport{queue(random, now, subject)},
		})
		r.ProgressSaved("prod", now)
		r.ObserveIncidents(now, "prod", []model.Incident{incident}, silences)
		for _, at := range []time.Time{incident.Opened, incident.Closed} {
			event := history.Event{At: at, Kind: history.Notified, Owner: contract.Owner, Receiver: model.SlackChannel}
			r.AddAttempt(at, event.Owner, event.Receiver, true, []history.IncidentEvent{{ID: incident.ID, Event: event}})
			r.AddNotification(model.Notification{
				At: at, Owner: event.Owner, Receiver: event.Receiver, Kind: "opened", Subjects: []model.Subject{subject},
				Text: fmt.Sprintf("%s: %-400s", subject.Name, incident.Findings[0].Summary),
			})
		}
		if i%2000 == 0 || i == incidents-1 {
			if err := r.Flush(ctx, now); err != nil {
				return err
			}
		}
	}
	return nil
}

func closedIncident(random *rand.Rand, now time.Time, subject model.Subject, owner string) model.Incident {
	closed := now.Add(time.Duration(1+random.IntN(3600)) * time.Second)
	incident := model.Incident{
		ID: model.NewIncidentID(subject, now), Subject: subject, Severity: model.Warning, Owners: []string{owner},
		Since: now, Opened: now, Closed: closed, Outcome: model.Outcome{Ending: model.Recovered},
	}
	rules := []model.Rule{model.Backlog, model.Stalled, model.Wait, model.DeadLetters, model.NoConsumers}
	random.Shuffle(len(rules), func(i, j int) { rules[i], rules[j] = rules[j], rules[i] })
	for _, rule := range rules[:1+random.IntN(3)] {
		peak := float64(random.IntN(100_000))
		incident.Findings = append(incident.Findings, model.TrackedFinding{
			Finding: model.Finding{
				Rule: rule, Subject: subject, Queue: subject.Name, Owner: owner, Severity: model.Warning, Unit: model.Messages,
				Summary: fmt.Sprint(peak, " messages are ready, over the limit of 100"), Limit: model.Some(100.0),
				Cause: "Publishers are faster than the consumers.",
			},
			Since: now, Peak: peak, LastSeen: closed, Ended: closed, Outcome: incident.Outcome,
		})
	}
	return incident
}

func queue(random *rand.Rand, now time.Time, subject model.Subject) *model.QueueReport {
	q := &model.QueueReport{Profile: &model.Profile{Subject: subject}}
	q.Profile.ID, q.Stats.Ready = model.QueueID{Vhost: subject.Vhost, Name: subject.Name}, model.Some[int64](0)
	for ago := 30; ago > 0; ago-- {
		at := now.Add(-time.Duration(ago) * 10 * time.Second)
		q.History = append(q.History, model.Sample{At: at.UnixMilli(), Ready: random.Uint32N(100_000)})
	}
	return q
}
