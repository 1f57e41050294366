package notify

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

var simulatedKinds = []model.ReceiverKind{model.SlackChannel, model.SlackWebhook, model.PagerDuty}

// feed is what one owner receives about one subject on one receiver.
type feed struct {
	owner    string
	receiver model.ReceiverKind
	subject  model.Subject
}

// feedState is what a feed shows, and how many duplicate posts are acceptable there.
type feedState struct {
	open, everOpen bool
	allowedRepeats int
	// confirmed means that the latest opening or resolution is known to have arrived.
	// Once that is recorded, no repeat is allowed.
	confirmed bool
	// unsavedOpening is an opening sent while the disk was full. If we crash before
	// there is room, it is lost: no later process knows to resolve it.
	unsavedOpening, lost bool
	// unsavedResolution is a resolution sent while the disk was full. If we crash before there is room,
	// it is rolledBack: the ledger says open, so a reopening is not posted until the next resolution.
	unsavedResolution, rolledBack bool
}

// simulation injects faults into an env, and checks only what its receivers accept.
type simulation struct {
	*env
	random   *rand.Rand
	subjects []model.Subject
	owners   map[model.Subject]string
	feeds    map[feed]*feedState
	// due holds, for any owner, what has fired and is not posted yet; true once the ledger has it.
	due     map[feed]bool
	wasOpen map[model.Subject]bool
	// healthy holds the rules that each subject was seen not to breach at each time.
	healthy map[subjectAt]model.RuleSet
	// unrecorded are the feeds of posts since the last write.
	unrecorded []feed
	faulty     bool
	outage     int
	trace      []string
	counts     *counts
}

type counts struct{ crashes, failures, posts, duplicates int }

func TestEveryIncidentIsPostedThroughCrashesAndFaults(t *testing.T) {
	var sum counts
	for seed := range uint64(1000) {
		simulate(t, seed, &sum)
	}
	t.Logf("%+v", sum)
	if sum.crashes < 1000 || sum.failures < 1000 || sum.duplicates == 0 {
		t.Fatal("the simulation has too few faults to prove anything")
	}
}

func simulate(t *testing.T, seed uint64, sum *counts) {
	s := &simulation{
		env: newEnv(t, owner("payments", simulatedKinds...), owner("search", simulatedKinds...)), counts: sum,
		random: rand.New(rand.NewPCG(seed, 1)), subjects: []model.Subject{queue("a"), queue("b"), queue("c")}, faulty: true,
		owners: map[model.Subject]string{}, feeds: map[feed]*feedState{}, due: map[feed]bool{},
		wasOpen: map[model.Subject]bool{}, healthy: map[subjectAt]model.RuleSet{},
	}
	s.logf("seed %d", seed)
	s.answer, s.saved = s.receive, s.recorded
	s.savesFirst = func() bool { return s.random.IntN(2) == 0 }
	crashRate := []float64{0, 0.003, 0.01, 0.04}[seed%4]
	s.dies = func() bool { return s.crash(crashRate) }
	for _, subject := range s.subjects {
		s.owners[subject], s.breaches[subject] = "payments", nil
	}
	for range 40 {
		s.changeSomething()
		s.advance(1)
	}

	s.faulty, s.blind, s.memory().full = false, false, false
	s.advance(16)
	for _, subject := range s.subjects {
		for _, kind := range simulatedKinds {
			at := feed{s.owners[subject], kind, subject}
			if s.breaches[subject] != nil && !s.state(at).open && !s.state(at).rolledBack {
				s.fatalf("%v breaches, but is not shown as open", at)
			}
		}
	}
	s.recover()
	s.advance(16)
	for at := range s.due {
		s.fatalf("%v fired, and was never posted", at)
	}
	for at, r := range s.feeds {
		if r.open && !r.lost {
			s.fatalf("%v was never resolved", at)
		}
	}
}

func (s *simulation) advance(steps int) {
	for range steps {
		for _, subject := range s.subjects {
			kept := model.AllRules
			for _, f := range s.breaches[subject] {
				kept &^= model.Rules(f.Rule)
			}
			if !s.blind {
				s.healthy[subjectAt{subject, s.now.UnixNano()}] = kept
			}
		}
		s.step(poll)
	}
}

func (s *simulation) changeSomething() {
	subject := s.subjects[s.random.IntN(len(s.subjects))]
	switch roll := s.random.IntN(100); {
	case roll < 30:
		s.breaches[subject] = nil
	case roll < 55:
		s.breaches[subject] = nil
		for _, rule := range []model.Rule{model.Backlog, model.Stalled}[:1+s.random.IntN(2)] {
			wait := time.Duration(s.random.IntN(2)) * poll
			f := breach(rule, subject, ownedBy(s.owners[subject]), after(wait), value(float64(roll)))
			f.ResolveAfter = poll
			if roll%3 == 0 {
				critical(&f)
			}
			s.breaches[subject] = append(s.breaches[subject], f)
		}
	case roll < 59:
		s.owners[subject] = map[string]string{"payments": "search", "search": "payments"}[s.owners[subject]]
		for i := range s.breaches[subject] {
			s.breaches[subject][i].Owner = s.owners[subject]
		}
		s.reload()
	case roll < 62:
		s.outage = s.random.IntN(30)
	case roll < 66:
		s.memory().full = roll == 62
	case roll < 72:
		s.blind = roll == 66
	default:
		return
	}
	s.logf("%s has %d breaches for %s; blind %v, full %v",
		subject.Name, len(s.breaches[subject]), s.owners[subject], s.blind, s.memory().full)
}

// crash is called between any two steps, so it also records what has fired.
func (s *simulation) crash(rate float64) bool {
	open := map[model.Subject]bool{}
	for _, incident := range s.tracker.Incidents() {
		open[incident.Subject] = open[incident.Subject] || incident.Open()
	}
	for _, subject := range s.subjects {
		for _, kind := range simulatedKinds {
			at := feed{receiver: kind, subject: subject}
			showsOpen := s.state(feed{"payments", kind, subject}).open || s.state(feed{"search", kind, subject}).open
			if _, due := s.due[at]; open[subject] && !s.wasOpen[subject] && !showsOpen && !due {
				s.due[at] = false
			}
		}
	}
	s.wasOpen = open
	if !s.faulty || s.random.Float64() >= rate {
		return false
	}
	s.logf("crash")
	s.counts.crashes++
	for _, at := range s.unrecorded {
		r := s.state(at)
		r.allowedRepeats++
		r.lost, r.rolledBack = r.open && r.unsavedOpening || r.lost, r.rolledBack || r.unsavedResolution
	}
	l, err := decodeLedger(store.Loaded{Records: s.memory().records})
	check(s.t, err)
	// The next process cannot learn whether a resolution that was pending had been sent.
	for _, d := range l.deliveries {
		if d.posted() && !d.Incident.Open() && d.Notified.Closed == 0 {
			s.state(feed{d.Owner, d.Receiver, d.Subject}).allowedRepeats++
		}
	}
	// What fired in the instant before is forgotten, and fires again if it still breaches.
	for at, saved := range s.due {
		if !saved {
			delete(s.due, at)
		}
	}
	s.unrecorded, s.wasOpen = nil, map[model.Subject]bool{}
	for _, saved := range l.subjects {
		s.wasOpen[saved.Subject] = !saved.Episode.Opened.IsZero()
	}
	return true
}

func (s *simulation) recorded() {
	for _, at := range s.unrecorded {
		r := s.state(at)
		r.unsavedResolution, r.unsavedOpening = false, false
		if r.confirmed {
			r.allowedRepeats = 0
		}
	}
	s.unrecorded = nil
	for at := range s.due {
		s.due[at] = true
	}
}

func (s *simulation) receive(j *job) (accepted bool, err error) {
	accepted = true
	s.outage--
	if s.faulty {
		switch roll := s.random.IntN(100); {
		case roll < 8:
			accepted, err = false, &SendError{RetryAfter: time.Duration(1+roll) * time.Second, Reason: "429"}
		case roll < 14 || s.outage > 0:
			accepted, err = false, &SendError{Reason: "503"}
		case roll < 20:
			accepted, err = roll%2 == 0, &SendError{Failure: Uncertain, Reason: "timed out"}
		}
	}
	if err != nil {
		s.counts.failures++
	}
	if j.edited != nil {
		return accepted, err
	}
	s.logf("%s: accepted %v, %v", sentPost{Post: j.post, receiver: j.recipient.receiver.Kind}, accepted, err)
	for i := range j.post.Incidents {
		at := feed{j.post.Owner, j.recipient.receiver.Kind, j.post.Incidents[i].Subject}
		if accepted {
			s.checkPost(at, j.post.Kind, &j.post.Incidents[i])
		}
		if j.kind != Opened && j.kind != Reopened && j.kind != Resolved {
			continue
		}
		r := s.state(at)
		if accepted {
			s.unrecorded, r.confirmed = append(s.unrecorded, at), err == nil
		}
		if err != nil && asSendError(err).Failure == Uncertain {
			r.allowedRepeats++
			r.confirmed = false
		}
	}
	return accepted, err
}

func (s *simulation) checkPost(at feed, kind Kind, incident *model.Incident) {
	s.counts.posts++
	r := s.state(at)
	anyOwner := feed{receiver: at.receiver, subject: at.subject}
	_, due := s.due[anyOwner]
	opens := kind == Opened || kind == Digest || kind == Reopened
	switch {
	case incident.Ending == model.Recovered && slices.ContainsFunc(incident.Findings, func(f model.TrackedFinding) bool {
		return !s.healthy[subjectAt{at.subject, f.Ended.UnixNano()}].Has(f.Rule)
	}):
		s.fatalf("%v is said to have recovered while it had not", at)
	case !opens && kind != Missed && !r.everOpen && at.receiver != model.PagerDuty:
		s.fatalf("%v got a reply before any opening", at)
	case opens && incident.Open() && r.open,
		kind == Resolved && !r.open && at.receiver != model.PagerDuty:
		r.allowedRepeats--
		if r.allowedRepeats < 0 {
			s.fatalf("%v got a duplicate that nothing explains", at)
		}
		s.counts.duplicates++
	}
	if opens || !incident.Open() {
		r.open = incident.Open()
		full := s.memory().full || !s.planner.storeWorks
		r.unsavedResolution = r.unsavedResolution || !r.open && full
		r.unsavedOpening = r.unsavedOpening || r.open && full
	}
	r.everOpen = true
	// A late resolution does not report the reopening that followed it.
	if due && (r.open || !s.wasOpen[at.subject]) {
		delete(s.due, anyOwner)
	}
}

func (s *simulation) state(at feed) *feedState {
	if s.feeds[at] == nil {
		s.feeds[at] = &feedState{}
	}
	return s.feeds[at]
}

func (s *simulation) logf(format string, args ...any) {
	s.trace = append(s.trace, s.now.Sub(monday).String()+" "+fmt.Sprintf(format, args...))
}

func (s *simulation) fatalf(format string, args ...any) {
	s.t.Fatalf("%s\n%s", strings.Join(s.trace, "\n"), fmt.Sprintf(format, args...))
}
