package notify

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

var simulatedKinds = []model.ReceiverKind{model.SlackChannel, model.SlackWebhook, model.PagerDuty}

// screen is where one owner reads of one subject.
type screen struct {
	owner    string
	receiver model.ReceiverKind
	subject  model.Subject
}

// reading is what a screen says, and the excuses that it has been given for saying it twice.
type reading struct {
	open, everOpen bool
	excuses        int
	// learnt means that the latest opening or resolution is known to have arrived. Once that is recorded, no excuse is left.
	learnt bool
	// offRecord is an opening sent while the disk was full. If we crash before
	// there is room, it is lost: no later process knows to resolve it.
	offRecord, lost bool
	// unsaved is a resolution sent while the disk was full. If we crash before there is room,
	// it is rolledBack: the ledger says open, so a relapse is no news until the next resolution.
	unsaved, rolledBack bool
}

// simulation throws faults at a world, and judges it only by what its receivers accept.
type simulation struct {
	*world
	random   *rand.Rand
	subjects []model.Subject
	owners   map[model.Subject]string
	screens  map[screen]*reading
	// due holds, for any owner, what has fired and is yet to be told; true once the ledger has it.
	due     map[screen]bool
	wasOpen map[model.Subject]bool
	// healthy holds the rules that each subject was seen to keep at each time.
	healthy map[closing]model.RuleSet
	// unrecorded are the screens of posts since the last write.
	unrecorded []screen
	faulty     bool
	outage     int
	story      []string
	tally      *tally
}

type tally struct{ crashes, failures, posts, duplicates int }

func TestEveryIncidentIsToldThroughCrashesAndFaults(t *testing.T) {
	var sum tally
	for seed := range uint64(1000) {
		simulate(t, seed, &sum)
	}
	t.Logf("%+v", sum)
	if sum.crashes < 1000 || sum.failures < 1000 || sum.duplicates == 0 {
		t.Fatal("the simulation is too gentle to show anything")
	}
}

func simulate(t *testing.T, seed uint64, sum *tally) {
	s := &simulation{
		world: newWorld(t, owner("payments", simulatedKinds...), owner("search", simulatedKinds...)), tally: sum,
		random: rand.New(rand.NewPCG(seed, 1)), subjects: []model.Subject{queue("a"), queue("b"), queue("c")}, faulty: true,
		owners: map[model.Subject]string{}, screens: map[screen]*reading{}, due: map[screen]bool{},
		wasOpen: map[model.Subject]bool{}, healthy: map[closing]model.RuleSet{},
	}
	s.note("seed %d", seed)
	s.answer, s.saved = s.receive, s.recorded
	s.savesFirst = func() bool { return s.random.IntN(2) == 0 }
	crashRate := []float64{0, 0.003, 0.01, 0.04}[seed%4]
	s.dies = func() bool { return s.crash(crashRate) }
	for _, subject := range s.subjects {
		s.owners[subject], s.truth[subject] = "payments", nil
	}
	for range 40 {
		s.disturb()
		s.advance(1)
	}

	s.faulty, s.blind, s.store.(*memoryStore).full = false, false, false
	s.advance(16)
	for _, subject := range s.subjects {
		for _, kind := range simulatedKinds {
			if at := (screen{s.owners[subject], kind, subject}); s.truth[subject] != nil && !s.reading(at).open && !s.reading(at).rolledBack {
				s.fatalf("%v breaches, and does not read so", at)
			}
		}
	}
	s.heal()
	s.advance(16)
	for at := range s.due {
		s.fatalf("%v fired, and was never told", at)
	}
	for at, r := range s.screens {
		if r.open && !r.lost {
			s.fatalf("%v was never resolved", at)
		}
	}
}

func (s *simulation) advance(steps int) {
	for range steps {
		for _, subject := range s.subjects {
			kept := model.AllRules
			for _, f := range s.truth[subject] {
				kept &^= model.Rules(f.Rule)
			}
			if !s.blind {
				s.healthy[closing{subject, s.now.UnixNano()}] = kept
			}
		}
		s.step(poll)
	}
}

func (s *simulation) disturb() {
	subject := s.subjects[s.random.IntN(len(s.subjects))]
	switch roll := s.random.IntN(100); {
	case roll < 30:
		s.truth[subject] = nil
	case roll < 55:
		s.truth[subject] = nil
		for _, rule := range []model.Rule{model.Backlog, model.Stalled}[:1+s.random.IntN(2)] {
			f := breach(rule, subject, ownedBy(s.owners[subject]), after(time.Duration(s.random.IntN(2))*poll), value(float64(roll)))
			f.ResolveAfter = poll
			if roll%3 == 0 {
				critical(&f)
			}
			s.truth[subject] = append(s.truth[subject], f)
		}
	case roll < 59:
		s.owners[subject] = map[string]string{"payments": "search", "search": "payments"}[s.owners[subject]]
		for i := range s.truth[subject] {
			s.truth[subject][i].Owner = s.owners[subject]
		}
		s.reload()
	case roll < 62:
		s.outage = s.random.IntN(30)
	case roll < 66:
		s.store.(*memoryStore).full = roll == 62
	case roll < 72:
		s.blind = roll == 66
	default:
		return
	}
	s.note("%s has %d breaches for %s; blind %v, full %v", subject.Name, len(s.truth[subject]), s.owners[subject], s.blind, s.store.(*memoryStore).full)
}

// crash is asked between any two steps, which makes it the place to see what has fired, too.
func (s *simulation) crash(rate float64) bool {
	open := map[model.Subject]bool{}
	for _, incident := range s.tracker.Incidents() {
		open[incident.Subject] = open[incident.Subject] || incident.Open()
	}
	for _, subject := range s.subjects {
		for _, kind := range simulatedKinds {
			at := screen{receiver: kind, subject: subject}
			readsOpen := s.reading(screen{"payments", kind, subject}).open || s.reading(screen{"search", kind, subject}).open
			if _, due := s.due[at]; open[subject] && !s.wasOpen[subject] && !readsOpen && !due {
				s.due[at] = false
			}
		}
	}
	s.wasOpen = open
	if !s.faulty || s.random.Float64() >= rate {
		return false
	}
	s.note("crash")
	s.tally.crashes++
	for _, at := range s.unrecorded {
		r := s.reading(at)
		r.excuses++
		r.lost, r.rolledBack = r.open && r.offRecord || r.lost, r.rolledBack || r.unsaved
	}
	l, err := newWriter(s.store).load(s.t.Context(), "")
	check(s.t, err)
	// The next process cannot learn whether a resolution that was owed had gone out.
	for _, d := range l.deliveries {
		if d.told() && !d.Incident.Open() && d.Told.Closed == 0 {
			s.reading(screen{d.Owner, d.Receiver, d.Subject}).excuses++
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
		r := s.reading(at)
		r.unsaved, r.offRecord = false, false
		if r.learnt {
			r.excuses = 0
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
		s.tally.failures++
	}
	if j.edited != nil {
		return accepted, err
	}
	s.note("%s: accepted %v, %v", heard{Post: j.post, receiver: j.route.receiver.Kind}, accepted, err)
	for i := range j.post.Incidents {
		at := screen{j.post.Owner, j.route.receiver.Kind, j.post.Incidents[i].Subject}
		if accepted {
			s.hear(at, j.post.Kind, &j.post.Incidents[i])
		}
		if j.kind != Opened && j.kind != Reopened && j.kind != Resolved {
			continue
		}
		r := s.reading(at)
		if accepted {
			s.unrecorded, r.learnt = append(s.unrecorded, at), err == nil
		}
		if err != nil && failureOf(err).Failure == Uncertain {
			r.excuses++
			r.learnt = false
		}
	}
	return accepted, err
}

func (s *simulation) hear(at screen, kind Kind, incident *model.Incident) {
	s.tally.posts++
	r := s.reading(at)
	anyOwner := screen{receiver: at.receiver, subject: at.subject}
	_, due := s.due[anyOwner]
	opens := kind == Opened || kind == Digest || kind == Reopened
	switch {
	case incident.Ending == model.Recovered && slices.ContainsFunc(incident.Findings, func(f model.TrackedFinding) bool {
		return !s.healthy[closing{at.subject, f.Ended.UnixNano()}].Has(f.Rule)
	}):
		s.fatalf("%v is said to have recovered while it had not", at)
	case !opens && kind != Missed && !r.everOpen && at.receiver != model.PagerDuty:
		s.fatalf("%v got a reply before any opening", at)
	case opens && incident.Open() && r.open,
		kind == Resolved && !r.open && at.receiver != model.PagerDuty:
		r.excuses--
		if r.excuses < 0 {
			s.fatalf("%v got a duplicate with no excuse", at)
		}
		s.tally.duplicates++
	}
	if opens || !incident.Open() {
		r.open = incident.Open()
		full := s.store.(*memoryStore).full || !s.planner.durable
		r.unsaved, r.offRecord = r.unsaved || !r.open && full, r.offRecord || r.open && full
	}
	r.everOpen = true
	// A late resolution does not tell of the relapse that followed it.
	if due && (r.open || !s.wasOpen[at.subject]) {
		delete(s.due, anyOwner)
	}
}

func (s *simulation) reading(at screen) *reading {
	if s.screens[at] == nil {
		s.screens[at] = &reading{}
	}
	return s.screens[at]
}

func (s *simulation) note(format string, args ...any) {
	s.story = append(s.story, s.now.Sub(monday).String()+" "+fmt.Sprintf(format, args...))
}

func (s *simulation) fatalf(format string, args ...any) {
	s.t.Fatalf("%s\n%s", strings.Join(s.story, "\n"), fmt.Sprintf(format, args...))
}
