package deploy

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

func TestVariablesAloneWatchABrokerAndPostToSlack(t *testing.T) {
	t.Parallel()
	f, state := newAlertFixture(t), t.TempDir()
	service := f.checkAlert(thumper(t, "serve"),
		"THUMPER_URL="+f.broker.URL, "THUMPER_CLUSTER_NAME=prod", "THUMPER_INTERVAL=200ms", "THUMPER_DEFAULTS_FOR=0s",
		"THUMPER_SLACK_TOKEN="+f.slack.Token(), "THUMPER_SLACK_CHANNEL=#platform", "THUMPER_SLACK_API_URL="+f.slack.APIURL(),
		"THUMPER_LISTEN="+f.address, "THUMPER_STATE="+state, "THUMPER_LOG_FORMAT=json", "THUMPER_LOG_LEVEL=debug",
		// One typing error, and what Kubernetes sets for a service named thumper.
		"THUMPER_EXTERNAL_ULR=http://thumper", "THUMPER_PORT=tcp://127.0.0.1:9742", "THUMPER_SERVICE_HOST=127.0.0.1")

	log, metrics := service.Output(), rig.Must(service.Get("/metrics"))(t)
	contains(t, log, `"msg":"thumper started"`, "THUMPER_EXTERNAL_ULR", "did you mean THUMPER_EXTERNAL_URL?")
	contains(t, metrics, `cluster="prod"`)
	for _, unwanted := range []string{f.slack.Token(), f.password, "THUMPER_PORT", "THUMPER_SERVICE_HOST"} {
		if strings.Contains(log+metrics+rig.Must(service.Get("/"))(t), unwanted) {
			t.Errorf("%s is in the log, the metrics or the page", unwanted)
		}
	}
	if len(rig.Must(os.ReadDir(state))(t)) == 0 {
		t.Error("the ledger is not in THUMPER_STATE")
	}
}

func TestInvalidVariableStopsTheStartAndIsNamed(t *testing.T) {
	t.Parallel()
	for _, variable := range []string{
		"THUMPER_LISTEN=nonsense", "THUMPER_LOG_LEVEL=loud", "THUMPER_LOG_FORMAT=xml", "THUMPER_WEB_CONFIG=missing",
		"THUMPER_INTERVAL=5", "THUMPER_STATE=" + filepath.Join(os.DevNull, "state"),
	} {
		url, state := "THUMPER_URL=http://"+rig.Loopback(rig.FreePort()), "THUMPER_STATE="+t.TempDir()
		serve := start(t, in("", thumper(t, "serve"), url, state, "THUMPER_LISTEN=127.0.0.1:0", variable))
		if serve.ExitCode() != 2 {
			t.Errorf("%s gives exit code %d", variable, serve.ExitCode())
		}
		name, _, _ := strings.Cut(variable, "=")
		contains(t, serve.Output(), name)
	}
}

// alertFixture is a broker with a user that has the least privilege, and a Slack stand-in.
type alertFixture struct {
	t                       *testing.T
	broker                  *rig.Broker
	slack                   *fakeslack.Server
	user, password, address string
}

func newAlertFixture(t *testing.T) *alertFixture {
	f := &alertFixture{t: t, broker: rig.NewBroker(t, rig.BrokerOptions{}), slack: fakeslack.New(t)}
	f.address = rig.Loopback(rig.FreePort())
	f.user, f.password = f.broker.User(t, "monitoring")
	f.broker.Permit(t, f.user, "/", "^$", "^$", "^$")
	return f
}

// checkAlert starts serve with only the login and env, rejects a message, and waits for the post in #platform.
func (f *alertFixture) checkAlert(serve *exec.Cmd, env ...string) *rig.Service {
	t, ch := f.t, f.broker.Channel(f.t, "/")
	deadLetters := amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.dlq"}
	rig.Must(ch.QueueDeclare("orders.dlq", true, false, false, false, nil))(t)
	rig.Must(ch.QueueDeclare("orders", true, false, false, false, deadLetters))(t)

	serve.Dir = t.TempDir()
	serve.Env = []string{"HOME=" + serve.Dir, "RABBITMQ_USERNAME=" + f.user, "RABBITMQ_PASSWORD=" + f.password}
	serve.Env = append(serve.Env, env...)
	service := &rig.Service{Process: start(t, serve), URL: "http://" + f.address}
	rig.Check(t, service.Await(t.Context(), func() error {
		page, err := service.Get("/metrics")
		if err == nil && !strings.Contains(page, "thumper_dlq_messages{") {
			err = errors.New("it has not seen the dead-letter queue")
		}
		return err
	}))
	contains(t, rig.Must(service.Get("/"))(t), "Thumper")

	rig.Check(t, ch.Publish("", "orders", false, false, amqp.Publishing{}))
	rig.Eventually(t, "the message is rejected", func() bool {
		d, got, err := ch.Get("orders", false)
		return err == nil && got && d.Reject(false) == nil
	})
	isAlert := func(m fakeslack.Message) bool { return m.Contains("dead-letters") && m.Contains("orders.dlq") }
	rig.Eventually(t, "Slack has the post", func() bool { return slices.ContainsFunc(f.slack.In("#platform"), isAlert) })
	return service
}
