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

func (b *blockedClock) read(now time.Duration) time.Duration {
	if b.connections == 0 {
		return b.total
	}
	return b.total + now - b.since
}

// watchConnection returns the connection's vhost label. The first call starts to measure its blocked time.
func (m *metrics) watchConnection(conn *amqp.Connection) (vhost string) {
	m.mu.Lock()
	vhost, watched := m.connections[conn]
	if !watched {
		vhost = m.vhostLabelLocked(conn.Config.Vhost)
		m.connections[conn] = vhost
		if m.blocked[vhost] == nil {
			m.blocked[vhost] = &blockedClock{}
		}
	}
	m.mu.Unlock()

	if !watched {
		blocks := conn.NotifyBlocked(make(chan amqp.Blocking, eventBuffer))
		closes := conn.NotifyClose(make(chan *amqp.Error, 1))
		go func() {
			m.timeBlocks(vhost, blocks, closes)
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.connections, conn)
		}()
	}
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
		if event.Active != blocked {
			blocked = event.Active
			m.setBlocked(vhost, blocked)
		}
	}
}

func (m *metrics) setBlocked(vhost string, blocked bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	clock, now := m.blocked[vhost], m.now()
	clock.total, clock.since = clock.read(now), now
	if blocked {
		clock.connections++
	} else {
		clock.connections--
	}
}
