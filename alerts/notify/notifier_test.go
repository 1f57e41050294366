package notify

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/historytest"
)

// running is a real Notifier with its goroutines. In a synctest bubble its clock is fake.
type running struct {
	*Notifier
	tracker *tracker.Tracker
	stop    func()
	log     bytes.Buffer

	mu    sync.Mutex
	posts []sentPost
	// restores holds the number of subjects in each call of Options.Restore.
	restores []int
	// answer may fail or delay a post.
	answer func(context.Context, Post) error
}

func start(t testing.TB, options Options) *running {
	r := &running{}
	options.Log = slog.New(slog.NewTextHandler(&r.log, nil))
	options.Describe = func(post Post) string { return sentPost{Post: post, receiver: model.SlackChannel}.String() }
	options.NewSender = func(_ model.Routing, receiver model.Receiver) (Sender, error) {
		if receiver.Channel == "" {
			return nil, fmt.Errorf("no channel")
		}
		send := func(ctx context.Context, post Post) (MessageRef, error) { return r.receive(ctx, receiver, post) }
		return stub{receiver, send}, nil
	}
	var err error
	options.Restore = func(saved map[string]tracker.State) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.restores = append(r.restores, len(saved["prod"].Subjects))
	}
	r.Notifier, err = NewNotifier(options)
	check(t, err)
	r.tracker = tracker.New(r.Saved("prod").Tracker)
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { r.Run(ctx) })
	r.stop = func() { cancel(); done.Wait() }
	t.Cleanup(r.stop)
	return r
}

func (r *running) receive(ctx context.Context, receiver model.Receiver, post Post) (MessageRef, error) {
	r.mu.Lock()
	answer := r.answer
	r.mu.Unlock()
	if answer != nil {
		if err := answer(ctx, post); err != nil {
			return MessageRef{}, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if post.Kind != Refreshed {
		r.posts = append(r.posts, sentPost{Post: post, receiver: receiver.Kind})
	}
	return MessageRef{Channel: receiver.Channel, Timestamp: fmt.Sprint(len(r.posts))}, nil
}

func (r *running) answering(answer func(context.Context, Post) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func (r *running) breach(findings ...model.Finding) {
	for _, f := range findings {
		r.tracker.Observe(time.Now(), verdict(f.Subject, f))
	}
	r.publish()
}

func (r *running) end(subject model.Subject) {
	r.tracker.End(time.Now(), subject, model.Recovered)
	r.publish()
}

func (r *running) publish() {
	r.tracker.Fold()
	r.Publish("prod", Update{Incidents: r.tracker.Incidents(), Tracker: r.tracker.State(), Swept: true})
}

// postsAfter lets the fake clock run, and returns all posts so far.
func (r *running) postsAfter(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return fmt.Sprint(r.posts)
}

// slowStore takes ten seconds over each write.
type slowStore struct{ memoryStore }

func (s *slowStore) Write(ctx context.Context, epoch int64, batch map[string][]byte) error {
	time.Sleep(10 * time.Second)
	return s.memoryStore.Write(ctx, epoch, batch)
}

func TestAnOpeningIsNotDelayedByASlowDiskOrAnotherChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, Options{Store: &slowStore{}, Routing: routing()})
		r.answering(func(ctx context.Context, post Post) error {
			if post.Owner == "search" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		r.breach(breach(model.Backlog, queue("index"), ownedBy("search")))
		r.postsAfter(2 * time.Second)
		r.breach(breach(model.Backlog, orders))
		equal(t, "a moment later", r.postsAfter(saveTimeout), "[payments opened orders]")
	})
}

func TestAPostUnderWayAtShutdownIsRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := Options{Store: &memoryStore{}, Routing: routing()}
		r := start(t, options)
		r.answering(func(ctx context.Context, _ Post) error {
			time.Sleep(time.Second)
			return ctx.Err()
		})
		r.breach(breach(model.Backlog, orders))
		progress := []model.Progress{{Stuck: time.Hour}}
		r.Publish("prod", Update{Incidents: r.tracker.Incidents(), Tracker: r.tracker.State(), Progress: progress})
		r.postsAfter(0)
		r.stop()

		r = start(t, options)
		equal(t, "progress", r.Saved("prod").Progress[0].Stuck, time.Hour)
		r.publish()
		equal(t, "after the restart", r.postsAfter(time.Minute), "[]")
		r.Forget("prod")
		equal(t, "once forgotten", r.postsAfter(time.Minute), "[payments resolved orders]")
	})
}

func TestEveryOpeningAndResolutionIsLoggedOnceAndShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		past := historytest.New(time.Now())
		r := start(t, Options{Routing: routing(owner("search")), History: past})
		index := queue("index")
		for range 3 {
			growing := breach(model.Backlog, orders, value(float64(time.Now().Unix())))
			r.breach(growing, breach(model.Stalled, index, ownedBy("search")))
			r.postsAfter(time.Minute)
		}
		r.end(index)
		equal(t, "sent", r.postsAfter(time.Minute), "[payments opened orders]")
		recent, err := past.Notifications(t.Context(), "", 10)
		check(t, err)
		equal(t, "on the page", fmt.Sprint(len(recent), recent[0].Text, recent[0].Receiver), "3search resolved index")
		r.stop()
		lines := strings.Split(strings.TrimSpace(r.log.String()), "\n")
		equal(t, r.log.String(), len(lines), 3)
		contains(t, lines[1], `level=WARN msg="incident opened" owner=payments rule=backlog subject=orders `+
			`severity=warning summary="backlog on orders"`)
		contains(t, lines[2], `msg="incident resolved" owner=search rule=stalled subject=index ending=recovered lasted=3m`)
	})
}

func TestStatusShowsAFailingLedgerAndReceiverUntilTheyRecover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memoryStore{full: true}
		r := start(t, Options{Store: store, Routing: routing()})
		r.answering(func(context.Context, Post) error { return &SendError{Reason: "HTTP 503"} })
		r.breach(breach(model.Backlog, orders))
		r.postsAfter(2 * time.Minute)
		status := r.Status()
		contains(t, status.LedgerProblem, "no space left")
		want := model.ReceiverStatus{Owner: "payments", Kind: model.SlackChannel, Failed: 8, Pending: 1, Problem: "HTTP 503"}
		equal(t, "receiver", status.Receivers[0], want)
		equal(t, "heartbeat", r.healthy(), false)

		r.answering(nil)
		equal(t, "with the disk still full", r.postsAfter(time.Minute), "[payments opened orders]")
		equal(t, "heartbeat", r.healthy(), true)
		store.mu.Lock()
		store.full = false
		store.mu.Unlock()
		r.postsAfter(time.Minute)
		status = r.Status()
		receiver := status.Receivers[0]
		got := fmt.Sprint(status.LedgerProblem, receiver.Problem, receiver.Pending, status.LedgerEntries)
		equal(t, "recovered", got, "0 8")
	})
}

func TestSilencesAndAcknowledgementsShowAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, Options{Routing: routing()})
		r.breach(breach(model.Backlog, orders))
		check(t, r.Acknowledge(orders.Key(), "", "ana", ""))
		s, err := r.Silence(model.Silence{Selector: allOrders, Reason: "migration", Ends: time.Now().Add(time.Hour)})
		check(t, err)
		incident := r.Annotate(r.tracker.Incidents())[0]
		equal(t, "annotated", incident.Acknowledged.By+" "+incident.SilencedBy.ID, "ana "+r.Status().Silences[0].ID)
		equal(t, "the tracker's own is untouched", r.tracker.Incidents()[0].SilencedBy, nil)
		check(t, r.Unsilence(s.ID))
		equal(t, "silences", len(r.Status().Silences), 0)
	})
}

func TestAReloadIsAllOrNothingAndRestartsTheSocketOnlyForANewApp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started, stopped atomic.Int32
		r := start(t, Options{Routing: routing(), Lead: func(ctx context.Context) {
			started.Add(1)
			<-ctx.Done()
			stopped.Add(1)
		}})
		noChannel := model.Owner{Name: "search", Notify: true, Receivers: []model.Receiver{{Kind: model.SlackChannel}}}
		broken := routing(owner("payments"), noChannel)
		contains(t, fmt.Sprint(r.Configure(broken)), `owner "search": slack: no channel`)
		r.breach(breach(model.Backlog, orders))
		check(t, r.Configure(routing()))
		equal(t, "posts", r.postsAfter(time.Minute), "[payments opened orders]")
		rotated := routing()
		rotated.Slack.AppToken = "new"
		check(t, r.Configure(rotated))
		r.postsAfter(time.Minute)
		equal(t, "started, stopped", fmt.Sprint(started.Load(), stopped.Load()), "2 1")
	})
}

// storm is 5,000 incidents of 20 owners.
func storm() (config model.Routing, findings []model.Finding) {
	for i := range 20 {
		config.Owners = append(config.Owners, owner(fmt.Sprint("team", i), model.SlackChannel))
	}
	for i := range 5000 {
		findings = append(findings, breach(model.Backlog, queue(fmt.Sprint("q", i)), ownedBy(config.Owners[i%20].Name)))
	}
	config.DefaultOwner = "team0"
	return config, findings
}

// countPosted counts the incidents in all posts, and the posts of the owner who got the most.
func (r *running) countPosted() (incidents, maxPosts int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	posts := map[string]int{}
	for _, post := range r.posts {
		incidents += len(post.Incidents)
		posts[post.Owner]++
		maxPosts = max(maxPosts, posts[post.Owner])
	}
	return incidents, maxPosts
}

func TestAStormIsPostedWithinTenSecondsInFewMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config, findings := storm()
		r := start(t, Options{Store: &memoryStore{}, Routing: config})
		for some := range slices.Chunk(findings, 250) {
			r.breach(some...)
			r.postsAfter(250 * time.Millisecond)
		}
		r.postsAfter(5 * time.Second)
		if incidents, posts := r.countPosted(); incidents != len(findings) || posts > 5 {
			t.Fatalf("%d incidents posted, in up to %d messages for each owner", incidents, posts)
		}
	})
}
