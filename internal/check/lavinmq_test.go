package check_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/thumper/thumper/test/rig"
)

func TestEveryCommandRefusesLavinMQ(t *testing.T) {
	t.Parallel()
	const reason = "the broker is LavinMQ, which Thumper does not support"
	api := http.NewServeMux()
	api.HandleFunc("/api/overview", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"lavinmq_version":"2.4.0"}`)
	})
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	config := fmt.Sprintf("clusters: [{name: test, urls: [%s], amqp: [amqp://%s]}]", server.URL, server.Listener.Addr())
	file := rig.WriteFile(t, t.TempDir(), "thumper.yml", config)
	for _, args := range [][]string{
		{"check", "--config", file},
		{"init", "--url", server.URL},
		{"dlq", "list", "--config", file},
		{"dlq", "replay", "orders.dlq", "--yes", "--record", file + ".record", "--config", file},
		{"drill", "--no-alerts", "--config", file},
	} {
		got := thumper(t, args...)
		assertContains(t, strings.Join(strings.Fields(got.out+got.errors), " "), reason)
		assertEqual(t, got.code, 2)
	}
	service := rig.NewService(t, config)
	rig.Eventually(t, "serve to give the reason", func() bool {
		reply, err := http.Get(service.URL + "/api/v1/status")
		rig.Check(t, err)
		defer reply.Body.Close()
		return strings.Contains(string(rig.Must(io.ReadAll(reply.Body))(t)), reason)
	})
}
