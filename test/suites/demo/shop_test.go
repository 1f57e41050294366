package demo

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/examples/demo/stack"
	"github.com/thumper/thumper/examples/shop/app"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// fixture is the shop and a Thumper that watches it, with a Slack channel for each owner.
type fixture struct {
	*stack.Stack
	slack *fakeslack.Server
}

// TestShop runs its parts in order, because each part starts from the state that the last one left.
func TestShop(t *testing.T) {
	t.Parallel()
	broker, slack := rig.SharedBroker(t), fakeslack.New(t)
	s := fixture{slack: slack, Stack: rig.Must(stack.Start(t.Context(), stack.Options{
		Broker: broker, Vhost: broker.Vhost(t),
		Slack: stack.Slack{Token: slack.Token(), APIURL: slack.APIURL(), Channel: "#{owner}"},
	}))(t)}
	t.Cleanup(func() {
		s.Close()
		if t.Failed() {
			t.Log(s.Thumper.Output())
		}
	})

	_ = t.Run("a healthy shop with occasional retries opens no incident", s.healthy) &&
		t.Run("check gives every queue its role and owner, and names the missing DLX", s.checkReport) &&
		t.Run("failing handlers and their dead letters are one incident for each owner's queue", s.failingHandlers) &&
		t.Run("a full queue alerts its owner, and its nacks alert the publisher's owner", s.fullQueue) &&
		t.Run("an early ack and an unroutable publish alert their owners", s.badRelease) &&
		t.Run("the warehouse hears of its lost messages, and no other owner hears of any", s.lostMessages) &&
		t.Run("the tools user can replay from every DLQ that has messages", s.replays)
}

func (s fixture) healthy(t *testing.T) {
	// Orders 40 and 80 go through every retry path, and order 40 finished more than `for` ago.
	rig.Eventually(t, "a hundred orders are charged", func() bool {
		if firing := s.firing(t); len(firing) > 0 {
			t.Fatalf("firing on a healthy shop: %q", firing)
		}
		return rig.Must(s.Shop.Charged(100))(t) > 0
	})
	reply, err := http.Get(s.ShopMetrics)
	rig.Check(t, err)
	defer reply.Body.Close()
	metrics := string(rig.Must(io.ReadAll(reply.Body))(t))
	for _, queue := range []string{"payments.charge", "emails.send", "sms.send", "inventory.reserve", "shipping.labels"} {
		if !strings.Contains(metrics, `thumper_client_retries_total{attempt="2",queue="`+queue+`"`) {
			t.Errorf("nothing was retried in %s, so the absence of alerts proves nothing", queue)
		}
	}
	if status := rig.Must(s.API.Status(t.Context(), ""))(t); !status.OK {
		t.Errorf("status is not OK: %+v", status)
	}
	for _, m := range s.slack.Messages() {
		if m.Channel != "#warehouse" {
			t.Errorf("%s was notified: %s", m.Channel, m.Shown)
		}
	}
}

func (s fixture) checkReport(t *testing.T) {
	out, err := s.Command("check", "--output", "json").Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		t.Fatalf("check ended with %v, want exit code 1:\n%s", err, out)
	}
	var report struct {
		Findings []struct{ Rule, Queue, Owner, Summary string }
		Queues   []struct{ Name, Role, Owner, Tier string }
	}
	rig.Check(t, json.Unmarshal(out, &report))

	queues := map[string]string{}
	for _, q := range report.Queues {
		queues[q.Name] = q.Role + " " + q.Owner + " " + q.Tier
	}
	if diff := cmp.Diff(map[string]string{
		"payments.charge":       "work payments critical",
		"payments.charge.dlq":   "dead-letter payments critical",
		"payments.receipts":     "work payments standard",
		"payments.receipts.dlq": "dead-letter payments standard",
		"payments.refunds":      "work payments standard",
		"payments.refunds.dlq":  "dead-letter payments standard",
		"payments.unrouted":     "dead-letter payments standard",

		"emails.send":  "work notifications standard",
		"emails.retry": "retry notifications standard",
		"emails.dlq":   "dead-letter notifications standard",
		"sms.send":     "work notifications standard",
		"sms.retry":    "retry notifications standard",
		"sms.dlq":      "dead-letter notifications standard",

		"inventory.reserve": "work warehouse standard",

		"shipping.labels":        "work shipping standard",
		"shipping.labels.retry":  "retry shipping standard",
		"shipping.labels.wait":   "retry shipping standard",
		"shipping.labels.failed": "dead-letter shipping standard",

		"search.index": "work search standard",
	}, queues); diff != "" {
		t.Errorf("queues (-want +got):\n%s", diff)
	}

	f := report.Findings
	if len(f) != 1 || f[0].Rule != "no-dead-letter-path" || f[0].Queue != "inventory.reserve" ||
		f[0].Owner != "warehouse" || !strings.Contains(f[0].Summary, "inventory.dlx") {
		t.Errorf("want only the missing inventory.dlx, got %+v", f)
	}
}

func (s fixture) failingHandlers(t *testing.T) {
	faults := []app.Fault{
		app.CardProcessorDown, app.ReceiptPrinterDown, app.BankDown, app.MailServerDown,
		app.SMSGatewayDown, app.WarehouseDown, app.CarrierDown,
	}
	s.Shop.Break(append(faults, app.IndexerHangs)...) // the next part's queue fills meanwhile
	defer s.Shop.Fix(faults...)

	for _, want := range []struct{ owner, queue, dlq string }{
		{"payments", "payments.charge", "payments.charge.dlq"},
		{"payments", "payments.receipts", "payments.receipts.dlq"},
		{"payments", "payments.refunds", "payments.refunds.dlq"},
		{"notifications", "emails.send", "emails.dlq"}, // drained
		{"notifications", "sms.send", "sms.dlq"},       // never acked
		{"warehouse", "inventory.reserve", ""},         // lost
		{"shipping", "shipping.labels", "shipping.labels.failed"},
	} {
		s.awaitFiring(t, firing{want.queue, model.ConsumerErrors, want.queue, want.owner})
		if want.dlq != "" {
			s.awaitFiring(t, firing{want.queue, model.DeadLetters, want.dlq, want.owner})
		}
		s.awaitNotified(t, want.owner, want.queue)
	}

	for _, f := range s.firing(t) {
		isRetryQueue := func(queue string) bool {
			return strings.HasSuffix(queue, ".retry") || strings.HasSuffix(queue, ".wait")
		}
		// This many retries can fire retry-storm, but no other rule.
		if isRetryQueue(f.subject) || isRetryQueue(f.queue) && f.rule != model.RetryStorm {
			t.Errorf("a retry or wait queue alerts: %v", f)
		}
	}
	if posts := s.posts("shipping"); len(posts) != 1 {
		t.Errorf("shipping got %d posts for one queue's problems: %q", len(posts), posts)
	}
	if posts := s.posts("platform"); len(posts) != 0 {
		t.Errorf("the default owner was notified of other owners' queues: %q", posts)
	}
}

func (s fixture) fullQueue(t *testing.T) {
	s.Shop.Break(app.ReceiptsAckedEarly) // the next part's audit digest settles meanwhile
	defer s.Shop.Fix(app.IndexerHangs)
	s.awaitFiring(t, firing{"search.index", model.QueueFull, "search.index", "search"})
	s.awaitNotified(t, "search", "search.index")
	s.awaitFiring(t, firing{"shop", model.PublishFailures, "", "storefront"})
	s.awaitNotified(t, "storefront", "search.index")
}

func (s fixture) badRelease(t *testing.T) {
	s.Shop.Break(app.CatalogKeyMistyped)
	s.awaitNotified(t, "payments", model.EarlyAck.String())
	s.awaitNotified(t, "storefront", "product.updated")
}

func (s fixture) lostMessages(t *testing.T) {
	s.awaitNotified(t, "warehouse", "by rejects")
	for _, m := range s.slack.Messages() {
		if m.Channel != "#warehouse" && m.Contains(model.MessagesLost.String()) {
			t.Errorf("%s was notified of a loss: %s", m.Channel, m.Shown)
		}
	}
}

func TestQueuesWithSpecialNamesAreWatched(t *testing.T) {
	t.Parallel()
	broker := rig.SharedBroker(t)
	options := stack.Options{Broker: broker, Vhost: broker.Vhost(t), SpecialNames: true}
	s := rig.Must(stack.Start(t.Context(), options))(t)
	defer s.Close()
	defer func() {
		if t.Failed() {
			t.Logf("thumper's log:\n%s", s.Thumper.Output())
		}
	}()
	for _, name := range stack.SpecialNameQueues {
		rig.Eventually(t, name+" shows its message", func() bool {
			return slices.ContainsFunc(rig.Must(s.API.Queues(t.Context(), nil))(t), func(q wire.Queue) bool {
				return q.Name == name && q.Ready.Or(0) == 1
			})
		})
	}
}

// firing is a finding of an open incident.
type firing struct {
	subject      string
	rule         model.Rule
	queue, owner string
}

func (f firing) String() string {
	return fmt.Sprintf("%s: %s on %q for %s", f.subject, f.rule, f.queue, f.owner)
}

func (s fixture) firing(t *testing.T) (all []firing) {
	for _, incident := range rig.Must(s.API.Incidents(t.Context(), ""))(t) {
		for _, f := range incident.Findings {
			all = append(all, firing{incident.Subject.Name, f.Rule, f.Queue, f.Owner})
		}
	}
	return all
}

func (s fixture) awaitFiring(t *testing.T, want firing) {
	t.Helper()
	rig.EventuallyNoError(t, func() error {
		if all := s.firing(t); !slices.Contains(all, want) {
			return fmt.Errorf("%q is not among %q", want, all)
		}
		return nil
	})
}

// posts are a channel's messages, without their threads.
func (s fixture) posts(owner string) (shown []string) {
	for _, m := range s.slack.In("#" + owner) {
		shown = append(shown, m.Shown)
	}
	return shown
}

func (s fixture) awaitNotified(t *testing.T, owner, text string) {
	t.Helper()
	rig.EventuallyNoError(t, func() error {
		matches := func(m fakeslack.Message) bool { return m.Channel == "#"+owner && m.Contains(text) }
		if !slices.ContainsFunc(s.slack.Messages(), matches) {
			return fmt.Errorf("%s has not been notified of %s, only %q", owner, text, s.posts(owner))
		}
		return nil
	})
}
