package rig

import (
	"io"
	"net"
	"sync"
	"testing"
)

// Proxy forwards TCP connections, and closes or refuses them on demand.
type Proxy struct {
	// Address is where it listens.
	Address string

	mu       sync.Mutex
	conns    map[net.Conn]bool
	refusing bool
}

// NewProxy forwards to target until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	p := &Proxy{Address: listener.Addr().String(), conns: map[net.Conn]bool{}}
	t.Cleanup(func() {
		listener.Close()
		p.Refuse(true)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(client, target)
		}
	}()
	return p
}

func (p *Proxy) forward(client net.Conn, target string) {
	defer client.Close()
	p.mu.Lock()
	refusing := p.refusing
	p.conns[client] = true
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, client)
	}()
	if refusing {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // when one side closes, both are closed
	}()
	_, _ = io.Copy(client, server)
}

// Cut closes every open connection.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.conns {
		conn.Close()
	}
}

// Refuse(true) closes every connection and refuses new ones. Refuse(false) accepts them again.
func (p *Proxy) Refuse(refuse bool) {
	p.mu.Lock()
	p.refusing = refuse
	p.mu.Unlock()
	if refuse {
		p.Cut()
	}
}
