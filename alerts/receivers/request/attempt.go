package request

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"
)

const (
	connectTimeout = 10 * time.Second
	// answerTimeout is long, because a post that gets no answer is sent again, and may then arrive twice.
	answerTimeout = 40 * time.Second
)

// attempt limits the time of one request, and records whether it was sent.
type attempt struct {
	ctx  context.Context
	stop func()
	sent atomic.Bool
}

func startAttempt(ctx context.Context) *attempt {
	ctx, cancel := context.WithCancelCause(ctx)
	expire := func(after time.Duration) *time.Timer {
		return time.AfterFunc(after, func() { cancel(fmt.Errorf("timed out after %s", after)) })
	}
	connecting, answering := expire(connectTimeout), expire(answerTimeout)
	a := &attempt{stop: func() {
		connecting.Stop()
		answering.Stop()
		cancel(nil)
	}}
	a.ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		// net/http takes a second connection only if it could write nothing to the first.
		GetConn: func(string) { a.sent.Store(false) },
		GotConn: func(httptrace.GotConnInfo) {
			connecting.Stop()
			answering.Reset(answerTimeout)
		},
		WroteHeaders: func() { a.sent.Store(true) },
		WroteRequest: func(result httptrace.WroteRequestInfo) { a.sent.Store(result.Err == nil) },
	})
	return a
}

// mayHaveArrived reports whether the server may have read the whole request that failed with err.
func (a *attempt) mayHaveArrived(err error) bool {
	// With TLS 1.3, a server refuses a client's certificate only after the client has begun to send.
	failed, _ := errors.AsType[*net.OpError](err)
	refusedByTLS := failed != nil && failed.Op == "remote error"
	// net/http does not export this error. It means that the server had closed the connection before the request.
	wasClosed := strings.HasSuffix(err.Error(), "server closed idle connection")
	return a.sent.Load() && !refusedByTLS && !wasClosed
}
