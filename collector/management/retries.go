package management

import (
	"time"

	"github.com/thumper/thumper/retry"
)

// RetryPolicy says which failed requests may be repeated.
type RetryPolicy int

// The retry policies.
const (
	RetryNone RetryPolicy = iota
	// RetryCheap leaves out the listings whose cost grows with the broker. It is for a broker that may be overloaded.
	RetryCheap
	RetryAll
)

const (
	// maxRequestRetries bounds the retries of one request, and maxUsageRetries those of a whole sweep or pass.
	maxRequestRetries = 3
	maxUsageRetries   = 10
	// maxRetriedTime is how soon a request must fail to be retried. A slower failure can be a sign of overload.
	maxRetriedTime = time.Second
)

var retryBackoff = retry.Backoff{Min: 50 * time.Millisecond, Max: 200 * time.Millisecond}

// takeRetry reports whether a request may be repeated after that many attempts, and counts the retry.
func (u *Usage) takeRetry(req request, attempts int) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	allowed := u.policy == RetryAll || u.policy == RetryCheap && !req.expensive
	if !allowed || attempts > maxRequestRetries || u.retries == maxUsageRetries {
		return false
	}
	u.retries++
	return true
}
