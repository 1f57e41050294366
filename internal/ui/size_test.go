package ui_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

// storm is 10,000 queues of 20 owners, with 5,000 open incidents and 20,000 audit findings.
// It also returns the busiest queue's name.
func storm(suffix string) (*apitest.Fixture, string) {
	fx := apitest.New()
	for i := range 20 {
		fx.Conf.Routing.Owners = append(fx.Conf.Routing.Owners, model.Owner{Name: fmt.Sprint("team-", i)})
	}
	var subjects []model.Subject
	for i := range 10_000 {
		q := fx.AddQueue(fmt.Sprintf("Service-%05d.events%s", i, suffix), fmt.Sprint("team-", i%20))
		q.Stats.Ready = model.Some[int64](int64(i * 7919 % 10_000))
		fx.AddAudit(q, model.NotReplicated)
		fx.AddAudit(q, model.NoDeadLetterPath)
		subjects = append(subjects, q.Profile.Subject)
		if i%2 == 0 {
			fx.Fire(q, model.Backlog).Opened = apitest.Noon.Add(-time.Duration(i*7919%10_000) * time.Second)
		}
	}
	busiest := fx.Report.Queues[0]
	apitest.AddHistory(busiest)
	fx.Open[0].Symptoms, fx.Open[0].Findings = subjects, fx.Report.Findings[:1000]
	busiest.Profile.DeadLetterRoute.Hops = []model.Hop{{Name: "everyone", Type: "fanout"}}
	for _, q := range fx.Report.Queues {
		busiest.Profile.SourceQueues = append(busiest.Profile.SourceQueues, q.Profile.ID)
		hop := model.Hop{Depth: 1, Name: q.Profile.ID.Name, IsQueue: true}
		busiest.Profile.DeadLetterRoute.Hops = append(busiest.Profile.DeadLetterRoute.Hops, hop)
	}
	for i := range 500 {
		fx.History.AddNotification(model.Notification{
			At: apitest.Noon, Owner: "team-1", Kind: "digest", Subjects: subjects[:50],
			Text: strings.Repeat("queue"+suffix+" breaches backlog\n", 100),
		})
		fx.Notifier.Silences = append(fx.Notifier.Silences, model.Silence{
			ID: fmt.Sprint(i), Selector: model.Selector{Queues: model.Globs{model.Glob(subjects[i].Name)}},
			Reason: "planned", Ends: apitest.Noon.Add(time.Hour),
		})
	}
	return fx, busiest.Profile.ID.Name
}

func stormAddresses(busiest string) []string {
	return append(apitest.ReadURLs(busiest), "/?q=events+service-*9&sort=ready", "/audit?q=service&offset=19000",
		"/api/v1/queues?limit=1000&sort=state", "/api/v1/incidents?limit=1000&q=service", "/api/v1/audit?limit=1000")
}

func TestEveryReplyIsSmallInAStormOfTenThousandQueues(t *testing.T) {
	suffixes := map[string]string{
		"plain names": "", "long names that need escaping": strings.Repeat(`<"&>+`, 47),
	}
	for names, suffix := range suffixes {
		t.Run(names, func(t *testing.T) {
			fx, busiest := storm(suffix)
			for _, address := range stormAddresses(busiest) {
				plain, compressed := len(fx.Get(t, address)), fx.Call("GET", address, "", "Accept-Encoding", "gzip").Body.Len()
				if plain >= 300_000 || compressed >= 30_000 {
					t.Errorf("%.60s takes %d bytes, and %d compressed", address, plain, compressed)
				}
			}
		})
	}
}

func TestTheClientGetsEveryIncidentOfAStormOnce(t *testing.T) {
	fx, _ := storm("")
	incidents := rig.Must(client.New(fx.Serve(t), "").Incidents(t.Context(), ""))(t)
	keys := map[string]bool{}
	for _, incident := range incidents {
		keys[incident.Key] = true
	}
	if len(incidents) != 5000 || len(keys) != 5000 {
		t.Errorf("got %d incidents, %d of them distinct", len(incidents), len(keys))
	}
	if busiest := incidents[0]; busiest.SymptomCount != 10_000 || busiest.FindingCount != 1000 {
		t.Errorf("the counts are %d symptoms and %d findings", busiest.SymptomCount, busiest.FindingCount)
	}
}

func BenchmarkStormOfTenThousandQueues(b *testing.B) {
	fx, busiest := storm("")
	handler := fx.Handler()
	for _, address := range stormAddresses(busiest) {
		b.Run(strings.ReplaceAll(strings.TrimPrefix(address, "/"), "/", "-"), func(b *testing.B) {
			request := httptest.NewRequest("GET", address, nil)
			request.Header.Set("Accept-Encoding", "gzip")
			var reply *httptest.ResponseRecorder
			for b.ReportAllocs(); b.Loop(); {
				reply = httptest.NewRecorder()
				handler.ServeHTTP(reply, request)
			}
			b.ReportMetric(float64(reply.Body.Len()), "sent-B")
			b.ReportMetric(float64(len(fx.Get(b, address))), "plain-B")
		})
	}
}
