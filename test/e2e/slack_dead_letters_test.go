package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

const slackDeadLettersConfig = `
interval: 500ms
topology_interval: 2s
external_url: https://thumper.example.com
clusters:
  - {name: prod, urls: %q, amqp: %q, username: %q, password: %q, vhosts: %q, tools: {username: %q, password: %q}%s}
slack: {token: %q, app_token: %q, api_url: %q}
owners:
  - {name: payments, slack: {channel: "#payments"}, operators: [UANA], show_errors: true}
  - {name: platform, slack: {channel: "#platform"}, operators: [UPAT]}
default_owner: platform
defaults: {resolve_after: 2s, disable: [no-consumers]}
contracts:
  - {queues: [orders], owner: payments}
  - {queues: [mail, shared.dlq], owner: platform}
`

func TestSlackButtonsEmptyASharedDLQ(t *testing.T) {
	f := newFixture(t)
	f.declare("shared.dlq", nil)
	for _, queue := range []string{"orders", "mail"} {
		f.declare(queue, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "shared.dlq"})
	}
	monitor, monitorPassword := f.broker.User(t, "monitoring")
	f.broker.Permit(t, monitor, f.vhost, "^$", "^$", "^$")
	tools, toolsPassword := f.broker.User(t, "")
	f.broker.Permit(t, tools, f.vhost, `^thumper\.`, `^(thumper\..*|orders|mail)$`, `^(thumper\..*|shared\.dlq)$`)
	f.thumper = rig.NewService(t, fmt.Sprintf(slackDeadLettersConfig, f.broker.URL, f.broker.AMQP,
		monitor, monitorPassword, f.vhost, tools, toolsPassword, f.broker.PluginKey(),
		f.slack.Token(), f.slack.AppToken(), f.slack.APIURL()))
	f.thumper.AwaitSweeps(t, 2)
	rig.Eventually(t, "the app connects", func() bool { return f.slack.Sockets() == 1 })

	depths := func(want string) {
		t.Helper()
		rig.EventuallyNoError(t, func() error {
			depth := func(queue string) int {
				return rig.Must(f.ch.QueueDeclarePassive(queue, true, false, false, false, nil))(t).Messages
			}
			if got := fmt.Sprint(depth("shared.dlq"), depth("orders"), depth("mail")); got != want {
				return fmt.Errorf("shared.dlq, orders and mail hold %s, want %s", got, want)
			}
			return nil
		})
	}
	fail := func(queue, why string) {
		t.Helper()
		rig.Check(t, f.ch.Publish("", queue, false, false, amqp.Publishing{
			MessageId: "private-id", Body: []byte("private-body " + why),
			Headers: amqp.Table{"x-exception-message": why, "customer": "private-header"},
		}))
		rig.Eventually(t, "the message can be fetched", func() bool {
			d, got, err := f.ch.Get(queue, false)
			return err == nil && got && d.Reject(false) == nil
		})
	}
	reply := func(alert fakeslack.Message, words ...string) (found fakeslack.Message) {
		t.Helper()
		rig.EventuallyNoError(t, func() error {
			var thread []string
			for _, found = range f.slack.Replies(alert) {
				if containsAll(found.Content, words) {
					return nil
				}
				thread = append(thread, found.Shown)
			}
			return fmt.Errorf("no reply has %q:\n%s", words, strings.Join(thread, "\n\n"))
		})
		return found
	}

	fail("orders", "card declined")
	fail("orders", "timeout")
	fail("mail", "private-error")
	depths("3 0 0")
	paymentsAlert := f.awaitAlert(payments, "dead-letters", "[Why?", "Dead letters")
	platformAlert := f.awaitAlert(platform, "dead-letters", "[Why?")

	rig.Check(t, f.slack.Press(paymentsAlert, "Why?", "guest"))
	reply(paymentsAlert, "2 dead letters in shared.dlq", "1 from orders · rejected", "card declined", "timeout")
	rig.Check(t, f.slack.Press(platformAlert, "Why?", "guest"))
	reply(platformAlert, "1 dead letter in shared.dlq", "1 from mail · rejected", "1 error")

	rig.Check(t, f.slack.Press(paymentsAlert, "Replay…", "pat"))
	rig.Eventually(t, "the other owner's operator is refused", func() bool {
		return slices.ContainsFunc(f.slack.Ephemerals(), func(e fakeslack.Ephemeral) bool {
			return e.User == "UPAT" && strings.Contains(e.Text, "<@UANA>")
		})
	})
	rig.Check(t, f.slack.Press(paymentsAlert, "Replay…", "ana"))
	dryRun := reply(paymentsAlert, "2 to orders", "1: of another owner, or of unknown origin", "[Confirm]")
	fail("orders", "after the dry run")
	depths("4 0 0")
	confirm := rig.Must(f.slack.Payload(dryRun, "Confirm", "ana"))(t)
	rig.Check(t, f.slack.Deliver(confirm))
	rig.Check(t, f.slack.Deliver(confirm))
	reply(paymentsAlert, "Replayed 2 messages", "Confirmed by ana (UANA)", "still holds 2 messages")
	depths("2 2 0")

	for user, alert := range map[string]fakeslack.Message{"ana": paymentsAlert, "pat": platformAlert} {
		rig.Check(t, f.slack.Press(alert, "Replay…", user))
		rig.Check(t, f.slack.Press(reply(alert, "1 message would be replayed", "[Confirm]"), "Confirm", user))
		reply(alert, "Replayed 1 message")
	}
	depths("0 3 1")
	rig.WantText(t, rig.Must(f.thumper.Get("/api/v1/actions"))(t), "ana (UANA)", "slack")

	shown := f.thumper.Output()
	for _, m := range f.slack.Messages() {
		for _, version := range append(m.Edits, m.First) {
			shown += version.Text + version.Blocks
		}
	}
	if i := strings.Index(shown, "private-"); i >= 0 {
		t.Errorf("Slack or the log has text from a message: %.100s", shown[i:])
	}
}
