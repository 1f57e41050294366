package management

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

// minRepeatGap is how long a request must be without a reply before it is sent again.
const minRepeatGap = 5 * time.Second

// ListingGap is how long a queue listing that hangs or fails must be left alone before the next one.
// It grows with the broker, so that a listing that the broker is still working on is not repeated.
func (c *Client) ListingGap() time.Duration {
	const margin = 2
	return max(minRepeatGap, margin*maxWorkPerObject*time.Duration(c.queueCount.Load()))
}

// doRepeating sends req again on another connection after each gap without a reply, and returns the first reply.
// A request can stay unanswered after the server is back, so waiting for its timeout would delay the recovery.
// The first request stays open, because the server may only be slow. Each repeat replaces the one before.
// A reply that stops for as long as gap fails. The caller must end req's context.
func doRepeating(client *http.Client, req *http.Request, gap time.Duration) (*http.Response, error) {
	if gap == 0 {
		return client.Do(req)
	}
	type result struct {
		reply *http.Response
		err   error
	}
	send := func() (<-chan result, context.CancelFunc) {
		ctx, cancel := context.WithCancelCause(req.Context())
		done := make(chan result, 1)
		go func() {
			reply, err := client.Do(req.Clone(ctx)) //nolint:bodyclose // The end of ctx closes an unused reply.
			if err == nil {
				reply.Body = watchedBody{reply.Body, gap, cancel}
			}
			done <- result{reply, err}
		}()
		return done, func() { cancel(nil) }
	}
	first, cancelFirst := send()
	var repeat <-chan result
	cancelRepeat := func() {}
	for ticks := time.Tick(gap); ; {
		select {
		case r := <-first:
			cancelRepeat()
			return r.reply, r.err
		case r := <-repeat:
			// A proxy may refuse a second request while the first still works.
			if r.err == nil && r.reply.StatusCode == http.StatusOK {
				cancelFirst()
				return r.reply, nil
			}
		case <-ticks:
			cancelRepeat()
			repeat, cancelRepeat = send()
		}
	}
}

var errReplyStopped = errors.New("it stopped before its end")

// watchedBody cancels its request if a read gets nothing within limit.
type watchedBody struct {
	io.ReadCloser
	limit  time.Duration
	cancel context.CancelCauseFunc
}

func (b watchedBody) Read(p []byte) (int, error) {
	defer time.AfterFunc(b.limit, func() { b.cancel(errReplyStopped) }).Stop()
	return b.ReadCloser.Read(p)
}
