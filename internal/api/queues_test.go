package api_test

import (
	"strings"
	"testing"

	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestQueuesAreFilteredSortedAndPaged(t *testing.T) {
	fx := apitest.Shop()
	for query, want := range map[string]string{
		"":                   "pay.charge pay.new pay.charge.dlq Search.Index stray",
		"sort=name":          "pay.charge pay.charge.dlq pay.new Search.Index stray",
		"sort=state":         "pay.charge Search.Index pay.new stray pay.charge.dlq",
		"sort=ready&limit=1": "pay.charge",
		"sort=wait&limit=1":  "Search.Index",
		"offset=4&limit=1":   "stray",
		"offset=99":          "",
		"q=INDEX":            "Search.Index",
		"q=dlq+pay":          "pay.charge.dlq",
		"q=pay*new":          "pay.new",
		"owner=search":       "Search.Index",
		"state=unknown":      "pay.new",
		"state=at-risk":      "stray",
		"state=ok":           "pay.charge.dlq",
		"role=dead-letter":   "pay.charge.dlq",
		"tier=standard":      "stray",
		"contract=none":      "stray",
		"rule=backlog":       "pay.charge",
		"vhost=other":        "",
	} {
		var names []string
		for _, q := range apitest.GetJSON[struct{ Queues []wire.Queue }](t, fx, "queues?"+query).Queues {
			names = append(names, q.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	rig.WantText(t, fx.Get(t, "/api/v1/queues?limit=2"), `"next_offset":2`, `"total":5`)
	apitest.WantNoText(t, fx.Get(t, "/api/v1/queues?offset=3"), "next_offset")
}

func TestUnknownNumberIsNullAndProbedCountIsPreferred(t *testing.T) {
	fx := apitest.Shop()
	fx.Report.Probed = map[model.QueueID]int64{{Vhost: "/", Name: "pay.charge"}: 9500}
	rig.WantText(t, fx.Get(t, "/api/v1/queues?q=pay.new"), `"ready":null`)
	rig.WantText(t, fx.Get(t, "/api/v1/queues?rule=backlog"), `"ready":9500`, `"max_ready":5000`)
}
