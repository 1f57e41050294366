package receivers

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/request"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	resend = time.Minute
	// lease is how long an alert stays open without word from us: long enough to outlast a restart.
	lease = 10 * resend
	// trialLease outlasts Alertmanager's default group_wait.
	trialLease = 2 * time.Minute
	// stragglerWait is what the other members get once one has accepted.
	stragglerWait = 2 * time.Second
)

type alertmanager struct {
	http    *request.Client
	members []model.Secret
	links   model.Links
}

// alert is a postableAlert of Alertmanager's v2 API.
type alert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

func newAlertmanager(links model.Links, r model.Receiver) (*alertmanager, error) {
	if len(r.URLs) == 0 {
		return nil, errors.New("an Alertmanager receiver needs a URL")
	}
	client, err := request.New("Alertmanager", r)
	if err != nil {
		return nil, err
	}
	a := &alertmanager{http: client, links: links}
	for i, address := range r.URLs {
		base, err := url.Parse(address.Reveal())
		if err != nil {
			return nil, fmt.Errorf("URL %d of the Alertmanager receiver is not valid", i+1)
		}
		const path = "/api/v2/alerts"
		base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), path) + path
		a.members = append(a.members, model.Secret(base.String()))
	}
	return a, nil
}

func (a *alertmanager) Traits() notify.Traits {
	return notify.Traits{RateLimitKey: request.Lane(model.Alertmanager, a.members...), Stateful: true, MaxIncidents: 250, Resend: resend}
}

// Send posts to every member, as they do not pass alerts on to each other. One
// that accepts is enough to notify; the rest catch up at the next resend.
func (a *alertmanager) Send(ctx context.Context, post notify.Post) (notify.MessageRef, error) {
	batch, trial := a.batch(post, time.Now()), post.Kind == notify.Trial
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	failures := make([]*notify.SendError, len(a.members))
	var sending sync.WaitGroup
	for i, member := range a.members {
		sending.Go(func() {
			reply, err := a.http.PostJSON(ctx, member, batch)
			if !errors.As(accepted(a.http, reply, err), &failures[i]) && !trial {
				time.AfterFunc(stragglerWait, cancel)
			}
		})
	}
	sending.Wait()
	return notify.MessageRef{}, joined(failures, trial)
}

// joined makes one error of the members' failures, calling for what the most hopeful of them does.
func joined(failures []*notify.SendError, needAll bool) error {
	var all *notify.SendError
	var reasons []string
	for i, failure := range failures {
		if failure == nil && !needAll {
			return nil
		}
		if failure == nil {
			continue
		}
		reasons = append(reasons, fmt.Sprintf("URL %d of %d: %s", i+1, len(failures), failure.Reason))
		if all == nil || failure.Failure < all.Failure {
			all = failure
		}
	}
	if all == nil {
		return nil
	}
	if len(failures) > 1 {
		all.Reason = strings.Join(reasons, "; ")
	}
	return all
}

func (a *alertmanager) batch(post notify.Post, now time.Time) []alert {
	if post.Kind == notify.Trial {
		return []alert{{
			Labels:      map[string]string{"alertname": "ThumperTrial", "owner": post.Owner},
			Annotations: map[string]string{"summary": "Trial alert from thumper test-alert. Nothing is wrong."},
			StartsAt:    now, EndsAt: now.Add(trialLease),
		}}
	}
	var batch []alert
	for i := range post.Incidents {
		var held []model.Severity
		if i < len(post.Held) {
			held = post.Held[i]
		}
		batch = append(batch, a.alertsOf(post, &post.Incidents[i], held, now)...)
	}
	return batch
}

// alertsOf returns the incident's alert, and ends those held under another severity.
// Ending one that never fired would show in users' notifications, so only those held are.
func (a *alertmanager) alertsOf(post notify.Post, in *model.Incident, held []model.Severity, now time.Time) (batch []alert) {
	add := func(severity model.Severity, ends time.Time, prefix string) {
		starts := in.Since
		if starts.IsZero() || starts.After(ends) {
			starts = ends.Add(-time.Second) // the clock was set back; Alertmanager refuses an end before the start
		}
		notes := a.annotations(post, in)
		notes["summary"] = prefix + notes["summary"]
		batch = append(batch, alert{
			Labels: identity(post.Owner, in.Subject, severity), Annotations: notes,
			StartsAt: starts, EndsAt: ends, GeneratorURL: display.PageURL(a.links, in.Subject),
		})
	}
	if !over(post, in) {
		add(in.Severity, now.Add(lease), "")
		for _, severity := range held {
			if severity != in.Severity {
				add(severity, now, "Now "+string(in.Severity)+": ")
			}
		}
		return batch
	}
	ends := now
	if !in.Open() && in.Closed.Before(now) {
		ends = in.Closed
	}
	if len(held) == 0 {
		held = []model.Severity{in.Severity}
	}
	for _, severity := range held {
		add(severity, ends, "")
	}
	return batch
}

// identity is the labels, which tell one alert from another. Replicas agree on
// them, and only the severity can change during an incident.
func identity(owner string, s model.Subject, severity model.Severity) map[string]string {
	labels := map[string]string{
		"alertname": "ThumperIncident", "owner": owner, "severity": string(severity), "kind": string(s.Kind), "cluster": s.Cluster, "vhost": s.Vhost,
	}
	if s.Kind != model.ClusterSubject {
		labels[string(s.Kind)] = s.Name
	}
	if s.Drill() {
		labels["drill"] = "true"
	}
	for name, value := range labels {
		if value == "" {
			delete(labels, name)
		}
	}
	return labels
}

func (a *alertmanager) annotations(post notify.Post, in *model.Incident) map[string]string {
	notes := map[string]string{
		"summary": summary(in, 1024), "description": description(a.links, post, in), "rules": rules(in),
	}
	for _, link := range slack.LinksOf(a.links, in) {
		if link.Label == "Runbook" || link.Label == "Dashboard" {
			notes[strings.ToLower(link.Label)+"_url"] = link.URL
		}
	}
	if in.Acknowledged != nil {
		notes["acknowledged_by"] = in.Acknowledged.By
	}
	return notes
}
