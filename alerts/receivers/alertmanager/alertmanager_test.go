package alertmanager_test

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/alertmanager"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestRealAlertmanagerOpensUpdatesAndResolvesAnIncident(t *testing.T) {
	t.Parallel()
	var notified sync.Map
	first := rig.NewAlertmanager(t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		var notification struct {
			Status string
			Alerts []struct{ Annotations map[string]string }
		}
		_ = json.NewDecoder(r.Body).Decode(&notification)
		notified.Store(notification.Status, true)
		for _, alert := range notification.Alerts {
			notified.Store(alert.Annotations["ending"]+" "+alert.Annotations["message_count"], true)
		}
	}))
	second := rig.NewAlertmanager(t, "")
	awaitNotification := func(status string) {
		rig.Eventually(t, "Alertmanager notifies: "+status, func() bool { _, ok := notified.Load(status); return ok })
	}
	sender := newSender(t, first.URL, second.URL+"/api/v2/alerts")
	// sendUntil repeats the post like a resend, because the sender may not wait for a busy member.
	type condition = func([]rig.Alert) bool
	sendUntil := func(
		sender notify.Sender, kind notify.Kind, in model.Incident, done condition, before ...model.Severity,
	) []rig.Alert {
		post := postOf(kind, in)
		post.Alerts = []notify.Alert{{Owner: post.Owner, Severities: before}}
		rig.Eventually(t, "both members have the "+string(kind)+" state", func() bool {
			rig.Must(sender.Send(t.Context(), post))(t)
			return done(rig.Must(first.Alerts())(t)) && done(rig.Must(second.Alerts())(t))
		})
		return rig.Must(first.Alerts())(t)
	}
	onlyOne := func(severity string) condition {
		return func(alerts []rig.Alert) bool { return len(alerts) == 1 && alerts[0].Labels["severity"] == severity }
	}

	in := rig.Incident("주문 <!channel>", time.Now().Add(-time.Hour).Truncate(time.Second))
	in.Severity = model.Warning
	opened := sendUntil(sender, notify.Opened, in, onlyOne("warning"))[0]
	want := map[string]string{
		"alertname": "ThumperIncident", "owner": "payments", "severity": "warning",
		"kind": "queue", "cluster": "prod", "vhost": "/", "queue": in.Subject.Name,
	}
	if !maps.Equal(opened.Labels, want) || !opened.StartsAt.Equal(in.Since) ||
		opened.Annotations["runbook_url"] != in.Findings[0].Runbook || time.Until(opened.EndsAt) < 3*sender.Traits().Resend {
		t.Errorf("Alertmanager has %+v", opened)
	}
	awaitNotification("firing")

	// Another replica saw the incident begin later, and with another rule.
	in.Findings[0].Rule, in.Since = model.Stalled, in.Since.Add(time.Second)
	replica := newSender(t, second.URL, first.URL)
	resent := sendUntil(replica, notify.Refreshed, in, onlyOne("warning"))[0]
	if !resent.EndsAt.After(opened.EndsAt) || !resent.StartsAt.Equal(opened.StartsAt) ||
		resent.Annotations["rules"] != "stalled" {
		t.Errorf("after a resend Alertmanager has %+v", resent)
	}

	// It gets worse, then better, and closes with the worst severity that it had.
	in.Severity = model.Critical
	sendUntil(sender, notify.Refreshed, in, onlyOne("critical"), model.Warning)
	sendUntil(replica, notify.Refreshed, in, onlyOne("critical"), model.Warning)
	in.Severity = model.Warning
	sendUntil(sender, notify.Refreshed, in, onlyOne("warning"), model.Critical)
	in.Severity = model.Critical
	none := func(alerts []rig.Alert) bool { return len(alerts) == 0 }
	discarded := in
	discarded.MessageCount = 340
	sendUntil(sender, notify.Resolved, rig.Ended(discarded, time.Now(), model.Discarded), none, model.Warning)
	awaitNotification("resolved")
	awaitNotification("discarded 340")

	sendUntil(sender, notify.Opened, in, onlyOne("critical")) // it reopens
	second.Kill()
	send(t, sender, notify.Resolved, in)
	_, err := sender.Send(t.Context(), postOf(notify.Trial))
	if got, ok := errors.AsType[*notify.SendError](err); !ok || !strings.Contains(got.Reason, "URL 2 of 2") {
		t.Errorf("a trial with a member down: %v", err)
	}
	if alerts := rig.Must(first.Alerts())(t); len(alerts) != 1 || alerts[0].Labels["alertname"] != "ThumperTrial" {
		t.Errorf("want only the trial, got %+v", alerts)
	}

	// Every kind of subject, and a name that is not UTF-8, make valid labels.
	var unusual []model.Incident
	for _, kind := range []model.SubjectKind{
		model.NodeSubject, model.AppSubject, model.VhostSubject, model.ClusterSubject, model.ConfigSubject,
	} {
		subject := model.Subject{Kind: kind, Name: "\xff"}
		unusual = append(unusual, model.Incident{Subject: subject, Since: time.Now().Add(time.Hour)})
	}
	send(t, sender, notify.Opened, unusual...)
	if alerts := rig.Must(first.Alerts())(t); len(alerts) != len(unusual)+1 {
		t.Errorf("Alertmanager has %+v", alerts)
	}
}

func TestLabelsComeFromTheAlertAndNotFromItsReader(t *testing.T) {
	received := make(chan []rig.Alert, 1)
	sender := newSender(t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		var alerts []rig.Alert
		_ = json.NewDecoder(r.Body).Decode(&alerts)
		received <- alerts
	}))
	in := rig.Incident("orders", time.Now())
	post := postOf(notify.Refreshed, in, in)
	post.Owner, post.Alerts = "renamed", []notify.Alert{{Owner: "platform"}, {Owner: "platform", For: "payments"}}
	rig.Must(sender.Send(t.Context(), post))(t)
	var got []string
	for _, alert := range <-received {
		got = append(got, alert.Labels["owner"]+"|"+alert.Labels["for_owner"])
	}
	rig.Want(t, "owners", strings.Join(got, " "), "platform| platform|payments")
}

func TestAPostIsUncertainIfOneMemberMayHaveAcceptedIt(t *testing.T) {
	status := func(code int) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })
	}
	busy, failing, moved := status(503), status(500), status(404)
	for members, want := range map[[2]string]notify.Failure{
		{busy, failing}: notify.Uncertain, {failing, busy}: notify.Uncertain, {moved, busy}: notify.Retry,
	} {
		_, err := newSender(t, members[:]...).Send(t.Context(), postOf(notify.Opened, rig.Incident("orders", time.Now())))
		if got, ok := errors.AsType[*notify.SendError](err); !ok || got.Failure != want {
			t.Errorf("got %#v, want failure %d", err, want)
		}
	}
}

func TestAMemberThatHangsDoesNotFailThePost(t *testing.T) {
	t.Parallel()
	hung := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	working := serve(t, func(http.ResponseWriter, *http.Request) {})
	send(t, newSender(t, hung, working), notify.Opened, rig.Incident("orders", time.Now()))
}

func newSender(t *testing.T, urls ...string) notify.Sender {
	r := model.Receiver{Kind: model.Alertmanager}
	for _, url := range urls {
		r.URLs = append(r.URLs, model.Secret(url))
	}
	return rig.Must(alertmanager.New(model.Routing{Links: model.Links{External: "https://thumper.example.com"}}, r))(t)
}

func postOf(kind notify.Kind, incidents ...model.Incident) notify.Post {
	alerts := slices.Repeat([]notify.Alert{{Owner: "payments"}}, len(incidents))
	return notify.Post{Kind: kind, At: time.Now(), Owner: "payments", Incidents: incidents, Alerts: alerts}
}

func send(t *testing.T, sender notify.Sender, kind notify.Kind, incidents ...model.Incident) {
	t.Helper()
	rig.Must(sender.Send(t.Context(), postOf(kind, incidents...)))(t)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}
