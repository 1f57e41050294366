package management

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// totalsQuery asks each queue for its depth, which works with statistics off.
const totalsQuery = "disable_stats=true&enable_queue_totals=true" +
	"&columns=name,vhost,type,messages,messages_ready,messages_unacknowledged"

const (
	// The listing of totals gets totalsTimeFactor times as long as the plain listing took, and at least minTotalsTimeout.
	totalsTimeFactor = 10
	minTotalsTimeout = 3 * time.Second
	// singleTimeout is for one queue's totals. After maxSingleFailures, the other queues are left to the next sweep.
	singleTimeout     = time.Second
	maxSingleFailures = 3
)

// readTotals adds the depths to the queues of a listing with statistics off. listingTook is how long that took.
// The listing of totals waits for every classic queue, so while one of them hangs, the queues are read one by one.
func (s sweep) readTotals(ctx context.Context, req request, queues []model.Queue, listingTook time.Duration) error {
	if slices.ContainsFunc(queues, s.detector.mayHang) {
		s.readTotalsSingly(ctx, queues)
		return nil
	}
	limit := min(s.cluster.Timeout, max(minTotalsTimeout, totalsTimeFactor*listingTook, s.totalsTimeout))
	req.query, req.timeout = totalsQuery, limit
	totals, err := get(ctx, s.Client, req, func(body io.Reader) ([]model.Queue, error) {
		return s.queues.decode(body, nil, s.last.Queues)
	})
	if failureOf(err).timedOut {
		s.readTotalsSingly(ctx, queues)
		if slices.ContainsFunc(queues, s.detector.mayHang) {
			return nil
		}
		// No queue hangs, so the listing needs more time.
		s.totalsTimeout = 2 * limit
		if limit < s.cluster.Timeout {
			return nil
		}
	}
	// The listing of totals can leave out a queue, which would look like a deletion. So only its numbers are used.
	totals = SortQueues(totals)
	for i := range queues {
		if total := FindQueue(totals, queues[i].ID); total != nil {
			queues[i].Stats.Ready, queues[i].Stats.Unacked = total.Stats.Ready, total.Stats.Unacked
			if s.next.Broker.Version.AtLeast(4, 3) {
				queues[i].Stats.Delayed = total.Stats.Delayed
			}
		}
	}
	return err
}

// readTotalsSingly leaves the depth unknown for a queue that does not answer at once, and has the detector check it.
func (s sweep) readTotalsSingly(ctx context.Context, queues []model.Queue) {
	deadline, failures := time.Now().Add(s.cluster.Timeout), 0
	for i := 0; i < len(queues) && failures < maxSingleFailures && time.Now().Before(deadline); i++ {
		q := &queues[i]
		if q.Type == model.Stream || q.Stats.Down() || s.detector.mayHang(*q) {
			continue
		}
		start, hungBefore := time.Now(), s.hangs.elapsed()
		totals, failed := s.readQueue(ctx, q.ID, totalsQuery, singleTimeout)
		answered, timedOut := failed == nil || isNotFound(failed), failed != nil && failed.timedOut
		usageOf(ctx).record(max(0, time.Since(start)-(s.hangs.elapsed()-hungBefore)), answered, timedOut)
		q.Stats.Ready, q.Stats.Unacked = totals.Ready, totals.Unacked
		if !answered {
			failures++
		}
		if timedOut && q.Type == model.Classic {
			s.detector.suspect(q.ID)
		}
	}
}

type queueTotals struct {
	Ready   model.Count `json:"messages_ready"`
	Unacked model.Count `json:"messages_unacknowledged"`
}

// readQueue requests one queue at the current address. It does not fail over, because the cause may be the queue.
func (c *Client) readQueue(
	ctx context.Context, id model.QueueID, query string, timeout time.Duration,
) (totals queueTotals, _ *failure) {
	if hasDotSegment([]string{id.Vhost, id.Name}) {
		return totals, nil
	}
	req := request{path: joinPath("queues", id.Vhost, id.Name), query: query, timeout: timeout}
	failed := c.sendTo(ctx, c.urls.All[c.urls.Current.Load()], req, func(call *call) error {
		decoded, err := fetch(call, decodeObject[queueTotals])
		if err == nil {
			totals = decoded
		}
		return err
	})
	return totals, failed
}
