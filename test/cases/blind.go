package cases

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// oneInThree fails a third of the requests, in a fixed pseudo-random order.
func oneInThree() func(*http.Request) bool {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	return func(*http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(3) == 0
	}
}

func listing(name string) func(*http.Request) bool {
	return func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/"+name) }
}

func everyOther(selects func(*http.Request) bool) func(*http.Request) bool {
	var count atomic.Int64
	return func(r *http.Request) bool { return selects(r) && count.Add(1)%2 == 0 }
}

func healthyTraffic(e *Env) {
	e.consume(10, ack)
	e.publishEvery(work, time.Second)
}

var (
	alertDespiteFailures = Want{Rules: model.Rules(model.Stalled), Within: criticalDue * 3 / 2, Blind: "% of"}
	failedListing        = Want{Blind: "502", Listed: true}
)

// FailingAPI are cases in which a proxy fails some of Thumper's requests.
var FailingAPI = []Case{
	{Name: "a-third-of-requests-fail", Fails: oneInThree(), Start: hungConsumer, Want: alertDespiteFailures},
	{
		Name: "every-other-listing-fails", Fails: everyOther(listing("queues")),
		Start: hungConsumer, Want: alertDespiteFailures,
	},
	{Name: "no-consumer-listing", Fails: listing("consumers"), Start: healthyTraffic, Want: failedListing},
	{Name: "no-channel-listing", Fails: listing("channels"), Start: healthyTraffic, Want: failedListing},
	{Name: "no-shovel-listing", Fails: listing("shovels"), Start: healthyTraffic, Want: failedListing},
}

// Settings for rabbitmq.conf, which the cases below need.
const (
	RatesOffConfig       = "management.rates_mode = none"
	StatisticsOffConfig  = "management_agent.disable_metrics_collector = true"
	SlowStatisticsConfig = "collect_statistics_interval = 60000"
)

// RatesOff need a broker with RatesOffConfig.
var RatesOff = []Case{
	{
		Name: "hung-consumer-without-rates", Start: hungConsumer, Length: time.Minute,
		Want: Want{Blind: "rates_mode", OwnerBlind: true, MayAlert: true},
	},
	{
		Name: "polled-without-rates", Length: time.Minute,
		Start: func(e *Env) {
			// Without counters, only a fall of the depth shows a poller, so its first visit finds messages.
			time.Sleep(statisticsLag)
			e.publish(work, 20)
			e.sleep(15 * time.Second)
			pollEvery45Seconds(e)
		},
		Want: Want{Blind: "rates_mode"},
	},
}

// StatisticsOff need a broker with StatisticsOffConfig.
var StatisticsOff = []Case{{
	Name: "hung-consumer-without-statistics", Start: hungConsumer, Length: time.Minute,
	Want: Want{Blind: "statistics", OwnerBlind: true, MayAlert: true},
}}

// SlowStatistics need a broker with SlowStatisticsConfig. In each, the consumers change just after
// the broker has counted them, so for a minute only a probe knows the truth.
var SlowStatistics = []Case{
	{
		Name: "consumer-arrives-between-statistics", Length: time.Minute,
		Start: func(e *Env) {
			e.awaitCountedConsumers(0)
			e.consume(1, e.after(50*time.Second, ack))
			e.publish(work, 2)
		},
		Want: Want{MayBeBlind: true},
	},
	{
		Name: "consumer-leaves-between-statistics", Length: time.Minute,
		Start: func(e *Env) {
			ch := e.channel()
			rig.Must(subscribe(ch, work, 1))(e)
			e.awaitCountedConsumers(1)
			rig.Check(e, ch.Close())
			e.publishEvery(work, time.Second)
		},
		Want: Want{Rules: model.Rules(model.NoConsumers), Within: 30 * time.Second, MayBeBlind: true},
	},
}

// awaitCountedConsumers waits until the management API gives that number for the work queue.
func (e *Env) awaitCountedConsumers(n int64) {
	rig.Eventually(e, "the broker has counted the consumers", func() bool {
		var queues []struct{ Consumers, Messages model.Count }
		rig.Check(e, e.broker.Request(http.MethodGet, rig.Path("queues", e.vhost), "", &queues))
		return queues[0].Messages.Known && queues[0].Consumers.Is(n)
	})
}
