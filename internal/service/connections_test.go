package service

import (
	"context"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

type fakeConn struct {
	net.Conn
	closed bool
}

func (c *fakeConn) Close() error {
	c.closed = true
	return nil
}

// fullServer has reached its limit of two connections, whose states are given.
func fullServer(ctx context.Context, states [2]http.ConnState) (conns [2]*fakeConn, connect func() time.Duration) {
	change := limitConnections(ctx, len(conns))
	for i, state := range states {
		conns[i] = &fakeConn{}
		change(conns[i], http.StateNew)
		if state != http.StateNew {
			change(conns[i], state)
		}
		time.Sleep(time.Millisecond)
	}
	return conns, func() time.Duration {
		began := time.Now()
		change(&fakeConn{}, http.StateNew)
		return time.Since(began).Round(idleGrace)
	}
}

func TestANewConnectionReplacesTheOneThatWasUnusedLongest(t *testing.T) {
	const silent, idle, active = http.StateNew, http.StateIdle, http.StateActive
	for name, c := range map[string]struct {
		states [2]http.ConnState
		closed [2]bool
		waits  time.Duration
	}{
		"one has left":                   {[2]http.ConnState{idle, http.StateClosed}, [2]bool{}, 0},
		"both are idle":                  {[2]http.ConnState{idle, idle}, [2]bool{true, false}, idleGrace},
		"one never sent a request":       {[2]http.ConnState{active, silent}, [2]bool{false, true}, idleGrace},
		"both have a request that hangs": {[2]http.ConnState{active, active}, [2]bool{true, false}, requestGrace},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				conns, connect := fullServer(t.Context(), c.states)
				waited := connect()
				if closed := [2]bool{conns[0].closed, conns[1].closed}; closed != c.closed || waited != c.waits {
					t.Errorf("closed %v after %s, want %v after %s", closed, waited, c.closed, c.waits)
				}
			})
		})
	}
}

func TestAWaitingConnectionDoesNotDelayAShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		_, connect := fullServer(ctx, [2]http.ConnState{http.StateActive, http.StateActive})
		stop()
		if waited := connect(); waited != 0 {
			t.Errorf("it waited %s", waited)
		}
	})
}
