package notify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/tracker"

	"github.com/thumper/thumper/model"
)

// monday is when every story begins.
var monday = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

const poll = 5 * time.Second

var orders = queue("orders")

func queue(name string) model.Subject {
	return model.Subject{Kind: model.QueueSubject, Cluster: "prod", Vhost: "/", Name: name}
}

func node(name string) model.Subject {
	return model.Subject{Kind: model.NodeSubject, Cluster: "prod", Name: name}
}

var wholeCluster = model.Subject{Kind: model.ClusterSubject, Cluster: "prod", Name: "prod"}

type option func(*model.Finding)

// breach is a warning that fires at once and resolves after a minute. It is payments' on a queue, else platform's.
func breach(rule model.Rule, subject model.Subject, options ...option) model.Finding {
	f := model.Finding{
		Rule: rule, Subject: subject, Owner: "platform", Severity: model.Warning, Summary: rule.String() + " on " + subject.Name,
		Fix: "Look.", Value: 1, Unit: model.Messages, ResolveAfter: time.Minute,
	}
	switch subject.Kind {
	case model.QueueSubject:
		f.Owner, f.Vhost, f.Queue = "payments", subject.Vhost, subject.Name
	case model.NodeSubject:
		f.Node = subject.Name
	}
	for _, apply := range options {
		apply(&f)
	}
	return f
}

func critical(f *model.Finding)     { f.Severity = model.Critical }
func audited(f *model.Finding)      { f.Audit = true }
func uncovered(f *model.Finding)    { f.Uncovered, f.Owner = true, "platform" }
func after(d time.Duration) option  { return func(f *model.Finding) { f.For = d } }
func ownedBy(owner string) option   { return func(f *model.Finding) { f.Owner = owner } }
func value(v float64) option        { return func(f *model.Finding) { f.Value = v } }
func hostedOn(node string) option   { return func(f *model.Finding) { f.Host = node } }
func arrivedAt(at time.Time) option { return func(f *model.Finding) { f.LastArrival = at } }

func verdict(subject model.Subject, breaches ...model.Finding) model.Judgement {
	return model.Judgement{Subject: subject, Judged: model.AllRules, Breaches: breaches, StaleAfter: 3 * poll}
}

func owner(name string, kinds ...model.ReceiverKind) model.Owner {
	o := model.Owner{Name: name, Notify: true}
	for _, kind := range kinds {
		o.Receivers = append(o.Receivers, model.Receiver{Kind: kind, Channel: name})
	}
	return o
}

func routing(owners ...model.Owner) model.Routing {
	r := model.Routing{Owners: owners, DefaultOwner: "platform"}
	for _, name := range []string{"payments", "search", "platform"} {
		if _, ok := r.Owner(name); !ok {
			r.Owners = append(r.Owners, owner(name, model.SlackChannel))
		}
	}
	return r
}

// stub has the traits of the real sender of its kind.
type stub struct {
	receiver model.Receiver
	send     func(context.Context, Post) (MessageRef, error)
}

func (s stub) Send(ctx context.Context, post Post) (MessageRef, error) { return s.send(ctx, post) }

func (s stub) Traits() Traits {
	traits := map[model.ReceiverKind]Traits{
		model.SlackChannel: {Pace: time.Second, Threads: true},
		model.SlackWebhook: {Pace: time.Second},
		model.PagerDuty:    {Pace: time.Second / 2, Stateful: true, Pages: true, MaxIncidents: 1},
		model.Alertmanager: {Stateful: true, MaxIncidents: 250, Resend: time.Minute},
	}[s.receiver.Kind]
	traits.RateLimitKey = string(s.receiver.Kind) + s.receiver.Channel
	return traits
}

type memoryStore struct {
	mu      sync.Mutex
	records map[string][]byte
	full    bool
	// written counts the records in all batches.
	written int
}

func (s *memoryStore) Load(_ context.Context, prefix string) (map[string][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := maps.Clone(s.records)
	maps.DeleteFunc(records, func(key string, _ []byte) bool { return !strings.HasPrefix(key, prefix) })
	return records, nil
}

func (s *memoryStore) Write(_ context.Context, _ int64, batch map[string][]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.full {
		return errors.New("no space left on device")
	}
	if s.records == nil {
		s.records = map[string][]byte{}
	}
	maps.Copy(s.records, batch)
	maps.DeleteFunc(s.records, func(_ string, value []byte) bool { return value == nil })
	s.written += len(batch)
	return nil
}

func (s *memoryStore) Close() error { return nil }

// heard is a post that a receiver accepted.
type heard struct {
	Post
	receiver model.ReceiverKind
	ref      MessageRef
}

// String reads like "payments opened! orders", where ! is a mention.
func (h heard) String() string {
	text := h.Owner
	if h.receiver != model.SlackChannel {
		text += "/" + string(h.receiver)
	}
	text += " " + string(h.Kind)
	if h.Mention {
		text += "!"
	}
	switch n := len(h.Incidents); {
	case h.Kind == AuditDigest:
		return fmt.Sprintf("%s +%d -%d", text, len(h.Audit), h.Fixed)
	case n > 3:
		return fmt.Sprintf("%s ×%d", text, n)
	}
	for _, incident := range h.Incidents {
		text += " " + incident.Subject.Name
	}
	return text
}

// world runs the real tracker, planner and writer on a fake clock, against receivers that do as answer says.
type world struct {
	t       testing.TB
	now     time.Time
	routing model.Routing
	store   Store
	// truth is what the rules would find; a subject that is not in it is not judged.
	truth map[model.Subject][]model.Finding
	blind bool

	tracker *tracker.Tracker
	planner *planner
	writer  *writer
	swept   bool
	entries []entry

	// answer fails a post; accepted says whether it arrived all the same.
	answer func(*job) (accepted bool, err error)
	// dies is asked between any two steps; saved is called after each write.
	dies       func() bool
	saved      func()
	savesFirst func() bool

	posts, edits []heard
	read         int
}

func newWorld(t testing.TB, owners ...model.Owner) *world {
	w := &world{t: t, now: monday, routing: routing(owners...), store: &memoryStore{}, truth: map[model.Subject][]model.Finding{}}
	w.restart()
	return w
}

// restart is kill -9 and a new start.
func (w *world) restart() {
	w.planner, w.writer = newPlanner(w.now), newWriter(w.store)
	w.reload()
	w.restoreAs(leading, false)
	w.tracker, w.swept = tracker.New(w.planner.cluster("prod").Tracker), false
}

func (w *world) restoreAs(as role, shared bool) {
	l, err := w.writer.load(context.Background(), "")
	check(w.t, err)
	w.planner.restore(w.now, l, as, shared)
	w.planner.durable = as == leading
}

func (w *world) reload() {
	routes, err := newRoutes(w.routing, func(_ model.Routing, r model.Receiver) (Sender, error) { return stub{receiver: r}, nil })
	check(w.t, err)
	w.planner.configure(w.routing, routes)
}

// set replaces what breaches on the findings' subject.
func (w *world) set(findings ...model.Finding) { w.truth[findings[0].Subject] = findings }

func (w *world) heal(subjects ...model.Subject) {
	for subject := range w.truth {
		if len(subjects) == 0 || slices.Contains(subjects, subject) {
			w.truth[subject] = nil
		}
	}
}

// run goes on for a while, in longer steps if that is long.
func (w *world) run(d time.Duration) {
	step := poll
	if d > 2*time.Hour {
		step = 10 * time.Minute
	}
	for end := w.now.Add(d); w.now.Before(end); {
		w.step(step)
	}
}

// step is one sweep, and the posts of the time until the next. It returns early if the process dies.
func (w *world) step(length time.Duration) {
	end := w.now.Add(length)
	defer func() { w.now = end }()
	w.sweep(length)
	for {
		w.planner.reconcile(w.now)
		jobs, wake := w.planner.next(w.now)
		// Saving runs beside sending, so it may come first or last.
		if w.died() || w.savesFirst != nil && w.savesFirst() && !w.save() {
			return
		}
		for _, j := range jobs {
			if !w.send(j) {
				return
			}
		}
		written := w.planner.written
		unsaved := len(w.planner.touched) > 0
		if !w.save() {
			return
		}
		if len(jobs) > 0 || unsaved && written != w.planner.written {
			continue
		}
		if wake.IsZero() || !wake.Before(end) {
			return
		}
		w.now = wake
	}
}

// noVerdict is what the rules say of a subject while its source fails.
func noVerdict(subject model.Subject) model.Judgement {
	return model.Judgement{Subject: subject, Judged: model.AllRules, Unknown: model.AllRules}
}

func (w *world) sweep(period time.Duration) {
	w.tracker.Restore(w.planner.takeOver(w.now)["prod"])
	if w.blind {
		for _, subject := range w.tracker.Subjects() {
			w.tracker.Observe(w.now, noVerdict(subject))
		}
	} else {
		for _, subject := range slices.SortedFunc(maps.Keys(w.truth), model.Subject.Compare) {
			j := verdict(subject, w.truth[subject]...)
			j.StaleAfter = 3 * period
			w.tracker.Observe(w.now, j)
		}
	}
	w.tracker.Fold()
	if w.tracker.TakeChanged() || !w.swept {
		w.swept = w.swept || !w.blind
		u := Update{Incidents: w.tracker.Incidents(), Audit: w.tracker.Audit(), Tracker: w.tracker.State(), Swept: w.swept}
		w.entries = append(w.entries, w.planner.take(w.now, "prod", u)...)
	}
}

func (w *world) died() bool {
	if w.dies == nil || !w.dies() {
		return false
	}
	w.restart()
	return true
}

func (w *world) send(j *job) (alive bool) {
	accepted, err := true, error(nil)
	if w.answer != nil {
		accepted, err = w.answer(j)
	}
	h := heard{Post: j.post, receiver: j.route.receiver.Kind}
	if j.route.traits.Threads {
		h.ref = MessageRef{Channel: j.route.address, Timestamp: fmt.Sprint(len(w.posts))}
	}
	switch {
	case accepted && j.edited != nil:
		w.edits = append(w.edits, h)
	case accepted:
		w.posts = append(w.posts, h)
	}
	if w.died() {
		return false
	}
	w.planner.record(w.now, j, h.ref, err)
	return !w.died()
}

func (w *world) save() (alive bool) {
	p := w.planner
	batch := p.batch(w.now, false)
	if p.role == following {
		return true
	}
	batch[formatKey] = format
	maps.Copy(batch, p.desk.changed)
	clear(p.desk.changed)
	check(w.t, w.writer.queue(batch))
	p.durable = w.writer.flush(context.Background(), 1) == nil
	if p.durable {
		p.written = p.batches
		if w.saved != nil {
			w.saved()
		}
	}
	return !w.died()
}

// expect checks the posts since it was last called, edits apart, and returns them.
func (w *world) expect(want ...string) []heard {
	w.t.Helper()
	posts := w.posts[w.read:]
	w.read = len(w.posts)
	var got []string
	for _, h := range posts {
		got = append(got, h.String())
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("after %s the posts are\n%q, want\n%q", w.now.Sub(monday), got, want)
	}
	return posts
}

// fail makes every post to an owner fail; "" is all owners.
func (w *world) fail(owner string, failure SendError) {
	w.answer = func(j *job) (bool, error) {
		if owner == "" || j.post.Owner == owner {
			return false, &failure
		}
		return true, nil
	}
}

// many makes n queues breach a rule, and returns them.
func (w *world) many(n int, rule model.Rule, options ...option) (subjects []model.Subject) {
	for range n {
		subjects = append(subjects, queue(fmt.Sprintf("q%05d", len(w.truth))))
		w.set(breach(rule, subjects[len(subjects)-1], options...))
	}
	return subjects
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("%q lacks %q", text, want)
	}
}
