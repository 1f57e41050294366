package main

import (
	"cmp"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

const (
	// large is the most queues on a real broker. Only the fake API serves huge.
	large = 10_000
	huge  = 100_000
	// teams is how many owners and contracts a config has.
	teams = 20
	// statsLag is how long the broker's statistics can take to show a change.
	statsLag = 10 * time.Second
)

// broker is the one RabbitMQ node of the run.
type broker struct {
	*rig.Broker
	pid int
}

// broker starts the node if it is not running, and gives it at least that many queues.
func (b *bench) broker(queues int) broker {
	if b.node == nil {
		b.node = must(rig.StartBroker(b.ctx, rig.BrokerOptions{RealStats: true, Prometheus: true}))
		fmt.Printf("\nThe broker is RabbitMQ %s.\n", b.node.Version)
	}
	if queues > b.queues {
		log.Printf("importing %d queues", queues)
		check(b.node.Request(http.MethodPost, "definitions", definitions(queues), nil))
		b.queues = queues
		if queues >= 1000 {
			b.sleep(statsLag)
		}
	}
	return broker{b.node, must(b.node.Pid())}
}

func (b *bench) closeBroker() {
	if b.node != nil {
		b.node.Close()
		b.node, b.queues = nil, 0
	}
}

func definitions(queues int) string {
	var text strings.Builder
	check(fakeapi.WriteDefinitions(&text, queues))
	return text.String()
}

// workQueues returns the names of the first n work queues.
func workQueues(n int) (names []string) {
	for i := range n {
		names = append(names, fakeapi.WorkQueue(i))
	}
	return names
}

// cluster returns the part of a config that watches the broker through the management API at url.
func (r broker) cluster(url string) string {
	return fmt.Sprintf("clusters: [{name: bench, urls: %q, amqp: %q, username: guest, password: guest}]\n", url, r.AMQP)
}

// meteredCluster is cluster with all requests going through the meter. metrics is the plugin's address, or off.
func (r broker) meteredCluster(m *meter, metrics string) string {
	return strings.Replace(r.cluster(m.URL), "}]", fmt.Sprintf(", metrics_urls: %q}]", metrics), 1)
}

// fakeClusters returns the part of a config that watches the servers, as bench, bench-1 and so on.
func fakeClusters(servers ...*fakeapi.Server) string {
	config := "clusters:\n"
	for i, s := range servers {
		name := strings.TrimSuffix(fmt.Sprintf("bench-%d", i), "-0")
		config += fmt.Sprintf("  - {name: %s, urls: %q, username: %s, password: %s, metrics_urls: %q}\n",
			name, s.URL, fakeapi.Username, fakeapi.Password, cmp.Or(s.PluginURL, "off"))
	}
	return config
}

func team(i int) string { return fmt.Sprintf("team%02d", i) }

// owners gives each team a channel of its name, and the default owner one too.
func owners(slack *fakeslack.Server) string {
	config := fmt.Sprintf("slack: {token: %q, api_url: %q}\n", slack.Token(), slack.APIURL())
	config += "default_owner: platform\nowners:\n  - {name: platform, slack: {channel: '#platform'}}\n"
	for i := range teams {
		config += fmt.Sprintf("  - {name: %s, slack: {channel: '#%[1]s'}}\n", team(i))
	}
	return config
}

// contracts gives each team one contract. keys returns all its keys except the owner.
func contracts(keys func(team int) string) string {
	config := "contracts:\n"
	for i := range teams {
		config += fmt.Sprintf("  - {owner: %s, %s}\n", team(i), keys(i))
	}
	return config
}

// allTeamQueues covers all of a team's queues, on the standard tier.
func allTeamQueues(i int) string { return fmt.Sprintf("queues: '%s.*'", team(i)) }
