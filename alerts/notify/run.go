package notify

import (
	"context"
	"sync"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

const (
	// passPeriod is the longest time between two passes, and so the most that a reminder can be late.
	passPeriod  = time.Second
	sendTimeout = 45 * time.Second
	// sendGrace lets posts in flight finish at shutdown, so that they are recorded and not repeated.
	sendGrace = 3 * time.Second
	// After a pass the loop pauses for pauseFactor times as long, so that a storm cannot use a whole core.
	pauseFactor = 3
	minPause    = time.Millisecond
	maxPause    = 200 * time.Millisecond

	pruneSilencesPeriod = time.Minute
)

// Run sends posts and saves the ledger until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { n.runPeriodicJobs(ctx) })
	running.Go(func() { n.syncer.saveOnRequest(ctx) })
	sendCtx, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()

	var lead leadership
	for ctx.Err() == nil {
		began := time.Now()
		if n.syncer.shared != nil {
			lead.detectSuspension(began)
		}
		jobs, wake := n.pass(began, lead.resumedAt)
		for _, j := range jobs {
			running.Go(func() { n.send(sendCtx, j) })
		}
		pause := min(pauseFactor*time.Since(began), maxPause)
		n.writeIncidentLog()
		n.writeHistory()
		lead.update(ctx, n, &running)
		if pause >= minPause {
			time.Sleep(pause)
		}
		select {
		case <-ctx.Done():
		case <-n.wake:
		case <-time.After(time.Until(wake)):
		}
	}

	defer time.AfterFunc(sendGrace, abort).Stop()
	running.Wait()
	n.locked(func(*planner) { n.processInbox(time.Now()) })
	n.syncer.sync(ctx, atShutdown)
	n.writeIncidentLog()
	n.writeHistory()
}

func (n *Notifier) runPeriodicJobs(ctx context.Context) {
	// An interval that starts when a run ends prevents overlaps, and is not delayed when the clock is set back.
	scheduler, err := gocron.NewScheduler(gocron.WithGlobalJobOptions(gocron.WithIntervalFromCompletion()))
	if err != nil {
		panic(err) // only an invalid option causes this
	}
	every := func(period time.Duration, task func()) {
		if _, err := scheduler.NewJob(gocron.DurationJob(period), gocron.NewTask(task)); err != nil {
			panic(err) // only an invalid period causes this
		}
	}
	client, _ := outbound.Client(model.TLS{}, heartbeatTimeout) // only a certificate can cause an error
	defer client.CloseIdleConnections()
	heartbeat := &heartbeat{n: n, client: client}
	every(heartbeatCheckPeriod, func() { heartbeat.sendIfDue(ctx) })
	every(syncPeriod, func() { n.syncer.sync(ctx, onSchedule) })
	every(pruneSilencesPeriod, func() { n.locked(func(p *planner) { p.pruneSilences(time.Now()) }) })
	if n.options.History != nil {
		every(reportCheckPeriod, func() { n.prepareReports(ctx) })
	}
	scheduler.Start()
	<-ctx.Done()
	if err := scheduler.Shutdown(); err != nil {
		n.log.Warn("a periodic job did not stop in time", "error", err)
	}
}

// pass returns the jobs to start, and when the next pass is due.
func (n *Notifier) pass(now, resumedAt time.Time) (jobs []*job, wake time.Time) {
	n.locked(func(p *planner) {
		n.processInbox(now)
		// After a suspension, wait until the store has said whether another replica took over.
		if !n.polledAt.Before(resumedAt) || now.Sub(resumedAt) >= leadTimeout {
			jobs, wake = p.startJobs(now)
			n.syncer.sending.Add(int64(len(jobs)))
		}
		if len(p.changedDeliveries) > 0 || len(p.changed) > 0 || len(p.logLines) > 0 || p.silences.HasChanges() {
			signal(n.save)
		}
		n.updateSnapshot(now)
	})
	return jobs, earliest(wake, now.Add(passPeriod))
}

func (n *Notifier) send(ctx context.Context, j *job) {
	defer n.syncer.sending.Add(-1)
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	r := j.recipient
	ref, err := j.sender.Send(ctx, j.post)
	var problemChanged bool
	n.locked(func(p *planner) {
		before, now := r.status.Problem, time.Now()
		if j.edited == nil {
			n.recordAttempt(now, j, err)
		}
		p.record(now, j, ref, err)
		problemChanged = r.status.Problem != before
	})
	signal(n.save)
	log := n.log.With("owner", j.post.Owner, "receiver", j.receiver, "post", j.post.Kind)
	switch {
	case err == nil && problemChanged:
		log.Info("posts are accepted again")
	case problemChanged:
		log.Error("a post failed, and will be tried again", "error", err)
	case err != nil:
		log.Debug("a post failed", "error", err)
	}
	if err == nil && j.kind != Refreshed {
		n.recordNotification(j)
	}
	signal(n.wake)
}

// leadership is what the send loop knows about being the leader.
type leadership struct {
	// stop ends Options.Lead, which was started for app.
	stop context.CancelFunc
	app  model.SlackApp
	// passedAt is the time of the latest pass, and resumedAt that of the first pass after a suspension.
	passedAt, resumedAt time.Time
}

// detectSuspension notices a gap between two passes in which another replica may have taken over.
func (l *leadership) detectSuspension(now time.Time) {
	wall := now.Round(0) // the monotonic clock stops while the whole machine sleeps
	if !l.passedAt.IsZero() && wall.Sub(l.passedAt) > leadTimeout {
		l.resumedAt = now
	}
	l.passedAt = wall
}

// update starts and stops Options.Lead, so that it runs while this replica notifies.
func (l *leadership) update(ctx context.Context, n *Notifier, running *sync.WaitGroup) {
	current := n.snapshot.Load()
	leader := current.status.Leader
	if l.stop != nil && (!leader || current.routing.Slack != l.app) {
		l.stop()
		l.stop = nil
		if !leader {
			n.log.Info("another replica now sends the notifications")
		}
	}
	if l.stop != nil || !leader {
		return
	}
	ctx, l.stop = context.WithCancel(ctx)
	l.app = current.routing.Slack
	if n.syncer.shared != nil {
		n.log.Info("this replica now sends the notifications")
	}
	if n.options.Lead != nil {
		running.Go(func() { n.options.Lead(ctx) })
	}
}
