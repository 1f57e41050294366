package sim

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// NoCounts is an Override that hides all numbers.
func NoCounts(stats *model.QueueStats) { *stats = model.QueueStats{} }

// Refused is a problem for a source that should fail.
var Refused = &model.Problem{Reason: "connection refused", Fix: "Start it."}

func (s *Cluster) StopNode(node int) {
	s.Nodes[node] = model.Node{Name: s.Nodes[node].Name, Running: model.Some(false)}
}

// WithNodeStats lets the nodes report their uptime, and that no AMQP 1.0 client has logged in.
// The work of such a client would look like a purge.
func (s *Cluster) WithNodeStats() *Cluster {
	for i := range s.Nodes {
		s.Nodes[i].Logins.Known, s.Nodes[i].Uptime = true, model.Some(time.Hour)
	}
	s.uptimesRise = true
	return s
}

// RestartNode restarts a node between two sweeps. It needs WithNodeStats, and leaves the queues to the caller.
func (s *Cluster) RestartNode(node int) { s.Nodes[node].Uptime = model.Some(time.Duration(0)) }

// Probe reports the ready count of a queue from a probe.
func (s *Cluster) Probe(queue string, ready int64) {
	probes := []model.Probe{{Queue: ID(queue), Ready: ready}}
	s.Observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: probes})
}

// Tap reports dead letters from the tap of "orders.dlq".
func (s *Cluster) Tap(deaths ...model.Deaths) {
	reading := &model.TapReading{Queue: ID("orders.dlq"), Deaths: deaths}
	s.Observe(model.Observation{Source: model.TapSource, Tap: reading})
}

// AppPublishes makes the app publish to the exchange of "orders".
func (s *Cluster) AppPublishes(p model.Publishing) {
	p.Exchange, p.RoutingKeys = model.Some("shop"), []string{"order"}
	s.Activity.Publishing = []model.Publishing{p}
}

// AppConsumes makes the app consume "orders", naming no vhost.
func (s *Cluster) AppConsumes(c model.Consuming) {
	c.Queue.Name = "orders"
	s.Activity.Consuming = []model.Consuming{c}
}

// DLQCommand runs a thumper dlq command on the DLQ. If work lets no time pass, no sweep sees the lock.
func (s *Cluster) DLQCommand(work func()) {
	s.DLQ.Read.Running = true
	s.MarkCopies(0)
	s.DLQ.Consumers++
	work()
	s.DLQ.Consumers--
	s.DLQ.Read.Running = false
}

// MarkCopies replaces the DLQ's read marker with one that has more copies.
func (s *Cluster) MarkCopies(n int64) {
	total := topology.CopiedTotal(s.DLQ.Read.Markers) + n
	s.DLQ.Read.Markers = []string{topology.ReadMarker(s.DLQ.ID.Name, fmt.Sprint(s.Now.Unix()), total)}
}

// FiveConsumers attaches consumers that each hold ten messages on their own channel.
// Call the result once a second: the consumers that work then ack one message.
func (s *Cluster) FiveConsumers(works func(i int) bool, waiting bool) (each func()) {
	s.Orders.Consumers = 5
	for i := range 5 {
		name, held := fmt.Sprintf("10.0.0.%d:4000 -> broker:5672 (1)", i), int64(10)
		if waiting && !works(i) {
			held = 0
		}
		s.Orders.Publish(held)
		s.Orders.Deliver(held)
		s.Clients.Consumers = append(s.Clients.Consumers, model.Consumer{
			Queue: ID("orders"), Channel: name, Waiting: held == 0,
			AckRequired: model.Some(true), Prefetch: model.Some[int64](10),
		})
		s.Clients.Channels = append(s.Clients.Channels, model.Channel{
			Name: name, Vhost: "/", Unacked: model.Some(held), Counters: model.Some(model.Counters{Delivered: held}),
		})
	}
	return func() {
		for i := range s.Clients.Channels {
			if works(i) {
				c := &s.Clients.Channels[i].Counters.Value
				c.Delivered, c.Acked = c.Delivered+1, c.Acked+1
				s.Orders.Publish(1)
				s.Orders.Work(1)
			}
		}
	}
}
