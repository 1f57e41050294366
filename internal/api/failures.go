package api

import (
	"crypto/sha256"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A client may try maxFailures wrong tokens, and then one in each failurePeriod.
const (
	maxFailures   = 10
	failurePeriod = 6 * time.Second
	// Past maxClients, further ones share a limit.
	maxClients = 10_000
	// An IPv6 host can choose any address in a network of this size.
	ipv6HostBits = 64
)

// failureLimit slows down the guessing of tokens. The zero value is ready.
type failureLimit struct {
	mu      sync.Mutex
	clients map[netip.Prefix]*failures
}

type failures struct {
	allowed *rate.Limiter
	// recent are hashes of the latest wrong values. To repeat one is no guess, so a script with an old
	// token does not lock out the others behind its proxy.
	recent [][sha256.Size]byte
}

func clientOf(r *http.Request) netip.Prefix {
	address, _ := netip.ParseAddrPort(r.RemoteAddr) // clients without an address share a limit
	ip := address.Addr().Unmap().WithZone("")
	prefix, _ := ip.Prefix(min(ip.BitLen(), ipv6HostBits))
	return prefix
}

// limit runs check, unless the client has failed too often. It then refuses a right value too, or that would be a test.
func (l *failureLimit) limit(
	r *http.Request, now time.Time, value string, check func() (*Caller, error),
) (*Caller, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	client := clientOf(r)
	if len(l.clients) >= maxClients && l.clients[client] == nil {
		maps.DeleteFunc(l.clients, func(_ netip.Prefix, f *failures) bool { return f.allowed.TokensAt(now) >= maxFailures })
		if len(l.clients) >= maxClients {
			client = netip.Prefix{}
		}
	}
	f := l.clients[client]
	if f != nil && f.allowed.TokensAt(now) < 1 {
		return nil, errorf(http.StatusTooManyRequests, "too many wrong tokens from this address; try again in a minute")
	}
	c, err := check()
	hash := sha256.Sum256([]byte(value))
	if err == nil || f != nil && slices.Contains(f.recent, hash) {
		return c, err
	}
	if l.clients == nil {
		l.clients = map[netip.Prefix]*failures{}
	}
	if f == nil {
		f = &failures{allowed: rate.NewLimiter(rate.Every(failurePeriod), maxFailures)}
		l.clients[client] = f
	}
	f.allowed.AllowN(now, 1)
	f.recent = append(f.recent[max(len(f.recent)-maxFailures+1, 0):], hash)
	return nil, err
}
