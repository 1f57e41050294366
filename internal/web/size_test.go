package web_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/internal/web"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// storm is 10,000 queues of 20 owners, with 5,000 open incidents and 20,000 audit findings. It returns the busiest queue's name.
func storm(suffix string) (*world, string) {
	w := newWorld()
	for i := range 20 {
		w.config.Routing.Owners = append(w.config.Routing.Owners, model.Owner{Name: fmt.Sprint("team-", i)})
	}
	var subjects []model.Subject
	for i := range 10_000 {
		q := w.queue(fmt.Sprintf("Service-%05d.events%s", i, suffix), fmt.Sprint("team-", i%20))
		q.Stats.Ready = count(int64(i * 7919 % 10_000))
		w.audit(q, model.NotReplicated)
		w.audit(q, model.NoDeadLetterPath)
		subjects = append(subjects, q.Profile.Subject)
		if i%2 == 0 {
			w.fire(q, model.Backlog).Opened = noon.Add(-time.Duration(i*7919%10_000) * time.Second)
		}
	}
	hub := w.report.Queues[0]
	history(hub)
	w.incidents[0].Symptoms, w.incidents[0].Findings = subjects, w.report.Findings[:1000]
	hub.Profile.DeadLetterRoute.Hops = []model.Hop{{Name: "everyone", Type: "fanout"}}
	for _, q := range w.report.Queues {
		hub.Profile.SourceQueues = append(hub.Profile.SourceQueues, q.Profile.ID)
		hub.Profile.DeadLetterRoute.Hops = append(hub.Profile.DeadLetterRoute.Hops, model.Hop{Depth: 1, Name: q.Profile.ID.Name, IsQueue: true})
	}
	for i := range 500 {
		w.notifier.Recent = append(w.notifier.Recent, model.Notification{
			At: noon, Owner: "team-1", Kind: "digest", Subjects: subjects[:50], Text: strings.Repeat("queue"+suffix+" breaches backlog\n", 100),
		})
		w.notifier.Silences = append(w.notifier.Silences, model.Silence{
			ID: fmt.Sprint(i), Selector: model.Selector{Queues: model.Globs{model.Glob(subjects[i].Name)}}, Reason: "planned", Ends: noon.Add(time.Hour),
		})
	}
	return w, hub.Profile.ID.Name
}

func stormAddresses(hub string) []string {
	return append(addresses(hub), "/?q=events+service-*9&sort=ready", "/audit?q=service&offset=19000",
		"/api/v1/queues?limit=1000&sort=state", "/api/v1/incidents?limit=1000&q=service", "/api/v1/audit?limit=1000")
}

func TestEveryReplyIsSmallInAStormOfTenThousandQueues(t *testing.T) {
	for names, suffix := range map[string]string{"plain names": "", "long names that need escaping": strings.Repeat(`<"&>+`, 47)} {
		t.Run(names, func(t *testing.T) {
			w, hub := storm(suffix)
			for _, address := range stormAddresses(hub) {
				plain, packed := len(w.get(t, address)), w.call("GET", address, "", "Accept-Encoding", "gzip").Body.Len()
				if plain >= 300_000 || packed >= 30_000 {
					t.Errorf("%.60s takes %d bytes, and %d compressed", address, plain, packed)
				}
			}
		})
	}
}

func TestTheClientGetsEveryIncidentOfAStormOnce(t *testing.T) {
	w, _ := storm("")
	incidents := rig.Must(web.NewClient(w.serve(t), "").Incidents(t.Context(), ""))(t)
	keys := map[string]bool{}
	for _, incident := range incidents {
		keys[incident.Key] = true
	}
	if len(incidents) != 5000 || len(keys) != 5000 {
		t.Errorf("got %d incidents, %d of them distinct", len(incidents), len(keys))
	}
	if hub := incidents[0]; hub.SymptomCount != 10_000 || hub.FindingCount != 1000 {
		t.Errorf("the counts are %d symptoms and %d findings", hub.SymptomCount, hub.FindingCount)
	}
}

func BenchmarkStormOfTenThousandQueues(b *testing.B) {
	w, hub := storm("")
	handler := w.handler()
	for _, address := range stormAddresses(hub) {
		b.Run(strings.ReplaceAll(strings.TrimPrefix(address, "/"), "/", "-"), func(b *testing.B) {
			request := httptest.NewRequest("GET", address, nil)
			request.Header.Set("Accept-Encoding", "gzip")
			var reply *httptest.ResponseRecorder
			for b.ReportAllocs(); b.Loop(); {
				reply = httptest.NewRecorder()
				handler.ServeHTTP(reply, request)
			}
			b.ReportMetric(float64(reply.Body.Len()), "sent-B")
			b.ReportMetric(float64(len(w.get(b, address))), "plain-B")
		})
	}
}
