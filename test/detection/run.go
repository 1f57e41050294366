package detection

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/test/cases"
	"github.com/thumper/thumper/test/rig"
)

// leadIn is how long the monitors watch before the cases start, so that each has a baseline.
const leadIn = 100 * time.Second

// monitor is one column of the results.
type monitor struct {
	name       string
	statistics bool
}

const (
	thumper              = "Thumper"
	thumperWithoutPlugin = "Thumper without the plugin"
	usualRules           = "Usual rules"
	expertRules          = "Expert's rules"
)

var monitors = []monitor{
	{thumper, true}, {thumper, false}, {thumperWithoutPlugin, true},
	{expertRules, true}, {expertRules, false}, {usualRules, true}, {usualRules, false},
}

func (m monitor) String() string {
	if m.statistics {
		return m.name + ", statistics on"
	}
	return m.name + ", statistics off"
}

func startNodes(t testing.TB, statistics, two bool) []*rig.Broker {
	options := rig.BrokerOptions{
		RealStats: true, Prometheus: true, AllProtocols: true, Plugins: []string{"rabbitmq_shovel_management"},
	}
	if !statistics {
		options.Config = rig.StatisticsOff
	}
	options.Join = rig.NewBroker(t, options)
	if two {
		return []*rig.Broker{options.Join, rig.NewBroker(t, options)}
	}
	return []*rig.Broker{options.Join}
}

// startThumper gives it the contracts and nothing else, so that all timers are the defaults.
func startThumper(t testing.TB, nodes []*rig.Broker, list []cases.Case, plugin bool) *inbox {
	box, metrics := newInbox(t, fromThumper), "off"
	var urls, metricsURLs []string
	for _, node := range nodes {
		urls, metricsURLs = append(urls, node.URL), append(metricsURLs, node.MetricsURL)
	}
	if plugin {
		metrics = "[" + strings.Join(metricsURLs, ", ") + "]"
	}
	owner := func(name string) string {
		return fmt.Sprintf("  - {name: %s, webhook: {url: %s/%[1]s}}\n", name, box.url)
	}
	owners, contracts := owner(cases.DefaultOwner), ""
	for _, c := range list {
		owners, contracts = owners+owner(c.Name), contracts+c.Contract(cases.DefaultTimers)
	}
	service := rig.NewService(t, fmt.Sprintf(
		"clusters: [{name: %s, urls: [%s], amqp: %s, metrics_urls: %s}]\ndefault_owner: %s\nowners:\n%scontracts:\n%s",
		cases.Cluster, strings.Join(urls, ", "), nodes[0].AMQP, metrics, cases.DefaultOwner, owners, contracts))
	box.describe = func(vhost string) string {
		text, err := service.Get("/api/v1/queue?name=work&vhost=" + vhost)
		return fmt.Sprint(text, err)
	}
	return box
}

// startsFirst reports whether a healthy case would break its contract by being idle during the lead-in.
func startsFirst(c *cases.Case) bool { return !isFault(c) && c.MaxSilence > 0 }

// run starts a broker and its monitors, runs the cases at the same time, and adds what was sent to the results.
func run(t *testing.T, r *results, statistics bool, list []cases.Case, watch time.Duration) {
	nodes := startNodes(t, statistics, list[0].TwoNodes)
	envs := make([]*cases.Env, len(list))
	for i := range list {
		c := &list[i]
		// The vhost is not removed at the end, because a broker with a fault may never answer.
		nodes[0].Put(t, rig.Path("vhosts", c.Name), "{}")
		envs[i] = c.NewEnv(t, cases.DefaultTimers, nodes...)
		c.DeclareIn(envs[i])
		if startsFirst(c) {
			c.Start(envs[i])
		}
	}
	inboxes := map[string]*inbox{thumper: startThumper(t, nodes, list, true)}
	if statistics {
		inboxes[thumperWithoutPlugin] = startThumper(t, nodes, list, false)
	}
	var prometheus *rig.Prometheus
	prometheus, inboxes[usualRules], inboxes[expertRules] = startPrometheus(t, nodes, list)
	t.Logf("Prometheus is at %s", prometheus.URL)
	time.Sleep(leadIn)

	began := map[string]time.Time{}
	var starting sync.WaitGroup
	var mu sync.Mutex
	for i, c := range list {
		starting.Go(func() {
			if !startsFirst(&c) {
				c.Start(envs[i])
			}
			mu.Lock()
			defer mu.Unlock()
			began[c.Name] = time.Now()
		})
	}
	starting.Wait()
	time.Sleep(watch)

	// A rule that cannot be evaluated would make Prometheus look worse than it is.
	if err := prometheus.RuleErrors(); err != nil {
		t.Error(err)
	}
	for name, box := range inboxes {
		r.add(t, monitor{name, statistics}, list, began, box)
	}
}
