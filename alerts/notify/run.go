package notify

import (
	"context"
	"sync"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// passPeriod is the longest between two passes, which is how late a reminder can be.
	passPeriod  = time.Second
	sendTimeout = 30 * time.Second
	// sendGrace lets posts under way finish at shutdown, so that they are recorded and not repeated.
	sendGrace = 3 * time.Second
	// After a pass the loop rests for restFactor times as long, so that a storm cannot take a whole core.
	restFactor  = 3
	longestRest = 200 * time.Millisecond
)

// Run sends posts and saves the ledger until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	var background, sends sync.WaitGroup
	sendCtx, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	if n.keeper != nil {
		background.Go(func() { n.keeper.run(ctx) })
	}
	background.Go(func() { n.beat(ctx) })

	var lead leadership
	for ctx.Err() == nil {
		began := time.Now()
		jobs, wake := n.pass(began)
		for _, j := range jobs {
			sends.Go(func() { n.send(sendCtx, j) })
		}
		rest := min(restFactor*time.Since(began), longestRest)
		n.writeLog()
		lead.follow(ctx, n, &background)
		if rest >= time.Millisecond {
			time.Sleep(rest)
		}
		select {
		case <-ctx.Done():
		case <-n.wake:
		case <-time.After(time.Until(wake)):
		}
	}

	defer time.AfterFunc(sendGrace, abort).Stop()
	sends.Wait()
	background.Wait()
	n.locked(func(*planner) { n.takeMail(time.Now()) })
	n.writeLog()
	if n.keeper != nil {
		n.keeper.report(n.keeper.step(context.WithoutCancel(ctx), true))
	}
}

// pass works out the jobs to start, and when the next pass is due.
func (n *Notifier) pass(now time.Time) (jobs []*job, wake time.Time) {
	n.locked(func(p *planner) {
		n.takeMail(now)
		if !n.unsureOfLead(now) {
			jobs, wake = p.next(now)
		}
		switch {
		case n.keeper == nil:
			p.batch(now, false)
			clear(p.desk.changed)
		case len(p.touched) > 0 || len(p.changed) > 0 || len(p.desk.changed) > 0:
			signal(n.save)
		}
		n.show(now)
	})
	if latest := now.Add(passPeriod); wake.IsZero() || wake.After(latest) {
		wake = latest
	}
	return jobs, wake
}

// unsureOfLead holds posts back after the process was suspended, until the
// shared store has said whether another replica took over meanwhile.
func (n *Notifier) unsureOfLead(now time.Time) bool {
	if n.keeper == nil || n.keeper.shared == nil {
		return false
	}
	// The monotonic clock stands still while the whole machine sleeps.
	if !n.passed.IsZero() && now.Round(0).Sub(n.passed) > leadTimeout {
		n.resumed = now
	}
	n.passed = now.Round(0)
	return n.polled.Before(n.resumed) && now.Sub(n.resumed) < leadTimeout
}

func (n *Notifier) writeLog() {
	var entries []entry
	n.locked(func(*planner) { entries, n.entries = n.entries, nil })
	for _, e := range entries {
		e.write(n.log)
	}
}

func (n *Notifier) send(ctx context.Context, j *job) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	ref, err := j.route.sender.Send(ctx, j.post)
	var before, after string
	n.locked(func(p *planner) {
		before = j.route.status.Problem
		p.record(time.Now(), j, ref, err)
		after = j.route.status.Problem
	})
	signal(n.save)
	switch attrs := []any{"owner", j.route.owner.Name, "receiver", j.route.receiver.Kind, "post", j.post.Kind}; {
	case err == nil && before != after:
		n.log.Info("posts are accepted again", attrs...)
	case before != after:
		n.log.Error("a post failed, and will be tried again", append(attrs, "error", err)...)
	case err != nil:
		n.log.Debug("a post failed", append(attrs, "error", err)...)
	}
	if err == nil && j.kind != Refreshed {
		n.remember(j)
	}
	signal(n.wake)
}

// leadership runs Options.Lead while this replica notifies.
type leadership struct {
	stop context.CancelFunc
	app  model.SlackApp
}

func (l *leadership) follow(ctx context.Context, n *Notifier, running *sync.WaitGroup) {
	now := n.shown.Load()
	if l.stop != nil && (!now.status.Leader || now.routing.Slack != l.app) {
		l.stop()
		l.stop = nil
		if !now.status.Leader {
			n.log.Info("another replica notifies now")
		}
	}
	if l.stop != nil || !now.status.Leader {
		return
	}
	ctx, l.stop = context.WithCancel(ctx)
	l.app = now.routing.Slack
	if n.keeper != nil && n.keeper.shared != nil {
		n.log.Info("this replica notifies now")
	}
	if n.options.Lead != nil {
		running.Go(func() { n.options.Lead(ctx) })
	}
}
