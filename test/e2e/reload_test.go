package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/thumper/thumper/test/rig"
)

func TestBadReloadKeepsTheOldConfigAndAGoodOneTakesOver(t *testing.T) {
	s := newScene(t)
	s.declareWithDLQ("orders", "classic")
	s.watch(criticalOrders)
	ownedBy := func(owner string) bool {
		return s.thumper.Metrics(t).Is(1, "thumper_queue_info", "queue", "orders", "owner", owner)
	}

	rig.WriteFile(t, s.thumper.Dir, "thumper.yml", s.config(`contracts: [{queues: orders, owner: paymnets}]`))
	alert := s.awaitAlert(platform, "thumper.yml:", "did you mean")
	if !s.thumper.Metrics(t).Is(0, "thumper_config_last_reload_successful") || !ownedBy("payments") {
		t.Error("the old config should be running, and the failure should show")
	}

	rig.WriteFile(t, s.thumper.Dir, "thumper.yml", s.config(`contracts: [{queues: orders, owner: platform}]`))
	s.thumper.Signal(syscall.SIGHUP)
	s.awaitReply(alert, "Resolved")
	rig.Eventually(t, "the queue has its new owner", func() bool { return ownedBy("platform") })

	s.thumper.Stop()
	if s.thumper.ExitCode() != 0 {
		t.Errorf("SIGTERM ended it with code %d", s.thumper.ExitCode())
	}
}

func TestServeWithAURLAloneAlertsInTheLog(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, rig.NewBroker(t, rig.BrokerOptions{}))
	s.declareWithDLQ("orders", "classic")
	user, password := s.broker.User(t, "monitoring")
	s.broker.Permit(t, user, s.vhost, "^$", "^$", "^$")

	cmd := exec.Command(rig.Thumper(t), "serve", "--listen", "127.0.0.1:0", "--url", "http://"+user+":"+password+"@"+s.broker.HTTPAddress+"/")
	cmd.Env = append(cmd.Environ(), "XDG_STATE_HOME="+t.TempDir())
	p := rig.Must(rig.Start(cmd))(t)
	defer p.Kill()
	rig.Eventually(t, "it watches", func() bool { return strings.Contains(p.Output(), "watching") })

	s.reject("orders", "order-1")
	rig.Eventually(t, "the log has the alert", func() bool { return strings.Contains(p.Output(), "1 dead letter in orders.dlq") })
	if strings.Contains(p.Output(), password) {
		t.Errorf("the log holds the password:\n%s", p.Output())
	}
}
