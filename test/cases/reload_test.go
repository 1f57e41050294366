package cases

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func testReloadRemovesTheLiveSource(t *testing.T, broker *rig.Broker) {
	vhost, proxy := broker.Vhost(t), rig.NewProxy(t, broker.AMQPAddress)
	broker.Put(t, rig.Path("queues", vhost, work), `{"durable": true}`)
	config := func(tier model.Tier) string {
		return fmt.Sprintf(`
interval: 500ms
clusters: [{urls: %q, amqp: "amqp://%s", username: guest, password: guest, vhosts: %s}]
contracts: [{queues: work, tier: %s}]
`, broker.URL, proxy.Address, vhost, tier)
	}
	thumper := rig.NewService(t, config(model.CriticalTier))
	awaitLiveSource := func(condition string) {
		rig.Eventually(t, "the live source is "+condition, func() bool {
			sources := rig.Must(client.New(thumper.URL, "").Summary(t.Context(), ""))(t).Sources
			i := slices.IndexFunc(sources, func(s wire.SourceStatus) bool { return s.Source == model.ProbeSource })
			if i < 0 {
				return condition == "gone"
			}
			return condition == sources[i].Condition()
		})
	}
	awaitLiveSource("up")
	proxy.Refuse(true)
	awaitLiveSource("failing")

	rig.Check(t, os.WriteFile(thumper.Config, []byte(config(model.StandardTier)), 0o600))
	awaitLiveSource("gone")
	rig.Eventually(t, "the source has no series", func() bool {
		return len(thumper.Metrics(t).Select("thumper_source_up", "source", string(model.ProbeSource))) == 0
	})
}
