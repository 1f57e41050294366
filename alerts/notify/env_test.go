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

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
)

// monday is when every test begins.
var monday = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

const poll = 5 * time.Second

// fixedRecords are in every ledger: the format, the process starts, and one for each of the three owners.
const fixedRecords = 5

var orders = queue("orders")

func queue(name string) model.Subject {
	return model.Subject{Kind: model.QueueSubject, Cluster: "prod", Vhost: "/", Name: name}
}

func node(name string) model.Subject {
	return model.Subject{Kind: model.NodeSubject, Cluster: "prod", Name: name}
}

var wholeCluster = model.Subject{Kind: model.ClusterSubject, Cluster: "prod", Name: "prod"}

type option func(*model.Finding)

// breach is a warning that fires at once and resolves after a minute.
// Its owner is payments on a queue, and otherwise platform.
func breach(rule model.Rule, subject model.Subject, options ...option) model.Finding {
	f := model.Finding{
		Rule: rule, Subject: subject, Owner: "platform", Severity: model.Warning, ResolveAfter: time.Minute,
		Summary: rule.String() + " on " + subject.Name, Fix: "Look.", Value: 1, Unit: model.Messages,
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
		o.Receivers = append(o.Receivers, receiverAt(kind, name))
	}
	return o
}

func receiverAt(kind model.ReceiverKind, address string) model.Receiver {
	switch kind {
	case model.SlackChannel:
		return model.Receiver{Kind: kind, Channel: address}
	case model.PagerDuty:
		return model.Receiver{Kind: kind, RoutingKey: model.Secret(address)}
	}
	return model.Receiver{Kind: kind, URLs: []model.Secret{model.Secret(address)}}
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
		model.JSONWebhook:  {Pace: time.Second, Program: true},
		model.PagerDuty:    {Pace: time.Second / 2, Stateful: true, Pages: true, MaxIncidents: 1},
		model.Alertmanager: {Stateful: true, MaxIncidents: 250, Resend: time.Minute},
	}[s.receiver.Kind]
	traits.RateLimitKey = string(s.receiver.Kind) + addressOf(s.receiver)
	return traits
}

type memoryStore struct {
	mu      sync.Mutex
	records map[string][]byte
	full    bool
	// written counts the records in all batches.
	written int
	// lastBatch is the size of the latest batch, even if it failed.
	lastBatch int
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
	s.lastBatch = len(batch)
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

// sentPost is a post that a receiver accepted.
type sentPost struct {
	Post
	receiver model.ReceiverKind
	address  string
	ref      MessageRef
}

// String reads like "payments opened! orders", where ! is a mention.
func (h sentPost) String() string {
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

// env runs the real tracker, planner and writer on a fake clock, with receivers that respond as answer says.
type env struct {
	t       testing.TB
	now     time.Time
	routing model.Routing
	store   store.Store
	// breaches is what the rules would find; a subject that is not in it is not judged.
	breaches map[model.Subject][]model.Finding
	blind    bool

	tracker  *tracker.Tracker
	planner  *planner
	writer   *store.Writer
	swept    bool
	logLines int

	// answer fails a post; accepted says whether it arrived anyway.
	answer func(*job) (accepted bool, err error)
	// delay is how long a request takes. Those in flight are in slow, the next to end first.
	delay func(*job) time.Duration
	slow  []slowRequest
	// dies is asked between any two steps; saved is called after each write.
	dies       func() bool
	saved      func()
	savesFirst func() bool

	posts, edits []sentPost
	// deleted are the messages that someone has deleted.
	deleted map[MessageRef]bool
	read    int
}

type slowRequest struct {
	*job
	ends time.Time
}

func newEnv(t testing.TB, owners ...model.Owner) *env {
	e := &env{t: t, now: monday, routing: routing(owners...), store: &memoryStore{}}
	e.breaches = map[model.Subject][]model.Finding{}
	e.restart()
	return e
}

func (e *env) memory() *memoryStore { return e.store.(*memoryStore) }

// restart is kill -9 and a new start.
func (e *env) restart() {
	e.slow = nil
	e.planner, e.writer = newPlanner(e.now, newStub), store.NewWriter(e.store)
	e.reload()
	e.tracker, e.swept = tracker.New(tracker.State{}), false
	e.restoreAs(leading, false)
}

func (e *env) restoreAs(as role, shared bool) {
	records, err := e.writer.Load(context.Background(), "")
	check(e.t, err)
	l, err := decodeLedger(records)
	check(e.t, err)
	check(e.t, e.planner.silences.Restore(records))
	e.planner.restore(e.now, l, as, shared)
	e.tracker.Restore(e.planner.takeOver(e.now)["prod"])
}

func newStub(_ model.Routing, r model.Receiver) (Sender, error) { return stub{receiver: r}, nil }

func (e *env) reload() {
	e.routing.ConfigNumber++
	recipients, err := newRecipients(e.routing, newStub)
	check(e.t, err)
	e.planner.configure(e.now, e.routing, recipients)
}

// set replaces what breaches on the findings' subject.
func (e *env) set(findings ...model.Finding) { e.breaches[findings[0].Subject] = findings }

func (e *env) recover(subjects ...model.Subject) {
	for subject := range e.breaches {
		if len(subjects) == 0 || slices.Contains(subjects, subject) {
			e.breaches[subject] = nil
		}
	}
}

// run advances the clock, in longer steps if d is long.
func (e *env) run(d time.Duration) {
	step := poll
	if d > 2*time.Hour {
		step = 10 * time.Minute
	}
	for end := e.now.Add(d); e.now.Before(end); {
		e.step(step)
	}
}

// step is one sweep, and the posts of the time until the next. It returns early if the process dies.
func (e *env) step(length time.Duration) {
	end := e.now.Add(length)
	defer func() { e.now = end }()
	e.sweep(length)
	e.planner.pruneSilences(e.now)
	for {
		for len(e.slow) > 0 && !e.slow[0].ends.After(e.now) {
			j := e.slow[0].job
			if e.slow = e.slow[1:]; !e.send(j) {
				return
			}
		}
		e.planner.reconcile(e.now)
		jobs, wake := e.planner.startJobs(e.now)
		// Saving runs beside sending, so it may come first or last.
		if e.died() || e.savesFirst != nil && e.savesFirst() && !e.save() {
			return
		}
		for _, j := range jobs {
			if !e.delayed(j) && !e.send(j) {
				return
			}
		}
		if len(e.slow) > 0 {
			wake = earliest(wake, e.slow[0].ends)
		}
		written := e.planner.savedBatch
		unsaved := len(e.planner.changedDeliveries) > 0
		if !e.save() {
			return
		}
		if len(jobs) > 0 || unsaved && written != e.planner.savedBatch {
			continue
		}
		if wake.IsZero() || !wake.Before(end) {
			return
		}
		e.now = wake
	}
}

func (e *env) delayed(j *job) bool {
	if e.delay == nil {
		return false
	}
	delay := e.delay(j)
	if delay > 0 {
		e.slow = append(e.slow, slowRequest{j, e.now.Add(delay)})
		slices.SortStableFunc(e.slow, func(a, b slowRequest) int { return a.ends.Compare(b.ends) })
	}
	return delay > 0
}

// sentTo returns the job's post with the place that its sender sends to.
func sentTo(j *job) sentPost {
	h := sentPost{Post: j.post, receiver: j.receiver}
	if s, ok := j.sender.(stub); ok {
		h.address = addressOf(s.receiver)
	}
	return h
}

// noVerdict is what the rules say of a subject while its source fails.
func noVerdict(subject model.Subject) model.Judgement {
	return model.Judgement{Subject: subject, Judged: model.AllRules, Unknown: model.AllRules}
}

func (e *env) sweep(period time.Duration) {
	e.tracker.ConfigNumber = e.routing.ConfigNumber
	if e.blind {
		for subject := range e.tracker.Subjects() {
			e.tracker.Observe(e.now, noVerdict(subject))
		}
	} else {
		for _, subject := range slices.SortedFunc(maps.Keys(e.breaches), model.Subject.Compare) {
			j := verdict(subject, e.breaches[subject]...)
			j.StaleAfter = 3 * period
			e.tracker.Observe(e.now, j)
		}
	}
	e.tracker.Fold()
	if e.tracker.TakeChanged() || !e.swept {
		if e.swept = e.swept || !e.blind; e.swept {
			e.tracker.MarkSwept()
		}
		u := Update{Incidents: e.tracker.Incidents(), Audit: e.tracker.Audit(), Tracker: e.tracker.State(), Swept: e.swept}
		e.planner.update(e.now, "prod", u)
		e.logLines, e.planner.logLines = e.logLines+len(e.planner.logLines), nil
	}
}

func (e *env) died() bool {
	if e.dies == nil || !e.dies() {
		return false
	}
	e.restart()
	return true
}

func (e *env) send(j *job) (alive bool) {
	accepted, err := true, error(nil)
	if e.answer != nil {
		accepted, err = e.answer(j)
	}
	h := sentTo(j)
	if j.recipient.traits.Threads {
		h.ref = MessageRef{Channel: h.address, Timestamp: fmt.Sprint(len(e.posts))}
		if j.post.Message != (MessageRef{}) && !e.deleted[j.post.Message] {
			h.ref = j.post.Message
		}
	}
	switch {
	case accepted && j.edited != nil:
		e.edits = append(e.edits, h)
	case accepted:
		e.posts = append(e.posts, h)
	}
	if e.died() {
		return false
	}
	e.planner.record(e.now, j, h.ref, err)
	return !e.died()
}

func (e *env) save() (alive bool) {
	p := e.planner
	batch := p.takeChanges(e.now, false)
	if p.role == following {
		return true
	}
	maps.Copy(batch, p.silences.TakeChanges())
	check(e.t, e.writer.Queue(batch))
	p.storeWorks = e.writer.Flush(context.Background(), 1) == nil
	if p.storeWorks {
		p.savedBatch = p.batches
		if e.saved != nil {
			e.saved()
		}
	}
	return !e.died()
}

// expect checks the posts since it was last called, without edits, and returns them.
func (e *env) expect(want ...string) []sentPost {
	e.t.Helper()
	posts := e.posts[e.read:]
	e.read = len(e.posts)
	var got []string
	for _, h := range posts {
		got = append(got, h.String())
	}
	if !slices.Equal(got, want) {
		e.t.Fatalf("after %s the posts are\n%q, want\n%q", e.now.Sub(monday), got, want)
	}
	return posts
}

// fail makes every post to an owner fail; "" is all owners.
func (e *env) fail(owner string, failure SendError) {
	e.answer = func(j *job) (bool, error) {
		if owner == "" || j.post.Owner == owner {
			return false, &failure
		}
		return true, nil
	}
}

// addQueues makes n queues breach a rule, and returns them.
func (e *env) addQueues(n int, rule model.Rule, options ...option) (subjects []model.Subject) {
	for range n {
		subjects = append(subjects, queue(fmt.Sprintf("q%05d", len(e.breaches))))
		e.set(breach(rule, subjects[len(subjects)-1], options...))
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
