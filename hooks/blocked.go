package hooks

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// blockedClock runs while any of a vhost's connections is blocked, so its rate is a share of the time.
type blockedClock struct {
	connections int
	since       time.Duration
	total       time.Duration
}

func (b blockedClock) read(now time.Duration) time.Duration {
	if b.connections == 0 {
		return b.total
	}
	return b.total + now - b.since
}

// watchConnection returns the connection's vhost label. The first call starts to measure its blocked time.
func (m *metrics) watchConnection(conn *amqp.Connection) string {
	vhost := m.vhostLabel(conn.Config.Vhost)
	if _, watched := m.connections.LoadOrStore(conn, true); watched {
		return vhost
	}
	m.addBlocked(vhost, 0) // the series start at zero
	blocks := conn.NotifyBlocked(make(chan amqp.Blocking, eventBuffer))
	closes := conn.NotifyClose(make(chan *amqp.Error, 1))
	go func() {
		defer m.connections.Delete(conn)
		m.timeBlocks(vhost, blocks, closes)
	}()
	return vhost
}

func (m *metrics) timeBlocks(vhost string, blocks <-chan amqp.Blocking, closes <-chan *amqp.Error) {
	blocked := false
	for blocks != nil || closes != nil {
		// A connection that has closed is no longer blocked, even if it recovers.
		var event amqp.Blocking
		var open bool
		select {
		case event, open = <-blocks:
			if !open {
				blocks = nil
			}
		case _, open = <-closes:
			if !open {
				closes = nil
			}
		}
		if event.Active && !blocked {
			m.addBlocked(vhost, 1)
		} else if !event.Active && blocked {
			m.addBlocked(vhost, -1)
		}
		blocked = event.Active
	}
}

// addBlocked changes the vhost's count of blocked connections.
func (m *metrics) addBlocked(vhost string, delta int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	clock, now := m.blocked[vhost], m.now()
	m.blocked[vhost] = blockedClock{connections: clock.connections + delta, since: now, total: clock.read(now)}
}
