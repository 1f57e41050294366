// Package alertmanager sends incidents as alerts to every member of an Alertmanager cluster.
package alertmanager

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/request"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	apiPath        = "/api/v2/alerts"
	maxIncidents   = 250
	resendInterval = time.Minute
	// alertTTL is how long an alert stays open if it is not sent again. It is longer than a restart of Thumper.
	alertTTL = 10 * resendInterval
	// trialTTL is longer than Alertmanager's default group_wait.
	trialTTL = 2 * time.Minute
	// slowMemberTimeout is how long the other members may take after one has accepted.
	slowMemberTimeout = 2 * time.Second
)

type sender struct {
	client  *request.Client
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

// New returns the sender for an Alertmanager receiver.
func New(routing model.Routing, r model.Receiver) (notify.Sender, error) {
	if len(r.URLs) == 0 {
		return nil, errors.New("an Alertmanager receiver needs a URL")
	}
	client, err := request.New("Alertmanager", r, request.QuoteBody)
	if err != nil {
		return nil, err
	}
	s := &sender{client: client, links: routing.Links}
	for i, address := range r.URLs {
		member, err := url.Parse(address.Reveal())
		if err != nil {
			return nil, fmt.Errorf("URL %d of the Alertmanager receiver is not valid", i+1)
		}
		member.Path = strings.TrimSuffix(strings.TrimRight(member.Path, "/"), apiPath) + apiPath
		s.members = append(s.members, model.Secret(member.String()))
	}
	return s, nil
}

func (s *sender) Traits() notify.Traits {
	key := request.RateLimitKey(model.Alertmanager, s.members...)
	return notify.Traits{RateLimitKey: key, Stateful: true, MaxIncidents: maxIncidents, Resend: resendInterval}
}

// Send posts to every member, because members do not share alerts. It succeeds if one member accepts,
// and the others get the alerts with the next resend. A test message must be accepted by all.
func (s *sender) Send(ctx context.Context, post notify.Post) (notify.MessageRef, error) {
	if len(post.Alerts) != len(post.Incidents) {
		return notify.MessageRef{}, s.client.Fail(notify.Refused, "each incident must have its alert")
	}
	alerts, needAll := s.alerts(post, time.Now()), post.Kind == notify.Trial
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs := make([]error, len(s.members))
	var sending sync.WaitGroup
	for i, member := range s.members {
		sending.Go(func() {
			_, errs[i] = s.client.PostJSON(ctx, member, alerts)
			if errs[i] == nil && !needAll {
				time.AfterFunc(slowMemberTimeout, cancel)
			}
		})
	}
	sending.Wait()
	if !needAll && slices.Contains(errs, nil) {
		return notify.MessageRef{}, nil
	}
	return notify.MessageRef{}, joinErrors(errs)
}

// joinErrors makes one error from the members' errors. It is Uncertain if one member
// may have accepted the post, and otherwise the least permanent of their kinds.
func joinErrors(errs []error) error {
	var chosen *notify.SendError
	var reasons []string
	for i, err := range errs {
		if failure, ok := errors.AsType[*notify.SendError](err); ok {
			reasons = append(reasons, fmt.Sprintf("URL %d of %d: %s", i+1, len(errs), failure.Reason))
			if chosen == nil || failure.Failure == notify.Uncertain ||
				chosen.Failure != notify.Uncertain && failure.Failure < chosen.Failure {
				chosen = failure
			}
		}
	}
	if chosen == nil || len(errs) == 1 {
		return errs[0]
	}
	return &notify.SendError{Failure: chosen.Failure, RetryAfter: chosen.RetryAfter, Reason: strings.Join(reasons, "; ")}
}

func (s *sender) alerts(post notify.Post, now time.Time) (alerts []alert) {
	if post.Kind == notify.Trial {
		return []alert{{
			Labels:      map[string]string{"alertname": "ThumperTrial", "owner": post.Owner},
			Annotations: map[string]string{"summary": render.TrialSummary(post.Owner)},
			StartsAt:    now, EndsAt: now.Add(trialTTL),
		}}
	}
	for i := range post.Incidents {
		alerts = append(alerts, s.alertsOf(post, &post.Incidents[i], post.Alerts[i], now)...)
	}
	return alerts
}

// alertsOf returns the incident's alert, and ends the alerts that were sent with other severities.
// It ends only those, because users would be notified of the end of an alert that never fired.
func (s *sender) alertsOf(post notify.Post, in *model.Incident, id notify.Alert, now time.Time) (alerts []alert) {
	text, sent := render.NewAlert(s.links, post, in), id.Severities
	add := func(severity model.Severity, ends time.Time, prefix string) {
		starts := in.FirstEvidence()
		if starts.IsZero() || starts.After(ends) {
			starts = ends.Add(-time.Second) // the clock was set back, and Alertmanager refuses an end before the start
		}
		alerts = append(alerts, alert{
			Labels: labels(id, in.Subject, severity), Annotations: annotations(in, text, prefix),
			StartsAt: starts, EndsAt: ends, GeneratorURL: display.PageURL(s.links, in.Subject),
		})
	}
	ends, prefix := now, ""
	if !render.Closed(post, in) {
		add(in.Severity, now.Add(alertTTL), "")
		prefix = "Now " + string(in.Severity) + ": "
		sent = slices.DeleteFunc(slices.Clone(sent), func(s model.Severity) bool { return s == in.Severity })
	} else if len(sent) == 0 {
		sent = []model.Severity{in.Severity}
	}
	if !in.Open() && in.Closed.Before(now) {
		ends = in.Closed
	}
	for _, severity := range sent {
		add(severity, ends, prefix)
	}
	return alerts
}

// labels identify an alert. They are the same on every replica, and only the severity changes during an incident.
func labels(id notify.Alert, s model.Subject, severity model.Severity) map[string]string {
	labels := map[string]string{
		"alertname": "ThumperIncident", "owner": id.Owner, "for_owner": id.For, "severity": string(severity),
		"kind": string(s.Kind), "cluster": s.Cluster, "vhost": s.Vhost,
	}
	if s.Kind != model.ClusterSubject {
		labels[string(s.Kind)] = s.Name
	}
	if s.Drill() {
		labels["drill"] = "true"
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return labels
}

func annotations(in *model.Incident, text render.Alert, prefix string) map[string]string {
	values := map[string]string{"summary": prefix + text.Summary, "description": text.Description, "rules": text.Rules}
	maps.Copy(values, text.Outcome)
	for _, link := range text.Links {
		switch link.Text {
		case render.RunbookLink, render.DashboardLink, render.TimelineLink, render.DeadLettersLink:
			values[strings.ReplaceAll(strings.ToLower(link.Text), " ", "_")+"_url"] = link.URL
		}
	}
	if in.Acknowledged != nil {
		values["acknowledged_by"] = in.Acknowledged.By
	}
	return values
}
