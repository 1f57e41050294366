package service

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/thumper/thumper/retry"
)

const (
	// maxConnections leaves most of the usual 1,024 file descriptors for the broker, the receivers and the config.
	maxConnections = 256
	// At the limit, a connection is safe for idleGrace while it has no request, and for requestGrace while it has one.
	idleGrace    = 500 * time.Millisecond
	requestGrace = 5 * time.Second
	// roomCheckPeriod is how often a new connection that waits checks for room.
	roomCheckPeriod = 10 * time.Millisecond
)

// connectionLimit bounds a server's open connections. A new connection replaces one that is idle or slow. If it
// only waited for a free place, idle clients could block every scrape.
type connectionLimit struct {
	limit int

	mu sync.Mutex
	// safeUntil has each open connection, with the time from which it may be closed.
	safeUntil map[net.Conn]time.Time
}

// limitConnections returns a function for http.Server.ConnState. The server calls it for a new connection
// before it accepts the next one, so while it waits, further clients stay in the kernel's backlog.
func limitConnections(ctx context.Context, limit int) func(net.Conn, http.ConnState) {
	l := &connectionLimit{limit: limit, safeUntil: map[net.Conn]time.Time{}}
	return func(conn net.Conn, state http.ConnState) {
		if state != http.StateNew {
			l.update(conn, state)
			return
		}
		for !l.admit(conn) {
			if err := retry.Sleep(ctx, roomCheckPeriod); err != nil {
				return // the server is closing all connections
			}
		}
	}
}

// admit adds a connection if there is room, or if another one can be closed.
func (l *connectionLimit) admit(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if len(l.safeUntil) >= l.limit {
		oldest := l.longestUnused(now)
		if oldest == nil {
			return false
		}
		delete(l.safeUntil, oldest)
		if secure, ok := oldest.(*tls.Conn); ok {
			oldest = secure.NetConn() // closing TLS writes to the client, which can block
		}
		oldest.Close()
	}
	l.safeUntil[conn] = now.Add(idleGrace)
	return true
}

// longestUnused returns the connection whose grace ended first, or nil if all are still safe.
func (l *connectionLimit) longestUnused(now time.Time) (oldest net.Conn) {
	earliest := now
	for conn, until := range l.safeUntil {
		if until.Before(earliest) {
			oldest, earliest = conn, until
		}
	}
	return oldest
}

func (l *connectionLimit) update(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, open := l.safeUntil[conn]; !open {
		return
	}
	switch state {
	case http.StateActive:
		l.safeUntil[conn] = time.Now().Add(requestGrace)
	case http.StateIdle:
		l.safeUntil[conn] = time.Now().Add(idleGrace)
	default:
		delete(l.safeUntil, conn)
	}
}
