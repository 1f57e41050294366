//go:build long

package prometheus

import (
	"fmt"
	"testing"

	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

func TestPanelsStayBoundedAtTenThousandQueues(t *testing.T) {
	api := fakeapi.Start(10_000)
	t.Cleanup(api.Close)
	c := api.Cluster()
	thumper := rig.NewService(t, fmt.Sprintf("clusters: [{name: big, urls: %q, username: %q, password: %q}]",
		c.URLs[0], c.Username, c.Password.Reveal()))
	prometheus := startPrometheus(t, "5s", thumper.URL, thumper.URL)
	await(t, prometheus, `count(count_over_time(thumper_queue_info{job="thumper"}[1m]) > 1) >= 10000`)

	maxSeries := map[string]int{"stat": 1, "timeseries": 20, "state-timeline": 20, "table": 200}
	for _, q := range queries(t) {
		if got := len(evaluate(t, prometheus, q, selection{})); maxSeries[q.kind] > 0 && got > maxSeries[q.kind] {
			t.Errorf("%d series from %s", got, q)
		}
	}
}
