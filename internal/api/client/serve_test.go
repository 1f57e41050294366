package client_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/test/rig"
)

const servedConfig = `
interval: 1s
api_token: admin-secret
clusters: [{name: prod, urls: [%q], username: guest, password: guest}]
owners: [{name: payments, api_token: payments-secret}, {name: search, api_token: search-secret}, {name: platform}]
default_owner: platform
defaults: {for: 1s, min_consumers: 1}
contracts: [{queues: "pay.*", owner: payments}, {queues: "search.*", owner: search}]
`

func TestSilencingAndAcknowledgingOnARunningService(t *testing.T) {
	broker, dir, address := rig.SharedBroker(t), t.TempDir(), rig.Loopback(rig.FreePort())
	config := rig.WriteFile(t, dir, "thumper.yml", fmt.Sprintf(servedConfig, broker.URL))
	api := client.New("http://"+address, "")
	serve := func() *rig.Process {
		cmd := exec.Command(rig.Thumper(t), "serve", "--config", config, "--listen", address, "--state", dir+"/state")
		p := rig.Must(rig.Start(cmd))(t)
		t.Cleanup(p.Stop)
		rig.Eventually(t, "it sees the broker", func() bool {
			status, err := api.Status(t.Context(), "")
			return err == nil && !status.Blind
		})
		return p
	}
	notified := func(owner string) bool {
		for _, n := range rig.Must(api.Notifications(t.Context()))(t) {
			if n.Owner == owner && strings.Contains(n.Text, "no-consumers") {
				return true
			}
		}
		return false
	}
	thumper := serve()
	payments, search := shellOf("http://"+address, "payments-secret"), shellOf("http://"+address, "search-secret")
	rig.Eventually(t, "every queue is judged", func() bool { return rig.Must(api.Status(t.Context(), ""))(t).OK })
	rig.WantText(t, payments.run(t, 0, "status"), "No open incidents.")

	// Search silences every queue, which covers only its own queues.
	var added wire.SilenceReply
	out := search.run(t, 0, "silence", "add", "--queue", "*", "--for", "1h", "--reason", "reindexing", "-o", "json")
	rig.Check(t, json.Unmarshal([]byte(out), &added))
	out = search.run(t, 2, "silence", "add", "--queue", "*", "--for", "2y", "--reason", "permanent")
	rig.WantText(t, out, "within a year")
	conn := rig.Must(broker.Connect("/"))(t)
	defer conn.Close()
	channel := rig.Must(conn.Channel())(t)
	for _, name := range []string{"search.index", "pay.charge"} {
		rig.Must(channel.QueueDeclare(name, true, false, false, false, nil))(t)
	}
	rig.Eventually(t, "payments is notified", func() bool { return notified("payments") })
	if notified("search") {
		t.Error("search was notified despite its silence")
	}

	rig.WantText(t, search.run(t, 2, "acknowledge", "pay.charge"), "search has no finding")
	payments.run(t, 0, "acknowledge", "pay.charge", "--by", "on-call")
	rig.WantText(t, payments.run(t, 1, "status"), "2 open incidents", "Acknowledged by on-call", "more: reindexing")

	thumper.Stop()
	serve()
	rig.WantText(t, payments.run(t, 0, "silence", "list"), added.Silence.ID, "queue *; owner search")
	rig.WantText(t, payments.run(t, 1, "status"), "Acknowledged by on-call")
	payments.run(t, 2, "silence", "remove", added.Silence.ID)
	search.run(t, 0, "silence", "remove", added.Silence.ID)
	rig.WantText(t, search.run(t, 0, "silence", "list"), "No silences.")
	rig.Eventually(t, "search is notified after its silence has ended", func() bool { return notified("search") })
}
