package receivers_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

var recovery = regexp.MustCompile(`Recovered|recovered|Resolved|✅`)

// resolution returns the request that tells a receiver that the incident has closed.
func resolution(t *testing.T, kind model.ReceiverKind, in model.Incident) string {
	t.Helper()
	bodies := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the test
		bodies <- body
		if kind == model.PagerDuty {
			w.WriteHeader(http.StatusAccepted)
		}
		fmt.Fprint(w, "ok")
	}))
	defer server.Close()
	receiver := model.Receiver{Kind: kind, URLs: []model.Secret{model.Secret(server.URL)}, RoutingKey: "key"}
	sender := rig.Must(receivers.New(model.Routing{Links: model.Links{External: "https://t.example"}}, receiver))(t)
	post := notify.Post{Kind: notify.Resolved, At: time.Now(), Owner: "payments", Incidents: []model.Incident{in}}
	post.Alerts = []notify.Alert{{Owner: "payments"}}
	rig.Must(sender.Send(t.Context(), post))(t)
	return string(<-bodies)
}

func TestEveryReceiverIsToldTheTrueEnding(t *testing.T) {
	kinds := []model.ReceiverKind{model.SlackWebhook, model.PagerDuty, model.Alertmanager, model.JSONWebhook}
	texts := map[model.Ending]string{
		model.Recovered: "Recovered after", model.Replayed: "340 dead letters replayed",
		model.Unwatched: "It may still be failing", model.Deleted: "The queue was deleted",
		model.Discarded: "340 dead letters discarded", model.Lost: "340 messages lost, by a purge",
	}
	rig.Want(t, "endings with a text", len(texts), len(model.Endings))
	for ending, text := range texts {
		in := rig.Incident("orders", time.Now().Add(-time.Hour))
		if strings.HasPrefix(text, "340") {
			in.MessageCount = 340
		}
		if ending == model.Lost {
			in.LossCauses = map[model.LossCause]int64{model.LostByPurge: 340}
		}
		in = rig.Ended(in, time.Now(), ending)
		for _, kind := range kinds {
			t.Run(fmt.Sprint(ending, " to ", kind), func(t *testing.T) {
				body := resolution(t, kind, in)
				rig.WantText(t, body, text)
				rig.Want(t, "it is called a recovery", recovery.MatchString(body), ending == model.Recovered)
				if kind != model.SlackWebhook {
					rig.WantText(t, body, fmt.Sprintf(`"ending":%q`, ending))
				}
			})
		}
	}
}

func TestEveryReceiverGetsTheLinkToTheTimeline(t *testing.T) {
	in := rig.Ended(rig.Incident("orders", time.Now().Add(-time.Hour)), time.Now(), model.Recovered)
	in.ID = model.NewIncidentID(in.Subject, in.Opened)
	for kind, field := range map[model.ReceiverKind]string{
		model.SlackWebhook: "url", model.PagerDuty: "href",
		model.Alertmanager: "timeline_url", model.JSONWebhook: "timeline_url",
	} {
		body := resolution(t, kind, in)
		rig.WantText(t, body, fmt.Sprintf(`%q:"https://t.example/incident?id=%s"`, field, in.ID))
		rig.Want(t, "labels with the ID", regexp.MustCompile(`"labels":\{[^}]*`+in.ID).FindString(body), "")
	}
}

func TestAlertmanagerIsNotToldThatARestartHasRecovered(t *testing.T) {
	in := rig.Incident("orders", time.Now().Add(-time.Hour))
	in.Findings[0].Rule, in.Findings[0].Summary = model.Restarted, "rabbit@a restarted"
	body := resolution(t, model.Alertmanager, rig.Ended(in, time.Now(), model.Recovered))
	rig.WantText(t, body, "rabbit@a restarted")
	rig.Want(t, "words of a recovery", recovery.FindString(body), "")
}
