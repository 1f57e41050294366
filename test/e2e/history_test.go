package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

const nightContracts = `
api_token: night-token
external_url: https://thumper.example.com
contracts:
  - {queues: hang, owner: payments, tier: critical, for: 2s, resolve_after: 2s, max_wait: off, max_processing: 3s}
  - {queues: deploy, owner: payments, for: 2s, resolve_after: 2s, max_wait: off, on_demand: true}
  - {queues: purge, owner: platform, for: 2s, resolve_after: 2s, max_wait: off, on_demand: true}
  - {queues: calm, owner: platform}
`

// night is what really happened.
type night struct {
	began, hung, acknowledged, recovered, deployed, replayed time.Time
	downtime                                                 time.Duration
}

func TestTheReportOfANightEqualsTheTruth(t *testing.T) {
	t.Parallel()
	t.Run("bbolt and the management API", func(t *testing.T) { testNight(newFixture(t), "") })
	t.Run("PostgreSQL and the plugin", func(t *testing.T) {
		t.Parallel()
		server := rig.SharedPostgres(t)
		ledger := fmt.Sprintf("ledger: {postgres_url: %q}", rig.PostgresURL(server.Address, server.NewDatabase(t)))
		testNight(newFixtureOn(t, rig.SharedPluginBroker(t)), ledger)
	})
}

func testNight(f *fixture, ledger string) {
	n := f.runNight(ledger)
	var report history.Report
	rig.EventuallyNoError(f, func() error {
		rig.Check(f, json.Unmarshal([]byte(rig.Must(f.thumper.Get("/api/v1/report?since=1h"))(f)), &report))
		got := ""
		for _, o := range report.Owners {
			got += fmt.Sprintf("%s: %d critical, %d warning, %d open, %d acknowledged, %d mentions, %d dead, %d lost; ",
				o.Owner, o.Critical, o.Warning, o.StillOpen, o.TimeToAcknowledge.Count, o.Mentions, o.DeadLettered, o.Lost)
		}
		const want = "payments: 1 critical, 1 warning, 0 open, 1 acknowledged, 1 mentions, 43 dead, 0 lost; " +
			"platform: 0 critical, 1 warning, 0 open, 0 acknowledged, 0 mentions, 0 dead, 25 lost; "
		if got != want {
			return fmt.Errorf("the report says %s, want %s", got, want)
		}
		return nil
	})

	report = fromCommand[history.Report](f, "report", "--since", "1h")
	alert := f.awaitAlert(payments, "hang")
	var page struct{ Incidents []history.Timeline }
	rig.Check(f, json.Unmarshal([]byte(rig.Must(f.thumper.Get("/api/v1/history?q=hang"))(f)), &page))
	hang := fromCommand[history.Timeline](f, "report", "--incident", page.Incidents[0].ID)
	rig.WantText(f, alert.First.Blocks, "incident?id="+hang.ID)
	f.wantAbout("first evidence of the hang", hang.FirstEvidence.Sub(n.hung))
	f.wantAbout("last evidence of the hang", hang.LastEvidence.Sub(n.recovered))
	f.wantAbout("time to acknowledge",
		seconds(report.Owners[0].TimeToAcknowledge.Median)-n.acknowledged.Sub(alert.First.At))
	longest := max(n.recovered.Sub(n.hung), n.replayed.Sub(n.deployed))
	f.wantAbout("longest time to resolve", seconds(report.Owners[0].TimeToResolve.Longest)-longest)

	posts := append([]fakeslack.Message{alert}, f.slack.Replies(alert)...)
	notified := slices.DeleteFunc(hang.Events, func(e history.Event) bool { return e.Kind != history.Notified })
	rig.Want(f, "notifications of the hang", len(notified), len(posts))
	rig.Want(f, "the hang's ending", hang.Ending, model.Recovered)
	if !slices.ContainsFunc(hang.Chart.Points, func(p history.Point) bool { return p.Ready > 0 && p.Unacked == 1 }) {
		f.Errorf("the chart does not show the hang: %+v", hang.Chart)
	}
	for _, c := range report.Owners[1].Contracts {
		unjudged := time.Duration(c.Unjudged * float64(time.Since(n.began)))
		if c.Name == "calm" && (c.Broken > 0 || c.Kept == 0 || unjudged < n.downtime) {
			f.Errorf("the calm contract has %+v, and Thumper was down for %v", c.Shares, n.downtime)
		}
	}
	markdown := f.ask("report", "--incident", hang.ID)
	rig.WantText(f, markdown, "stalled", "the night shift", "Reason: Rolling back")
	if strings.Contains(markdown, "a private body") {
		f.Error("the post-mortem has a message's body")
	}
}

// runNight has a hang, a bad deploy, a purge, an acknowledgement and a restart of Thumper.
func (f *fixture) runNight(ledger string) (n night) {
	for _, queue := range []string{"hang", "deploy", "purge", "calm"} {
		f.declareWithDLQ(queue, "quorum")
	}
	var hangs atomic.Bool
	f.consume("hang", 1, func(d amqp.Delivery) {
		for hangs.Load() && f.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		ack(d)
	})
	f.consume("calm", 1, ack)
	f.publishEvery("", "hang", 100*time.Millisecond)
	f.publishEvery("", "calm", time.Second)
	f.publish("purge", 25)
	n.began = time.Now()
	f.watch(nightContracts + ledger)
	time.Sleep(15 * time.Second) // an account starts once its queue has rested

	hangs.Store(true)
	n.hung = time.Now()
	f.publish("deploy", 40)
	n.deployed = time.Now()
	f.rejectAll("deploy", 40)
	f.purge("purge")
	alert := f.awaitAlert(payments, "hang")
	f.awaitAlert(platform, "25 messages")

	n.acknowledged = time.Now()
	request := rig.Must(http.NewRequestWithContext(f.Context(), http.MethodPost, f.thumper.URL+"/api/v1/acknowledge",
		strings.NewReader(`{"subject":"queue/prod/`+f.vhost+`/hang","by":"the night shift","reason":"Rolling back"}`)))(f)
	request.Header.Set("Authorization", "Bearer night-token")
	response, err := http.DefaultClient.Do(request)
	rig.Check(f, err)
	defer response.Body.Close()
	f.awaitReply(alert, "the night shift")

	f.thumper.Stop()
	stopped := time.Now()
	f.publish("deploy", 3)
	f.rejectAll("deploy", 3)
	time.Sleep(2 * time.Second)
	n.downtime = time.Since(stopped)
	rig.Check(f, f.thumper.Start(f.Context()))
	f.awaitMetric(43, "thumper_dlq_messages", "queue", "deploy.dlq")

	hangs.Store(false)
	n.recovered = time.Now()
	f.consume("deploy", 10, ack)
	f.dlq("replay", "deploy.dlq", "--yes")
	n.replayed = time.Now()
	f.awaitReply(alert, "Recovered")
	return n
}

// ask runs a command against the running Thumper.
func (f *fixture) ask(args ...string) string {
	f.Helper()
	out, err := exec.Command(rig.Thumper(f.T), append(args, "--server", f.thumper.URL)...).CombinedOutput()
	if err != nil {
		f.Fatalf("thumper %q: %v\n%s", args, err, out)
	}
	return string(out)
}

func fromCommand[T any](f *fixture, args ...string) (answer T) {
	f.Helper()
	rig.Check(f, json.Unmarshal([]byte(f.ask(append(args, "--output", "json")...)), &answer))
	return answer
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// wantAbout allows one sweep and one statistics interval at the defaults of 5 s. The test's own are
// shorter, but a busy machine stretches them. The log has the real differences.
func (f *fixture) wantAbout(what string, difference time.Duration) {
	f.Helper()
	f.Logf("%s is off by %v", what, difference.Round(time.Millisecond))
	if difference.Abs() > 10*time.Second {
		f.Errorf("%s is too far off", what)
	}
}
