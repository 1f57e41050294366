package rig

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Incident is a critical backlog of the owner "payments", as the rules would report it.
func Incident(queue string, since time.Time) model.Incident {
	subject := model.Subject{Kind: model.QueueSubject, Cluster: "prod", Vhost: "/", Name: queue}
	finding := model.Finding{
		Rule: model.Backlog, Subject: subject, Vhost: "/", Queue: queue, Owner: "payments", Severity: model.Critical,
		Summary: fmt.Sprintf("12,400 messages are ready in %s", queue),
		Cause:   "Publishers send 210/s and the 2 consumers finish 40/s.",
		Fix:     "Add consumers, or find what slows them.",
		Command: "thumper dlq inspect " + display.ShellQuote(queue),
		Runbook: "https://wiki.example.com/orders",
		Value:   12400, Limit: model.Some(5000.0), Unit: model.Messages,
		Trend: []float32{300, 900, 2500, 5200, 8800, 12400},
	}
	return model.Incident{
		Subject: subject, Severity: model.Critical, Owners: []string{"payments"},
		Since: since, Opened: since.Add(30 * time.Second),
		Findings: []model.TrackedFinding{{Finding: finding, State: model.Firing, Since: since, Peak: 15100}},
	}
}

// Ended returns a closed copy of the incident.
func Ended(in model.Incident, at time.Time, how model.Ending) model.Incident {
	in.Closed, in.Ending, in.Findings = at, how, append([]model.TrackedFinding(nil), in.Findings...)
	for i := range in.Findings {
		in.Findings[i].End(at, in.Outcome)
	}
	return in
}
