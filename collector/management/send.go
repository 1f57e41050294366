package management

import (
	"cmp"
	"context"
	"time"

	"github.com/thumper/thumper/collector/internal/failover"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
	"github.com/thumper/thumper/retry"
)

// send calls do until an address answers or no retry is left, so do must start from nothing each time.
func (c *Client) send(ctx context.Context, req request, do func(*call) error) error {
	for attempts := 1; ; attempts++ {
		retryable, err := c.sendToEach(ctx, req, do)
		if err == nil || !retryable || !usageOf(ctx).takeRetry(req, attempts) ||
			retry.Sleep(ctx, retryBackoff.Delay(attempts)) != nil {
			return err
		}
	}
}

// sendToEach tries each address until one answers. retryable means that
// one of them had a quick and temporary failure, and none showed a sign of overload.
func (c *Client) sendToEach(ctx context.Context, req request, do func(*call) error) (retryable bool, _ error) {
	var temporary, slow, answered bool
	err := c.urls.Try(ctx, func(base string, last bool) (failover.Outcome, error) {
		req := req
		// The wait for a token is not the broker's work, and another address would not help.
		var noToken *model.Problem
		if req.token, noToken = c.tokens.Token(ctx); noToken != nil {
			answered = true
			return failover.Answered, &failure{Problem: noToken, loginFailed: true}
		}
		req.timeout = min(c.cluster.Timeout, cmp.Or(req.timeout, c.cluster.Timeout))
		if !last && !req.expensive {
			req.timeout = min(req.timeout, failover.Timeout)
		}
		if !req.expensive {
			req.repeatGap = minRepeatGap
		}
		start, hungBefore := time.Now(), c.hangs.elapsed()
		failed := c.sendTo(ctx, base, req, do)
		if failed != nil && failed.tryJSON {
			c.jsonOnly.Store(true)
			failed = c.sendTo(ctx, base, req, do)
		}
		hung := c.hangs.elapsed() - hungBefore
		took := max(0, time.Since(start)-hung)
		answered = failed == nil || IsRefused(failed) || req.optional && isNotFound(failed)
		usageOf(ctx).record(took, answered, failed != nil && failed.timedOut)
		if failed == nil {
			return failover.Answered, nil
		}
		// A broker that hung for most of the time did not fail because of this request.
		failed.overloaded = failed.overloaded && hung <= took
		temporary, slow = temporary || failed.temporary, slow || failed.timedOut || took > maxRetriedTime
		switch {
		case answered:
			return failover.Answered, failed
		case req.expensive && failed.timedOut:
			return failover.NextTime, failed
		}
		return failover.TryNext, failed
	})
	return temporary && !slow && !answered, err
}

// sendTo makes one request to one address.
func (c *Client) sendTo(ctx context.Context, base string, req request, do func(*call) error) *failure {
	if deadline, ok := ctx.Deadline(); ok {
		req.timeout = min(req.timeout, max(time.Until(deadline).Round(time.Second), time.Second))
	}
	ctx, cancel := context.WithTimeout(ctx, req.timeout)
	defer cancel()
	c.hangs.begin(req)
	req.bert = req.bert && !c.jsonOnly.Load()
	call := &call{request: req, ctx: ctx, client: c, base: base}
	err := do(call)
	if err == nil {
		c.hangs.end(req, false)
		return nil
	}
	failed := call.explain(outbound.WithoutURL(err))
	c.hangs.end(req, failed.timedOut)
	if IsRefused(failed) {
		c.tokens.RenewEarly(req.token)
	}
	return failed
}
