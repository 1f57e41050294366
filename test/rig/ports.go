package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// These ports are below the range that outgoing connections use, so no connection takes a port
// before its server starts.
const minPort, maxPort = 10000, 32000

var ports struct {
	sync.Mutex
	given map[int]bool
}

// FreePort returns a loopback port that nothing listens on.
func FreePort() int {
	ports.Lock()
	defer ports.Unlock()
	if ports.given == nil {
		ports.given = map[int]bool{}
	}
	for {
		port := minPort + rand.IntN(maxPort-minPort)
		if ports.given[port] {
			continue
		}
		if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
			listener.Close()
			ports.given[port] = true
			return port
		}
	}
}

// Loopback is the address of a port on this machine.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// Listening returns an error unless the address accepts a TCP connection.
func Listening(address string) error {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err != nil {
		return err
	}
	return conn.Close()
}
