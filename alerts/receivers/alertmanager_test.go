package receivers_test

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestARealAlertmanagerReceivesHoldsAndResolvesAnIncident(t *testing.T) {
	t.Parallel()
	var notified sync.Map
	first := rig.NewAlertmanager(t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		var notification struct{ Status string }
		_ = json.NewDecoder(r.Body).Decode(&notification)
		notified.Store(notification.Status, true)
	}))
	second := rig.NewAlertmanager(t, "")
	awaitNotification := func(status string) {
		rig.Eventually(t, "Alertmanager notifies: "+status, func() bool { _, ok := notified.Load(status); return ok })
	}
	sender := senderFor(t, model.Alertmanager, first.URL, second.URL+"/api/v2/alerts")
	// tell repeats the post as a resend would, because a busy member may be given up on.
	tell := func(through notify.Sender, kind notify.Kind, in model.Incident, holds func([]rig.Alert) bool, before ...model.Severity) []rig.Alert {
		post := postOf(kind, in)
		post.Held = [][]model.Severity{before}
		rig.Eventually(t, "both members have the "+string(kind)+" state", func() bool {
			rig.Must(through.Send(t.Context(), post))(t)
			return holds(rig.Must(first.Alerts())(t)) && holds(rig.Must(second.Alerts())(t))
		})
		return rig.Must(first.Alerts())(t)
	}
	onlyOne := func(severity string) func([]rig.Alert) bool {
		return func(held []rig.Alert) bool { return len(held) == 1 && held[0].Labels["severity"] == severity }
	}

	in := rig.Incident("주문 <!channel>", time.Now().Add(-time.Hour).Truncate(time.Second))
	in.Severity = model.Warning
	opened := tell(sender, notify.Opened, in, onlyOne("warning"))[0]
	want := map[string]string{
		"alertname": "ThumperIncident", "owner": "payments", "severity": "warning", "kind": "queue", "cluster": "prod", "vhost": "/", "queue": in.Subject.Name,
	}
	if !maps.Equal(opened.Labels, want) || !opened.StartsAt.Equal(in.Since) || opened.Annotations["runbook_url"] != in.Findings[0].Runbook ||
		time.Until(opened.EndsAt) < 3*sender.Traits().Resend {
		t.Errorf("it holds %+v", opened)
	}
	awaitNotification("firing")

	// Another replica, which saw it begin later, finds it for another rule.
	in.Findings[0].Rule, in.Since = model.Stalled, in.Since.Add(time.Second)
	replica := senderFor(t, model.Alertmanager, second.URL, first.URL)
	held := tell(replica, notify.Refreshed, in, onlyOne("warning"))[0]
	if !held.EndsAt.After(opened.EndsAt) || !held.StartsAt.Equal(opened.StartsAt) || held.Annotations["rules"] != "stalled" {
		t.Errorf("after a resend it holds %+v", held)
	}

	// It gets worse, then better, and closes as the worst that it was.
	in.Severity = model.Critical
	tell(sender, notify.Refreshed, in, onlyOne("critical"), model.Warning)
	tell(replica, notify.Refreshed, in, onlyOne("critical"), model.Warning)
	in.Severity = model.Warning
	tell(sender, notify.Refreshed, in, onlyOne("warning"), model.Critical)
	in.Severity = model.Critical
	tell(sender, notify.Resolved, rig.Ended(in, time.Now(), model.Recovered), func(held []rig.Alert) bool { return len(held) == 0 }, model.Warning)
	awaitNotification("resolved")

	tell(sender, notify.Opened, in, onlyOne("critical")) // a relapse
	second.Kill()
	send(t, sender, notify.Resolved, in)
	if _, err := sender.Send(t.Context(), postOf(notify.Trial)); !strings.Contains(failureOf(t, err).Reason, "URL 2 of 2") {
		t.Errorf("a trial with a member down: %v", err)
	}
	if held := rig.Must(first.Alerts())(t); len(held) != 1 || held[0].Labels["alertname"] != "ThumperTrial" {
		t.Errorf("want only the trial, got %+v", held)
	}

	// Every kind of subject, and a name that is not UTF-8, make valid labels.
	var odd []model.Incident
	for _, kind := range []model.SubjectKind{model.NodeSubject, model.AppSubject, model.VhostSubject, model.ClusterSubject, model.ConfigSubject} {
		odd = append(odd, model.Incident{Subject: model.Subject{Kind: kind, Name: "\xff"}, Since: time.Now().Add(time.Hour)})
	}
	send(t, sender, notify.Opened, odd...)
	if held := rig.Must(first.Alerts())(t); len(held) != len(odd)+1 {
		t.Errorf("it holds %+v", held)
	}
}

func TestAMemberThatHangsDoesNotFailThePost(t *testing.T) {
	t.Parallel()
	hung := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	send(t, senderFor(t, model.Alertmanager, hung, serve(t, func(http.ResponseWriter, *http.Request) {})), notify.Opened, rig.Incident("orders", time.Now()))
}
