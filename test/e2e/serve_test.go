package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/thumper/thumper/test/rig"
)

func TestBadReloadKeepsTheOldConfigAndAGoodReloadReplacesIt(t *testing.T) {
	f := newFixture(t)
	f.declareWithDLQ("orders", "classic")
	f.watch(criticalOrders)
	ownedBy := func(owner string) bool {
		return f.thumper.Metrics(t).Is(1, "thumper_queue_info", "queue", "orders", "owner", owner)
	}

	rig.WriteFile(t, f.thumper.Dir, "thumper.yml", f.config(`contracts: [{queues: orders, owner: paymnets}]`))
	alert := f.awaitAlert(platform, "thumper.yml:", "did you mean")
	if !f.thumper.Metrics(t).Is(0, "thumper_config_last_reload_successful") || !ownedBy("payments") {
		t.Error("the old config should be running, and the failure should show")
	}

	rig.WriteFile(t, f.thumper.Dir, "thumper.yml", f.config(`contracts: [{queues: orders, owner: platform}]`))
	f.thumper.Signal(syscall.SIGHUP)
	f.awaitReply(alert, "Resolved")
	rig.Eventually(t, "the queue has its new owner", func() bool { return ownedBy("platform") })

	f.thumper.Stop()
	if f.thumper.ExitCode() != 0 {
		t.Errorf("SIGTERM ended it with code %d", f.thumper.ExitCode())
	}
}

func TestServeWithAURLAloneAlertsInTheLog(t *testing.T) {
	t.Parallel()
	f := newFixtureOn(t, rig.NewBroker(t, rig.BrokerOptions{}))
	f.declareWithDLQ("orders", "classic")
	user, password := f.broker.User(t, "monitoring")
	f.broker.Permit(t, user, f.vhost, "^$", "^$", "^$")

	url := "http://" + user + ":" + password + "@" + f.broker.HTTPAddress + "/"
	cmd := exec.Command(rig.Thumper(t), "serve", "--listen", "127.0.0.1:0", "--url", url)
	cmd.Env = append(cmd.Environ(), "XDG_STATE_HOME="+t.TempDir())
	p := rig.Must(rig.Start(cmd))(t)
	defer p.Kill()
	rig.Eventually(t, "it watches", func() bool { return strings.Contains(p.Output(), "watching") })

	f.reject("orders", "order-1")
	rig.Eventually(t, "the log has the alert", func() bool {
		return strings.Contains(p.Output(), "1 dead letter in orders.dlq")
	})
	if strings.Contains(p.Output(), password) {
		t.Errorf("the log contains the password:\n%s", p.Output())
	}
}
