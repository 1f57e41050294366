package collector

import (
	"net/http"
	"testing"

	"github.com/thumper/thumper/test/fakeapi"
)

// A node can stop between a sweep and a topology pass. A problem would last until the next pass, and so raise blind.
func TestOnlyASecondFailureToReadTheClientsFromThePluginIsAProblem(t *testing.T) {
	t.Parallel()
	server, c := startFakePlugin(t, 2)
	server.Handle("overview", fakeapi.Reply(http.StatusOK,
		`{"management_version":"4.2.5","rabbitmq_version":"4.2.5","disable_stats":true}`))
	sweepOf(t, c)
	equal(t, "the clients are known", topologyOf(t, c).Clients != nil, true)

	server.Handle(fakeapi.PluginPath, fakeapi.Page(http.StatusBadGateway))
	if first := topologyOf(t, c); first.Clients != nil || first.ClientsProblem != nil {
		t.Errorf("got the clients %v and the problem %v", first.Clients, first.ClientsProblem)
	}
	wantProblem(t, topologyOf(t, c).ClientsProblem, "502")
}
