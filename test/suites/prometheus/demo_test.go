package prometheus

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"
	"time"

	prommodel "github.com/prometheus/common/model"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/examples/demo/stack"
	"github.com/thumper/thumper/examples/shop/app"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

// Unescaped, the first would match the second too.
var specialNames = append([]string{
	"a.b", "a-b", `it's (not) [a|b]+ ^c$ {2} \d*`, "`all` \"three\" 'quotes'", `\"}, ends in \`,
}, stack.SpecialNameQueues...)

type demo struct {
	*stack.Stack
	prometheus *rig.Prometheus
	queries    []query
}

func TestDashboardsAndRulesOnTheDemo(t *testing.T) {
	slack := fakeslack.New(t)
	s := rig.Must(stack.Start(t.Context(), stack.Options{
		SpecialNames: true, Slack: stack.Slack{Token: slack.Token(), APIURL: slack.APIURL(), Channel: "#{owner}"},
	}))(t)
	t.Cleanup(func() {
		s.Close()
		if t.Failed() {
			t.Log(s.Thumper.Output())
		}
	})
	d := demo{s, startPrometheus(t, "1s", s.URL, s.ShopMetrics), queries(t)}
	ch := s.Broker.Channel(t, "/")
	for _, name := range specialNames {
		rig.Must(ch.QueueDeclare(name, true, false, false, false, nil))(t)
	}

	t.Run("a healthy queue is green", d.healthy)
	d.useEveryFeature(t)
	s.Shop.Break(app.CardProcessorDown, app.ReceiptsAckedEarly, app.CatalogKeyMistyped)
	t.Run("the first loss of a queue shows in PromQL and in its account", d.firstLoss)
	t.Run("every query returns data", d.everyQuery)
	t.Run("an alert's link shows its finding", d.alertLink)
	t.Run("special names select only their own queue", d.specialNames)
	t.Run("rules alert the owner", d.rules)
	t.Run("no queue is green while the broker is down", d.blind)
	t.Run("nothing is green while Thumper is down", d.down)
}

func (d demo) panel(t *testing.T, dashboard, title string) query {
	t.Helper()
	i := slices.IndexFunc(d.queries, func(q query) bool { return q.dashboard == dashboard && q.title == title })
	if i < 0 {
		t.Fatalf("%s has no panel %q", dashboard, title)
	}
	return d.queries[i]
}

func (d demo) color(t *testing.T, q query, s selection) string {
	t.Helper()
	return q.color(evaluate(t, d.prometheus, q, s))
}

func (d demo) healthy(t *testing.T) {
	critical := d.panel(t, display.QueueDashboard, "Critical")
	rig.Eventually(t, "it is green", func() bool {
		return d.color(t, critical, selection{"queue": {"payments.charge"}}) == "green"
	})
	await(t, d.prometheus, `owner:thumper_contracts_kept:bool{owner="payments"} == 1`)
	if color := d.color(t, critical, selection{"queue": {"no-such-queue"}}); color == "green" {
		t.Error("a queue that does not exist is green")
	}
}

// useEveryFeature adds what the demo lacks: a queue with every limit and a tap, and an app that cannot be scraped.
func (d demo) useEveryFeature(t *testing.T) {
	ch := d.Broker.Channel(t, "/")
	rig.Check(t, ch.ExchangeDeclare("tapped.dlx", "fanout", true, false, false, false, nil))
	rig.Must(ch.QueueDeclare("tapped.dlq", true, false, false, false, nil))(t)
	rig.Check(t, ch.QueueBind("tapped.dlq", "", "tapped.dlx", false, nil))
	arguments := amqp.Table{"x-dead-letter-exchange": "tapped.dlx", "x-max-length": 10}
	rig.Must(ch.QueueDeclare("tapped", true, false, false, false, arguments))(t)
	// It overflows, and its consumer holds what it gets, so it is among the highest on every chart.
	rig.Check(t, ch.Qos(10, 0, false))
	rig.Must(ch.Consume("tapped", "", false, false, false, false, nil))(t)
	go func() {
		for ch.Publish("", "tapped", false, false, amqp.Publishing{}) == nil {
			time.Sleep(50 * time.Millisecond)
		}
	}()

	broken := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(broken.Close)
	more := rig.WriteFile(t, t.TempDir(), "more.yml", fmt.Sprintf(`
apps: [{name: broken, cluster: shop, owner: storefront, urls: %q}]
contracts: [{queues: tapped, owner: payments, tier: critical, tap: true,
  max_ready: 5000, max_unacked: 5000, min_consumers: 1}]
`, broken.URL))
	rig.Check(t, os.WriteFile(d.Config, fmt.Appendf(rig.Must(os.ReadFile(d.Config))(t), "\ninclude: %q\n", more), 0o600))
}

func (d demo) firstLoss(t *testing.T) {
	const name = "a.b" // it has been empty, so Thumper has seen it before its first message
	await(t, d.prometheus, `thumper_queue_published_total{queue="a.b"}`)
	ch := d.Broker.Channel(t, "/")
	rig.Check(t, ch.Confirm(false))
	for range 10 {
		rig.Must(ch.PublishWithDeferredConfirm("", name, false, false, amqp.Publishing{}))(t).Wait()
	}
	await(t, d.prometheus, `thumper_queue_messages_ready{queue="a.b"} == 10`)
	for i := range 7 {
		delivery, _, err := ch.Get(name, false)
		rig.Check(t, err)
		if i < 2 {
			rig.Check(t, delivery.Ack(false))
		} else {
			rig.Check(t, delivery.Reject(false))
		}
	}
	await(t, d.prometheus, `sum(increase(thumper_queue_lost_total{queue="a.b"}[10m])) >= 5`)
	account := map[string]float64{"In": 10, "Completed": 2, "Dead-lettered": 0, "Lost": 5, "Waiting": 3}
	for title, want := range account {
		rig.EventuallyNoError(t, func() error {
			got := evaluate(t, d.prometheus, d.panel(t, display.QueueDashboard, title), selection{"queue": {name}})
			if len(got) != 1 || float64(got[0].Values[0].Value) != want {
				return fmt.Errorf("%s is %v, want %v", title, got, want)
			}
			return nil
		})
	}
	lost := d.panel(t, display.QueueDashboard, "Lost")
	if got := evaluate(t, d.prometheus, lost, selection{"queue": {"no-such-queue"}}); len(got) > 0 {
		t.Errorf("a queue that does not exist has lost %v", got)
	}
}

func hasData(result prommodel.Matrix) bool {
	return slices.ContainsFunc(result, func(series *prommodel.SampleStream) bool {
		isNumber := func(p prommodel.SamplePair) bool { return !math.IsNaN(float64(p.Value)) }
		return series.Values == nil || slices.ContainsFunc(series.Values, isNumber)
	})
}

// awaitData waits until each query has returned something.
func (d demo) awaitData(t *testing.T, queries []query, s selection) {
	t.Helper()
	waiting := slices.Clone(queries)
	rig.EventuallyNoError(t, func() (err error) {
		waiting = slices.DeleteFunc(waiting, func(q query) bool { return hasData(evaluate(t, d.prometheus, q, s)) })
		for _, q := range waiting {
			err = errors.Join(err, fmt.Errorf("no data with %q from %s", s, q))
		}
		return err
	})
}

func (d demo) everyQuery(t *testing.T) {
	// Only a fault in the broker gives the Nodes dashboard a finding. An alarm
	// also stops the shop's publishers, so it is raised after the other dashboards have data.
	var nodes, rest []query
	for _, q := range d.queries {
		if q.dashboard == display.NodesDashboard {
			nodes = append(nodes, q)
		} else if q.title != "Stream lag" { // the demo has no client of the stream protocol
			rest = append(rest, q)
		}
	}
	d.awaitData(t, rest, selection{})
	d.awaitData(t, rest, selection{"cluster": {"shop"}, "job": {"shop", "other"}})
	rig.Must(d.Broker.Ctl("set_vm_memory_high_watermark", "0.0001"))(t)
	d.awaitData(t, nodes, selection{})
	d.awaitData(t, nodes, selection{"cluster": {"shop"}, "node": {d.Broker.Node}})
	t.Logf("%d queries", len(d.queries))
}

func (d demo) alertLink(t *testing.T) {
	s := selection{"cluster": {"shop"}, "vhost": {"/"}, "queue": {"tapped.dlq"}}
	rig.Eventually(t, "it is red, with one row", func() bool {
		rows := evaluate(t, d.prometheus, d.panel(t, display.DeadLettersDashboard, "Findings"), s)
		return d.color(t, d.panel(t, display.DeadLettersDashboard, "Critical"), s) == "red" &&
			len(rows) == 1 && rows[0].Metric["state"] == "firing" && rows[0].Metric["owner"] == "payments"
	})
	otherDashboard := func(q query) bool { return q.dashboard != display.DeadLettersDashboard }
	d.awaitData(t, slices.DeleteFunc(slices.Clone(d.queries), otherDashboard), s)
}

func (d demo) specialNames(t *testing.T) {
	names := func(q query, s selection) (found []string) {
		for _, series := range evaluate(t, d.prometheus, q, s) {
			found = append(found, string(series.Metric["queue"]))
		}
		return slices.Sorted(slices.Values(found))
	}
	variable := d.panel(t, display.QueueDashboard, "queue")
	offered := names(variable, selection{"cluster": {"shop"}, "vhost": {"/"}, "owner": {"platform"}})
	selections := [][]string{slices.Sorted(slices.Values(specialNames))}
	for _, name := range specialNames {
		selections = append(selections, []string{name})
		if !slices.Contains(offered, name) {
			t.Errorf("%q is not among %q", name, offered)
		}
	}
	for _, chosen := range selections {
		got := names(d.panel(t, display.QueueDashboard, "Ready"), selection{"queue": chosen})
		if !slices.Equal(got, chosen) {
			t.Errorf("%q selects %q", chosen, got)
		}
	}
	everywhere := selection{}
	for _, variable := range []string{"cluster", "vhost", "owner", "queue", "node", "job"} {
		everywhere[variable] = specialNames
	}
	for _, q := range d.queries {
		evaluate(t, d.prometheus, q, everywhere)
	}
	// Beside special names, the real ones still select the values of the next variable.
	for variable, name := range map[string]string{"cluster": "shop", "vhost": "/", "owner": "platform"} {
		everywhere[variable] = append([]string{name}, specialNames...)
	}
	if got := names(variable, everywhere); !slices.Equal(got, offered) {
		t.Errorf("%q offers %q, want %q", everywhere, got, offered)
	}
}

func (d demo) rules(t *testing.T) {
	await(t, d.prometheus,
		`ALERTS{alertname="ThumperFinding", alertstate="firing", rule="dead-letters", owner="payments", severity="critical"}`)
	await(t, d.prometheus, `ALERTS{alertname="ThumperBlind", alertstate="firing", app="broken", owner="storefront"}`)
	await(t, d.prometheus, `owner:thumper_contracts_kept:ratio_1d{owner="payments"} > 0 < 1`)
	await(t, d.prometheus, `thumper_finding{rule="unowned", audit="true"} unless on () ALERTS{rule="unowned"}`)
}

func (d demo) noneGreen(t *testing.T, except ...string) {
	t.Helper()
	for _, q := range d.queries {
		for _, s := range []selection{{}, {"owner": {"shipping"}}} {
			if q.kind == "stat" && !slices.Contains(except, q.title) && d.color(t, q, s) == "green" {
				t.Errorf("green with %q: %s", s, q)
			}
		}
	}
}

func (d demo) blind(t *testing.T) {
	d.Broker.Kill()
	await(t, d.prometheus,
		`ALERTS{alertname="ThumperBlind", alertstate="firing", app="", cluster="shop", owner="platform"}`)
	await(t, d.prometheus, `max(owner:thumper_contracts_kept:bool) == 0`)
	d.noneGreen(t, "Notifier", "Receivers failing", "Config", "Ledger")
}

func (d demo) down(t *testing.T) {
	d.Thumper.Kill()
	await(t, d.prometheus, `ALERTS{alertname="ThumperDown", cluster="shop"}`)
	await(t, d.prometheus, `ALERTS{alertname="ThumperFinding", rule="dead-letters", owner="payments"}`)
	d.noneGreen(t)
}
