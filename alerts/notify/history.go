package notify

import (
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// These limit what the history keeps of one notification.
const (
	maxRecordedSubjects = 50
	maxRecordedText     = 4 << 10
)

// toHistory queues a call, and needs the lock. The send loop makes the calls in order, once its posts have started.
func (n *Notifier) toHistory(call func(*history.Recorder)) {
	if n.options.History != nil {
		n.unrecorded = append(n.unrecorded, call)
	}
}

func (n *Notifier) writeHistory() {
	var calls []func(*history.Recorder)
	n.locked(func(*planner) { calls, n.unrecorded = n.unrecorded, nil })
	for _, call := range calls {
		call(n.options.History)
	}
}

// recordIncidents must follow a reconcile, while the snapshot still has the acknowledgements that it has expired.
func (n *Notifier) recordIncidents(now time.Time) {
	role, silences, incidents := n.planner.role, n.planner.silences.Snapshot(), map[string][]model.Incident{}
	for name, c := range n.planner.clusters {
		incidents[name] = c.Incidents
	}
	n.toHistory(func(h *history.Recorder) {
		h.SetRole(now, role)
		for name, all := range incidents {
			h.ObserveIncidents(now, name, all, silences)
		}
	})
}

// recordSavedProgress takes a batch that is in the ledger.
func (n *Notifier) recordSavedProgress(batch store.Changes) {
	for _, record := range batch {
		if progress, ok := record.(clusterProgress); ok && n.options.History != nil {
			n.options.History.ProgressSaved(progress.Cluster, progress.at)
		}
	}
}

// recordTakeover must follow the restore that makes this replica the leader.
func (n *Notifier) recordTakeover(now time.Time) {
	takeover := n.planner.takeover()
	n.toHistory(func(h *history.Recorder) {
		h.SetRole(now, leading)
		h.TakeOver(now, takeover)
	})
}

// storedIDs returns the IDs of the incidents that were open when the ledger was last read or written.
func (p *planner) storedIDs() map[model.Subject]string {
	ids := map[model.Subject]string{}
	for _, c := range p.clusters {
		for _, s := range c.stored {
			if s.Open() {
				ids[s.Subject] = model.NewIncidentID(s.Subject, s.Episode.Opened)
			}
		}
	}
	return ids
}

// takeover returns what the ledger says about the incidents that it still has.
func (p *planner) takeover() history.Takeover {
	t, stored := history.Takeover{FormerIDs: map[string]string{}}, p.storedIDs()
	for _, c := range p.clusters {
		for subject, own := range c.open {
			if own.ID != stored[subject] {
				t.FormerIDs[own.ID] = stored[subject]
			}
		}
	}
	for d := range p.allDeliveries() {
		if d.Incident.ID == "" { // it is from before the history
			d.Incident = new(*d.Incident)
			if d.Incident.ID = stored[d.Subject]; d.closed() {
				d.Incident.ID = model.NewIncidentID(d.Subject, d.Incident.Opened)
			}
			p.markChanged(d)
		}
		m := d.Message
		if m == nil || d.Incident.ID == "" {
			continue
		}
		// One owner's part can close while the incident goes on.
		if goesOn := stored[d.Subject] == d.Incident.ID; d.closed() != goesOn && d.EndNote == "" && !d.Current.Affected {
			t.Incidents = append(t.Incidents, d.Incident)
		}
		if !m.At.Before(d.Incident.Opened) { // otherwise an earlier incident began its thread
			t.Events = append(t.Events, history.IncidentEvent{ID: d.Incident.ID, Event: history.Event{
				At: m.At, Kind: history.Notified, Owner: d.Owner, Receiver: d.Receiver, Post: string(m.Began),
				Mention: m.Mentioned && len(d.recipient.receiver.Mentions) > 0,
			}})
		}
	}
	return t
}

// recordAttempt must come before the planner records the job. Of repeated failures, a timeline gets only the first.
func (n *Notifier) recordAttempt(now time.Time, j *job, err error) {
	event := history.Event{
		At: now, Kind: history.Notified, Owner: j.post.Owner, Receiver: j.receiver, Post: string(j.post.Kind),
		Mention: j.post.Mention && j.canMention,
	}
	if err != nil {
		event.Kind, event.Reason = history.NotifyFailed, asSendError(err).Reason
	}
	var events []history.IncidentEvent
	for _, it := range j.items {
		repeated := err != nil && it.failure == event.Reason
		if it.failure = event.Reason; repeated || j.kind == Refreshed && it.facts.status == it.Sent.status {
			continue
		}
		for _, id := range it.incidents {
			events = append(events, history.IncidentEvent{ID: id, Event: event})
		}
	}
	n.toHistory(func(h *history.Recorder) { h.AddAttempt(now, event.Owner, event.Receiver, err == nil, events) })
}

// incidentIDs are those of the delivery's incident and its symptoms.
func (d *delivery) incidentIDs() []string {
	ids := []string{d.Incident.ID}
	for i := range d.symptoms {
		ids = append(ids, d.symptoms[i].ID)
	}
	return ids
}

// recordNotification puts an accepted post in the history, and in the log if the log is its only receiver.
func (n *Notifier) recordNotification(j *job) {
	post := j.post
	sent := model.Notification{
		At: post.At, Owner: post.Owner, Receiver: j.receiver, Kind: string(post.Kind),
		Mention: post.Mention && j.canMention, Subjects: []model.Subject{},
	}
	add := func(subject model.Subject, severity model.Severity) {
		sent.Severity = model.Worse(sent.Severity, severity)
		if len(sent.Subjects) < maxRecordedSubjects && !slices.Contains(sent.Subjects, subject) {
			sent.Subjects = append(sent.Subjects, subject)
		}
	}
	for i := range post.Incidents {
		add(post.Incidents[i].Subject, post.Incidents[i].Severity)
		if id := post.Incidents[i].ID; i < maxRecordedSubjects && id != "" {
			sent.Incidents = append(sent.Incidents, id)
		}
	}
	for _, f := range post.Audit {
		add(f.Subject, f.Severity)
	}
	if n.options.Describe != nil {
		sent.Text = display.Clip(n.options.Describe(post), maxRecordedText)
	}
	if n.options.History != nil {
		n.options.History.AddNotification(sent)
	}
	inIncidentLog := slices.Contains([]Kind{Opened, Reopened, RuleAdded, Resolved}, j.kind)
	if j.receiver == "" && !inIncidentLog {
		headline, _, _ := strings.Cut(sent.Text, "\n")
		n.log.Info("notification", "owner", post.Owner, "kind", post.Kind, "text", headline)
	}
}
